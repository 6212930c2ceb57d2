// Package faultfs is an in-memory [vfs.FS] that knows what a power cut may take.
//
// A file's bytes and length become durable when the file is synced, and a name
// when its directory is synced. [FS.Crash] returns a copy with nothing else,
// [FS.CrashWith] one in which a seeded share of the rest landed too, and
// [FS.Kill] one that lost nothing. Surviving Crash alone proves little: many
// bugs need a later change to land while an earlier one is lost. [FS.Pending]
// lists what is unsynced, for a caller that chooses what lands.
//
// A [Rule] fails or holds the calls that it matches, a [Gate] lets a test step
// in between two calls, and a [Hook] sees them all.
//
// It is held against ext4, XFS and btrfs, and docs/conformance.md lists the states of theirs
// that it lacks. It does not model a faulty disk, which damages synced data or shows garbage in
// place of lost bytes, and it leaves permission checks to the kernel that it is mounted in.
package faultfs

import (
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/powercut/powercut/fakedev/faultfs/internal/cow"
	"github.com/powercut/powercut/fakedev/vfs"
)

// BlockSize is the unit in which files take space and are written back.
const BlockSize = 4096

const (
	sectorSize   = 512
	maxFileSize  = 1 << 44 // 16 TiB, as on ext4
	maxNameBytes = 255
	rootNumber   = 1
)

// Profile says which promises the filesystem makes beyond its syncs.
type Profile uint8

const (
	// Posix promises only what was synced. Changes to different names land in
	// any order.
	Posix Profile = iota
	// Ext4 lands name changes and truncations in the order in which they were
	// made, and a file's sync makes its name durable too.
	Ext4
)

var profileNames = []string{Posix: "posix", Ext4: "ext4"}

func (p Profile) String() string { return nameOf(profileNames, int(p), "Profile") }

// MarshalText returns "posix" or "ext4".
func (p Profile) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText accepts "posix" and "ext4".
func (p *Profile) UnmarshalText(text []byte) error {
	i := slices.Index(profileNames, string(text))
	if i < 0 {
		return fmt.Errorf("unknown filesystem profile %q: want posix or ext4", text)
	}
	*p = Profile(i)
	return nil
}

func nameOf(names []string, i int, typeName string) string {
	if i < 0 || i >= len(names) {
		return fmt.Sprintf("%s(%d)", typeName, i)
	}
	return names[i]
}

// Option configures a new filesystem, and every copy that is made of it.
type Option func(*settings)

type settings struct {
	profile   Profile
	lyingSync bool
	noCallLog bool
	capacity  int64 // bytes; 0 is no limit
}

// WithProfile chooses the crash model. The default is [Posix].
func WithProfile(p Profile) Option { return func(s *settings) { s.profile = p } }

// WithLyingSync makes every sync succeed and do nothing.
func WithLyingSync() Option { return func(s *settings) { s.lyingSync = true } }

// WithoutCallLog keeps [FS.Calls] empty, so that a long run does not grow.
func WithoutCallLog() Option { return func(s *settings) { s.noCallLog = true } }

// WithCapacity starts the filesystem as [FS.SetCapacity] would leave it.
func WithCapacity(bytes int64) Option { return func(s *settings) { s.capacity = bytes } }

// FS is a filesystem with a page cache and a disk behind it. It is safe for
// concurrent use. Make one with [New].
type FS struct {
	watchers atomic.Pointer[watchers] // nil while nothing looks at calls

	mu sync.Mutex
	settings
	counters
	disk    disk
	root    *node
	loaded  map[int64]*node // the nodes that the disk can lead to, by number
	queued  nodeSet         // nodes with pending changes
	dirty   nodeSet         // files with unsynced bytes
	calls   []Call
	current Call // the one that is taking effect, for the items that it makes

	shortcut shortcut
	links    linkCount

	usedBlocks   int64 // by files that have a name
	orphanBlocks int64 // by files that are only open
}

// counters only ever rise, across crashes too.
type counters struct {
	lastNumber int64  // of a node
	lastCall   uint64 // the Number of a Call
	lastSeq    uint64 // of a change
	clock      int64  // Unix nanoseconds; moves on with each change, and keeps up with time while calls are watched
}

var _ vfs.FS = (*FS)(nil)

// New returns an empty filesystem whose root directory is durable.
func New(opts ...Option) *FS {
	var s settings
	for _, opt := range opts {
		opt(&s)
	}
	now := time.Now().UnixNano()
	var d disk
	*d.records.Edit(rootNumber) = &record{attributes: attributes{fs.ModeDir | 0o755, usual}, links: 1, modTime: now}
	f := boot(s, counters{lastNumber: rootNumber, clock: now}, d)
	f.mount()
	f.root.dir.complete = true
	return f
}

// boot returns a filesystem on d that has not read its root yet.
func boot(s settings, c counters, d disk) *FS {
	d.records, d.tag = d.records.Borrow(), cow.NewTag()
	f := &FS{settings: s, counters: c, disk: d, loaded: map[int64]*node{}, usedBlocks: d.usedBlocks}
	f.dirty.which = 1
	if !s.noCallLog {
		f.watchers.Store(new(watchers))
	}
	return f
}

func (f *FS) mount() { f.root = f.load(rootNumber, nil, ".") }

func (f *FS) tick() int64 {
	f.clock += int64(time.Microsecond)
	return f.clock
}

// SetCapacity limits the space that files may take, counted in whole blocks.
// Holes and names are free. A write that does not fit stores what does and
// fails with ENOSPC. Zero lifts the limit.
func (f *FS) SetCapacity(bytes int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.capacity = bytes
}

// Usage returns the bytes that files take, and the capacity (0 without one).
func (f *FS) Usage() (used, capacity int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return (f.usedBlocks + f.orphanBlocks) * BlockSize, f.capacity
}

// fits reports whether there is room for more blocks.
func (f *FS) fits(blocks int64) bool {
	return f.capacity <= 0 || blocks <= 0 || f.usedBlocks+f.orphanBlocks+blocks <= f.capacity/BlockSize
}

// charge notes that n takes more blocks, or fewer.
func (f *FS) charge(n *node, blocks int64) {
	if n.links > 0 {
		f.usedBlocks += blocks
	} else if n.opens > 0 {
		f.orphanBlocks += blocks
	}
}

// Close does nothing: it neither syncs the filesystem nor ends its use.
func (f *FS) Close() error { return nil }
