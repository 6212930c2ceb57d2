// Package fusefs serves a [faultfs.FS] to the Linux kernel, so that any program
// can be crash-tested unmodified. It has no crash model of its own: each request
// becomes a call of the filesystem, which its rules and hook see.
//
// The kernel caches names, attributes and pages for as long as a mount lasts.
// So change a mounted filesystem only through the mount, and mount each crashed
// copy afresh, or swap it in. Use a mount from other processes only: one that is also its
// server can deadlock.
package fusefs

import (
	"fmt"
	"path/filepath"
	"sync"

	"github.com/powercut/powercut/fakedev/faultfs"
)

// Server is one mount.
type Server struct {
	unmount func() error
	swap    func(*faultfs.FS) error
}

// Available returns nil if this process can mount, and else says what it lacks.
func Available() error { return available() }

// Mount serves fsys at dir, which must be a directory. If this process dies
// without unmounting, a small shell process that waits for just that does it.
func Mount(fsys *faultfs.FS, dir string) (*Server, error) {
	s := new(Server)
	abs, err := filepath.Abs(dir)
	if err == nil {
		s.unmount, s.swap, err = serve(fsys, abs)
	}
	if err != nil {
		return nil, fmt.Errorf("mount %s: %w", dir, err)
	}
	s.unmount = sync.OnceValue(s.unmount)
	return s, nil
}

// Swap serves another filesystem from now on, and has the kernel forget the last. That is
// much quicker than a new mount. No process may be using the mount.
func (s *Server) Swap(fsys *faultfs.FS) error { return s.swap(fsys) }

// Unmount frees the directory at once. It waits neither for programs that still
// use the mount nor for calls that a hook holds. Such programs get errors from
// then on if this process is privileged, and are otherwise served until they
// exit. A second Unmount does nothing.
func (s *Server) Unmount() error { return s.unmount() }

// Detach removes the mount that a dead server left at dir. It does nothing if
// there is none, and leaves alone any that this package did not make.
func Detach(dir string) error {
	abs, err := filepath.Abs(dir)
	if err == nil {
		err = detachIfOurs(abs)
	}
	if err != nil {
		return fmt.Errorf("detach %s: %w", dir, err)
	}
	return nil
}
