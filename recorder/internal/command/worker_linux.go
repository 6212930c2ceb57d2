package command

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/fakedev/fusefs"
	"github.com/powercut/powercut/fakedev/kernelfs"
	"github.com/powercut/powercut/recorder/internal/protocol"
	"github.com/powercut/powercut/recorder/internal/supervisor"
	"github.com/powercut/powercut/recorder/internal/tail"
)

// worker runs one command at a time, on files that it mounts. It has a thread of its own,
// and if it can a mount namespace, which whatever that thread starts inherits.
type worker struct {
	*Config
	jobs    chan func()
	private bool // it has the namespace

	supervisor *supervisor.Supervisor
	server     *fusefs.Server // while the fault filesystem is mounted
	nothing    *os.File
	output     *capture
	printed    tail.Buffer // by a verification
	told       *os.File    // that of OutputVariable
	toldText   []byte      // what that holds
}

// newWorker returns a worker that must be closed, after an error too.
func newWorker(cfg *Config) (*worker, error) {
	w := &worker{Config: cfg, jobs: make(chan func())}
	go func() {
		runtime.LockOSThread() // never unlocked, so that the thread ends with its namespace
		for job := range w.jobs {
			job()
		}
	}()
	return w, w.do(func() (err error) {
		if w.private = unix.Unshare(unix.CLONE_NEWNS) == nil; w.private {
			// What others unmount goes from here too, and nothing goes out.
			if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
				return fmt.Errorf("making a mount namespace: %w", err)
			}
		}
		if w.nothing, err = os.Open(os.DevNull); err != nil {
			return err
		}
		if w.output, err = newCapture(); err != nil {
			return err
		}
		// A verification may drop to another user, who gets this name from the environment alone.
		if w.told, err = os.OpenFile(filepath.Join(cfg.Scratch, rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444); err != nil {
			return err
		}
		w.supervisor, err = supervisor.New(w.environment()...)
		return err
	})
}

func (w *worker) environment() []string {
	return []string{protocol.DirVariable + "=" + w.Dir, OutputVariable + "=" + w.told.Name()}
}

// do runs f on the worker's thread.
func (w *worker) do(f func() error) error {
	done := make(chan error, 1)
	w.jobs <- func() { done <- f() }
	return <-done
}

func (w *worker) close() error {
	defer close(w.jobs)
	return w.do(func() (err error) {
		if w.supervisor != nil {
			err = errors.Join(w.supervisor.Close(), w.told.Close(), w.nothing.Close(), w.output.close())
		}
		return errors.Join(err, w.unmount())
	})
}

// show puts a fault filesystem in the folder.
func (w *worker) show(fsys *faultfs.FS) (err error) {
	if w.server != nil {
		return w.server.Swap(fsys)
	}
	w.server, err = fusefs.Mount(fsys, w.Dir)
	return err
}

// mount puts a kernel filesystem there.
func (w *worker) mount(d *kernelfs.Disk) (*kernelfs.Mount, error) {
	if err := w.unmount(); err != nil {
		return nil, err
	}
	return d.Mount(w.Dir, w.Options.MountOptions)
}

func (w *worker) unmount() error {
	server := w.server
	if w.server = nil; server == nil {
		return nil
	}
	return server.Unmount()
}

// tell makes the file of [OutputVariable] hold what the run had printed. That is mostly
// the same as before, but for its end.
func (w *worker) tell(output []byte) error {
	kept := min(len(output), len(w.toldText))
	if !bytes.Equal(output[:kept], w.toldText[:kept]) {
		kept = 0
	}
	var err error
	if kept < len(w.toldText) {
		err = w.told.Truncate(int64(kept))
	}
	if w.toldText = output; err == nil {
		_, err = w.told.WriteAt(output[kept:], int64(kept))
	}
	return err
}
