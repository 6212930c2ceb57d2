//go:build linux

package conformance

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/powercut/powercut/fakedev/device"
	"github.com/powercut/powercut/fakedev/disk"
	"github.com/powercut/powercut/fakedev/kernelfs"
)

// trialsPerDisk is how many trials follow each other on one disk. The mount that recovers
// from one trial's cut runs the next, which halves the mounts and leaves old bytes in
// free blocks. No two trials share a mount's unsynced state, so none hides a state of another.
const trialsPerDisk = 50

// kernel runs sequences on one of the kernel's filesystems, one at a time.
type kernel struct {
	fs      kernelfs.Type
	options string
	caller  *caller

	disk   *kernelfs.Disk
	mount  *kernelfs.Mount // nil if the next trial is to start from mkfs
	trials int             // on this disk; each has a folder of that name
}

// outcome is what the kernel made of a sequence.
type outcome struct {
	// calls are those that began before the cut. A failingFsync that succeeded is an fsync.
	calls []call
	// midCall says that the last of them had not returned, or had returned an error.
	midCall bool
	tree    tree
	ignored string // a name that a kernel bug may have spoilt
}

// retriedSync reports whether a sync succeeded after one had failed.
func (o outcome) retriedSync() bool {
	returned := o.calls
	if o.midCall {
		returned = returned[:len(returned)-1]
	}
	first := slices.IndexFunc(returned, isFailedSync)
	return first >= 0 && slices.ContainsFunc(returned[first:], func(c call) bool { return c.Op.syncs() })
}

func (k *kernel) boot(image *kernelfs.Image, seed uint64) (err error) {
	k.disk = image.Disk(kernelfs.Config{Seed: seed, Overlap: true})
	k.mount, err = k.disk.Mount("", k.options)
	return err
}

// unmount makes the next trial start from mkfs.
func (k *kernel) unmount() (err error) {
	if k.caller.closeAll(); k.mount != nil {
		err = k.mount.Unmount()
	}
	k.mount = nil
	return err
}

func (k *kernel) folder() string { return fmt.Sprint(k.trials) }

// dir is the trial's folder, as another process reaches it.
func (k *kernel) dir() string {
	return path.Join(strings.Replace(k.mount.Dir(), "self", fmt.Sprint(os.Getpid()), 1), k.folder())
}

// prepare makes the starting tree in a new folder, and deletes the last trial's.
func (k *kernel) prepare(s sequence) error {
	if k.mount == nil || k.trials == trialsPerDisk {
		image, err := kernelfs.Format(k.fs, kernelfs.DefaultSize)
		if err = errors.Join(err, k.unmount()); err != nil {
			return err
		}
		if err := k.boot(image, s.Seed); err != nil {
			return err
		}
		k.trials = 0
	}
	if err := os.RemoveAll(k.dir()); err != nil {
		return err
	}
	k.trials++
	return errors.Join(os.Mkdir(k.dir(), dirMode), k.caller.ask(request{Dir: k.dir(), Calls: s.setup()}))
}

// run makes the calls, cuts the power, and reads what recovery makes of the disk.
func (k *kernel) run(s sequence) (o outcome, err error) {
	defer func() {
		if err != nil {
			err = errors.Join(err, k.unmount())
		}
	}()
	if err := k.prepare(s); err != nil {
		return o, fmt.Errorf("making the starting tree: %w", err)
	}
	snapshot, err := k.runToCut(s, &o)
	if err != nil {
		return o, err
	}
	cut := disk.Cut{SurvivalPercent: s.SurvivalPercent}
	image, _, err := snapshot.Apply(snapshot.Draw(cut, rand.New(rand.NewPCG(s.Seed, 1))))
	if err = errors.Join(err, k.unmount()); err != nil {
		return o, err
	}
	if err := k.boot(image, s.Seed); err != nil {
		return o, fmt.Errorf("after the cut: %w", err)
	}
	err = o.tree.read(hostFolder{os.DirFS(k.dir())}, ".")
	return o, err
}

