// Package program hosts a store that is another program. It mounts the volume, which
// this process serves, and talks to the program in JSON Lines.
package program

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/powercut/powercut/recorder/internal/filemachine"
	"github.com/powercut/powercut/recorder/internal/protocol"
	"github.com/powercut/powercut/recorder/internal/supervisor"
	"github.com/powercut/powercut/recorder/internal/volume"
)

// Host is a [filemachine.Host] that runs a shell command.
type Host struct {
	command, dir string
	mounted      volume.Volume
	detach       func() error
	namespace    *namespace
	supervisor   *supervisor.Supervisor
	last         *process
}

// MountPoint is where a host with that scratch folder mounts its filesystem.
func MountPoint(scratch string) string { return filepath.Join(scratch, "mnt") }

// NewHost returns a host that keeps its mount point in the folder scratch, whose
// path is absolute.
func NewHost(command, scratch string) *Host {
	return &Host{command: command, dir: MountPoint(scratch)}
}

// Start waits until the last instance has gone, and mounts the volume unless it is
// mounted already.
//
// A power cut gives a new volume, and the new mount has none of the pages
// that the kernel cached for the old. A kill gives the same one, whose mount and
// page cache stay, except after a fault: the kernel keeps the bytes of a failed write
// as a clean page, which the next instance would take for the file's own.
func (h *Host) Start(v volume.Volume, afterFault bool) (_ filemachine.Instance, err error) {
	if h.supervisor == nil {
		if err := h.supervise(v); err != nil {
			return nil, err
		}
	}
	if h.mounted == v && !afterFault {
		if err := h.last.Wait(); err != nil {
			return nil, err
		}
	} else if err := h.remount(v); err != nil {
		return nil, err
	}
	h.last = newProcess(h.supervisor, h.command, h.dir)
	return h.last, nil
}

func (h *Host) supervise(first volume.Volume) (err error) {
	if _, kernel := first.(*volume.Kernel); kernel {
		if h.namespace, err = newNamespace(); err != nil {
			return err
		}
	}
	return h.namespace.run(func() (err error) {
		h.supervisor, err = supervisor.New(protocol.DirVariable + "=" + h.dir)
		return err
	})
}

func (h *Host) remount(v volume.Volume) (err error) {
	if err := h.unmount(); err != nil {
		return err
	}
	if err := os.MkdirAll(h.dir, 0o700); err != nil {
		return err
	}
	err = h.namespace.run(func() (err error) {
		h.detach, err = v.Mount(h.dir)
		return err
	})
	if err != nil {
		return fmt.Errorf("the store's filesystem could not be mounted: %w", err)
	}
	h.mounted = v
	return nil
}

// Killable is true: all the program's processes get SIGKILL.
func (*Host) Killable() bool { return true }

// Close waits until the last instance, which has been killed, has gone, and unmounts.
func (h *Host) Close() error {
	defer h.namespace.close()
	if h.supervisor == nil {
		return nil
	}
	return errors.Join(h.unmount(), h.supervisor.Close())
}

func (h *Host) unmount() error {
	if h.mounted == nil {
		return nil
	}
	lingering := h.last.Wait()
	h.mounted = nil
	if err := h.namespace.run(h.detach); err != nil {
		return fmt.Errorf("unmounting %s: %w", h.dir, err)
	}
	return lingering
}
