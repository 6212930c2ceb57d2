//go:build linux

package conformance

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/fakedev/fusefs"
)

// callerName is the name under which this program, started again, makes system calls for
// its parent. The parent serves the mounts, so it must not touch a mapping there itself.
const callerName = "powercut-conformance-caller"

// request asks for calls in a folder. With none, it asks to close all that is held open.
type request struct {
	Dir      string
	Calls    []call
	HoldOpen bool
}

// caller is the parent's end of that process.
type caller struct {
	cmd      *exec.Cmd
	input    io.Closer
	requests *gob.Encoder
	answers  *gob.Decoder
}

func startCaller() (*caller, error) {
	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: []string{callerName}, Stderr: os.Stderr}
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	if err := errors.Join(inputErr, outputErr); err != nil {
		return nil, err
	}
	return &caller{cmd, input, gob.NewEncoder(input), gob.NewDecoder(output)}, cmd.Start()
}

// ask returns the first error of the calls, after which no more are made.
func (c *caller) ask(r request) error {
	var failure string
	must(c.requests.Encode(r))
	must(c.answers.Decode(&failure))
	if failure != "" {
		return errors.New(failure)
	}
	return nil
}

// closeAll ignores errors: a close may report one that the disk was told to make.
func (c *caller) closeAll() { _ = c.ask(request{}) }

func (c *caller) stop() error { return errors.Join(c.input.Close(), c.cmd.Wait()) }

// serveCalls is the child's main function.
func serveCalls() {
	var s system
	for requests, answers := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout); ; {
		var r request
		if requests.Decode(&r) != nil {
			return
		}
		failure := ""
		for i := 0; i < len(r.Calls) && failure == ""; i++ {
			if err := s.do(r.Dir, r.Calls[i]); err != nil {
				failure = fmt.Sprintf("%v: %v", r.Calls[i], err)
			}
		}
		if !r.HoldOpen {
			s.closeAll()
		}
		must(answers.Encode(failure))
	}
}

// system makes calls on Linux.
type system struct {
	files    []*os.File
	mappings [][]byte
}

func (s *system) closeAll() {
	for _, mapping := range s.mappings {
		must(unix.Munmap(mapping))
	}
	for _, file := range s.files {
		file.Close()
	}
	*s = system{}
}

func (s *system) do(dir string, c call) error {
	name, to := filepath.Join(dir, c.Path), filepath.Join(dir, c.To)
	switch c.Op {
	case mkdir:
		return os.Mkdir(name, dirMode)
	case symlink:
		return os.Symlink(c.To, name)
	case link:
		return os.Link(name, to)
	case rename:
		return unix.Rename(name, to) // os.Rename never replaces a directory
	case exchange:
		return unix.Renameat2(unix.AT_FDCWD, name, unix.AT_FDCWD, to, unix.RENAME_EXCHANGE)
	case remove:
		return os.Remove(name)
	case chmod:
		return os.Chmod(name, c.Mode)
	case syncfs:
		return fusefs.SyncAll(dir, []int{os.Getpid()}) // a plain syncfs, except on FUSE
	case writeBack: // asked only on FUSE; a kernel filesystem's mount does these
		fusefs.WriteBack(dir, []int{os.Getpid()})
		return nil
	case slowWriteBack, commit, voidSync, evict:
		return nil
	case create, write, writeSync, writeDsync, store, truncate, allocate, reserve, punch, fsync, fdatasync, fsyncDir, msync, failingFsync:
	}
	file, err := os.OpenFile(name, c.openFlags(), fileMode)
	if err != nil {
		return err
	}
	s.files = append(s.files, file)
	return s.doOnFile(c, file)
}

func (s *system) doOnFile(c call, file *os.File) (err error) {
	switch fd := int(file.Fd()); c.Op {
	case write, writeSync, writeDsync:
		_, err = file.WriteAt(c.bytes(), c.Offset)
	case store, msync:
		err = s.doOnMapping(c, fd)
	case truncate:
		err = file.Truncate(c.Length)
	case allocate:
		err = unix.Fallocate(fd, 0, c.Offset, c.Length)
	case reserve:
		err = unix.Fallocate(fd, unix.FALLOC_FL_KEEP_SIZE, c.Offset, c.Length)
	case punch:
		err = unix.Fallocate(fd, unix.FALLOC_FL_KEEP_SIZE|unix.FALLOC_FL_PUNCH_HOLE, c.Offset, c.Length)
	case fsync, fsyncDir, failingFsync:
		err = file.Sync()
	case fdatasync:
		err = unix.Fdatasync(fd)
	case create, syncfs, mkdir, symlink, link, rename, exchange, remove, chmod, writeBack, slowWriteBack, commit, voidSync, evict:
	}
	return err
}

func (s *system) doOnMapping(c call, fd int) (err error) {
	mapping, err := unix.Mmap(fd, 0, int(c.Offset+c.Length), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return err
	}
	s.mappings = append(s.mappings, mapping)
	if c.Op == msync {
		return unix.Msync(mapping[c.Offset:], unix.MS_SYNC)
	}
	// A store to a filesystem that has shut down after an error raises SIGBUS.
	debug.SetPanicOnFault(true)
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("%v", fault)
		}
	}()
	copy(mapping[c.Offset:], c.bytes())
	return nil
}