// saboteur is the disk's hook during one trial.
type saboteur struct {
	disk             *kernelfs.Disk
	untilCut         atomic.Int64                      // writes and flushes; it passes 0 only in the last call
	early            atomic.Pointer[kernelfs.Snapshot] // taken then
	failNext, failed atomic.Bool
	flushed          atomic.Bool
	overtakeNext     atomic.Pointer[func()] // runs while the next write is held
}

// longestHold ends the wait of a commit that cannot overtake the write that is held.
const longestHold = 20 * time.Millisecond

func (s *saboteur) see(r disk.Request) (fail bool) {
	if r.Op != device.Read && s.untilCut.Add(-1) == 0 {
		s.early.Store(s.disk.Snapshot(true))
	}
	if r.Op == device.Fsync {
		s.flushed.Store(true)
	}
	if r.Op != device.Write {
		return false
	}
	if overtake := s.overtakeNext.Swap(nil); overtake != nil {
		done := make(chan struct{})
		go func() { (*overtake)(); close(done) }()
		select {
		case <-done:
		case <-time.After(longestHold):
		}
	}
	if fail = s.failNext.Swap(false); fail {
		s.failed.Store(true)
	}
	return fail
}

func (k *kernel) runToCut(s sequence, o *outcome) (*kernelfs.Snapshot, error) {
	hook := &saboteur{disk: k.disk}
	k.disk.Watch(hook.see)
	for i := 0; i < len(s.Calls) && !o.midCall; i++ {
		c := s.Calls[i]
		if i == len(s.Calls)-1 {
			hook.untilCut.Store(int64(s.CutBefore))
		}
		switch err := k.do(c, s.HoldOpen, hook); {
		case err != nil && !hook.failed.Load():
			return nil, err
		case c.Op != failingFsync:
			o.midCall = err != nil // the filesystem has not survived the disk's error
		case err == nil:
			c.Op = fsync
		}
		c.Flushed = hook.flushed.Swap(false)
		o.calls = append(o.calls, c)
	}
	snapshot := hook.early.Load()
	if o.midCall = o.midCall || snapshot != nil; snapshot == nil {
		snapshot = k.disk.Snapshot(true)
	}
	// If the failed write was the journal's, then ext4 goes on to report success for syncs
	// that do nothing, until a change makes it notice.
	if first := slices.IndexFunc(o.calls, isFailedSync); first >= 0 && k.mount.Commit() != nil {
		for i := first + 1; i < len(o.calls); i++ {
			o.calls[i] = o.calls[i].withoutSync()
		}
	}
	return snapshot, nil
}

func isFailedSync(c call) bool { return c.Op == failingFsync }

func (k *kernel) do(c call, holdOpen bool, hook *saboteur) error {
	if c.Op == commit {
		return k.mount.Commit()
	}
	if c.Op == writeBack || c.Op == slowWriteBack {
		return k.writeBack(c, hook)
	}
	hook.failNext.Store(c.Op == failingFsync)
	defer hook.failNext.Store(false)
	return k.caller.ask(request{k.dir(), []call{c}, holdOpen})
}

func (k *kernel) writeBack(c call, hook *saboteur) error {
	committed := make(chan error, 1)
	if c.Op == slowWriteBack {
		hook.overtakeNext.Store(new(func() { committed <- k.mount.Commit() }))
	}
	err := k.mount.WriteBack(path.Join(k.folder(), c.Path), c.Offset, c.Length)
	if c.Op != slowWriteBack || hook.overtakeNext.Swap(nil) != nil { // or nothing was dirty
		return err
	}
	return errors.Join(err, <-committed)
}

// hostFolder is a real [folder].
type hostFolder struct{ fs.FS }

func (h hostFolder) ReadDir(name string) ([]fs.DirEntry, error) { return fs.ReadDir(h.FS, name) }
func (h hostFolder) ReadFile(name string) ([]byte, error)       { return fs.ReadFile(h.FS, name) }
func (h hostFolder) Readlink(name string) (string, error)       { return fs.ReadLink(h.FS, name) }
func (h hostFolder) Lstat(name string) (fs.FileInfo, error)     { return fs.Lstat(h.FS, name) }
