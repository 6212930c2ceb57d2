//go:build linux

package conformance

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// op is a kind of call.
type op uint8

const (
	create op = iota
	mkdir
	symlink
	link
	rename
	exchange
	remove // unlink or rmdir
	chmod
	write
	writeSync  // through O_SYNC
	writeDsync // through O_DSYNC
	store      // to a shared mapping
	truncate
	allocate
	reserve // fallocate with KEEP_SIZE
	punch
	fsync
	fdatasync
	fsyncDir
	msync
	syncfs
	failingFsync // an fsync during which the disk fails its first write
	voidSync     // never drawn: a sync that the model is not to be held to
	// The kernel may do the next three at any time, so the model does not hear of them.
	writeBack
	slowWriteBack // a commit overtakes its first write
	commit
	evict // never drawn: the model drops the pages that a sync has failed to write
)

var opNames = [...]string{
	create: "create", mkdir: "mkdir", symlink: "symlink", link: "link", rename: "rename",
	exchange: "exchange", remove: "remove", chmod: "chmod", write: "write", writeSync: "O_SYNC write",
	writeDsync: "O_DSYNC write", store: "mapped store", truncate: "truncate", allocate: "fallocate",
	reserve: "fallocate KEEP_SIZE", punch: "punch", fsync: "fsync", fdatasync: "fdatasync",
	fsyncDir: "fsync directory", msync: "msync", syncfs: "syncfs", failingFsync: "failing fsync",
	evict: "evict", voidSync: "void sync", writeBack: "write back", commit: "commit the journal",
	slowWriteBack: "write back (overtaken by a commit)",
}

func (o op) String() string { return opNames[o] }

// call is one call. Its paths are relative to the sequence's own folder.
type call struct {
	Op       op
	Path, To string // To is a second name, or the target of a symbolic link
	// Offset and Length are a range of bytes. Length is also the length to truncate to.
	Offset, Length int64
	Fill           byte // every byte that it writes: a letter that no other call has
	Mode           fs.FileMode
	Flushed        bool // in an outcome: the disk's cache was flushed during the call
}

func (c call) String() string {
	text := strings.TrimSpace(fmt.Sprintf("%v %s %s", c.Op, c.Path, c.To))
	switch {
	case c.Op == chmod:
		return fmt.Sprintf("%s to %o", text, c.Mode)
	case c.Op == truncate:
		return fmt.Sprintf("%s to %d", text, c.Length)
	case c.Fill != 0:
		return fmt.Sprintf("%s: %d %c at %d", text, c.Length, c.Fill, c.Offset)
	case c.Length > 0:
		return fmt.Sprintf("%s: %d bytes at %d", text, c.Length, c.Offset)
	}
	return text
}

// sequence is all that one trial does.
type sequence struct {
	Start []call // builds the starting tree, which is then made durable
	Calls []call
	// HoldOpen keeps every descriptor and mapping until the cut. A close can start a
	// write-back, and frees a file that has no name.
	HoldOpen bool
	// CutBefore counts from 1 the write or flush of the last call that is in flight at the
	// cut. If it is 0, or the call makes fewer, the cut comes after the call has returned.
	CutBefore int
	// SurvivalPercent of the disk's cache survives the cut, as drawn from Seed.
	SurvivalPercent int
	Seed            uint64
}

// Modes that no usual umask changes.
const (
	fileMode fs.FileMode = 0o600
	dirMode  fs.FileMode = 0o700
)

// setup returns the calls that make the starting tree, durably.
func (s sequence) setup() []call {
	return slices.Concat([]call{{Op: chmod, Path: ".", Mode: dirMode}}, s.Start, []call{{Op: syncfs, Path: "."}})
}

func (c call) bytes() []byte { return bytes.Repeat([]byte{c.Fill}, int(c.Length)) }

// openFlags are those with which a call on a descriptor opens it.
func (c call) openFlags() int {
	if c.Op == fsyncDir {
		return os.O_RDONLY
	}
	return os.O_RDWR | [len(opNames)]int{create: os.O_CREATE | os.O_EXCL, writeSync: unix.O_SYNC, writeDsync: unix.O_DSYNC}[c.Op]
}

// withoutSync returns what is left of a call whose sync has done nothing.
func (c call) withoutSync() call {
	switch {
	case c.Op == writeSync || c.Op == writeDsync:
		c.Op = write
	case c.Op.syncs() || c.Op == failingFsync:
		c.Op = voidSync
	}
	return c
}

// syncs reports whether a call that has returned promises anything.
func (o op) syncs() bool { return o == writeSync || o == writeDsync || fsync <= o && o <= syncfs }
