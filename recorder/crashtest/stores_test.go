package crashtest_test

import (
	"bytes"
	"errors"
	"os"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/powercut/powercut/blockstore/filestore"
	"github.com/powercut/powercut/fakedev/device"
	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/fakedev/vfs"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder"
	"github.com/powercut/powercut/recorder/block"
	"github.com/powercut/powercut/recorder/kv"
	"github.com/powercut/powercut/recorder/reference"
)

// The stores here are the reference ones, each with one way of going wrong.

// badOperation is the write or put of each life at which a store misbehaves.
const badOperation = 20

type misbehaving struct {
	block.Store
	env    block.Env
	writes int
	vice   func(*misbehaving, block.Op)
}

func (m *misbehaving) Submit(op block.Op) {
	if op.Kind == histories.Write {
		if m.writes++; m.writes == badOperation {
			m.vice(m, op)
			return
		}
	}
	m.Store.Submit(op)
}

func (*misbehaving) Diagnostics() string { return "the store's own diagnostics" }
func (*misbehaving) Background() bool    { return false }

// readForEver keeps one request on the disk.
func (m *misbehaving) readForEver() {
	m.env.Queue.Submit(device.Request{Device: m.env.Device.ID, Op: device.Read, Buf: make([]byte, device.SectorSize), Done: func(error) { m.readForEver() }})
}

func blockVice(name string, vice func(*misbehaving, block.Op)) recorder.Block {
	target := reference.Blockstore()
	open := target.Open
	target.Name = name
	target.Open = func(env block.Env) block.Store { return &misbehaving{Store: open(env), env: env, vice: vice} }
	return target
}

type misbehavingFiles struct {
	kv.Store
	puts chan struct{}
	vice func() error
}

func (m *misbehavingFiles) Put(key string, value []byte, sync bool) error {
	select {
	case m.puts <- struct{}{}:
		return m.Store.Put(key, value, sync)
	default:
		return m.vice()
	}
}

func fileVice(name string, after int, vice func() error) recorder.Files {
	return recorder.Files{Name: name, Open: func(fsys vfs.FS) (kv.Store, error) {
		store, err := reference.Log().Open(fsys)
		return &misbehavingFiles{Store: store, puts: make(chan struct{}, after), vice: vice}, err
	}}
}

// noSyncDir is a filesystem on which a store forgets to sync its directory.
type noSyncDir struct{ vfs.FS }

func (noSyncDir) SyncDir(string) error { return nil }

func forgetful() recorder.Files {
	return recorder.Files{Name: "forgetful", Commit: histories.CommitImmediate, Open: func(fsys vfs.FS) (kv.Store, error) {
		return filestore.Open(noSyncDir{fsys})
	}}
}

// touchy is a correct store that, when an error fails its open, leaves behind a
// goroutine that soon panics.
func touchy() recorder.Files {
	return recorder.Files{Name: "touchy", Open: func(fsys vfs.FS) (kv.Store, error) {
		store, err := reference.Log().Open(fsys)
		if err != nil {
			go func() {
				time.Sleep(2 * time.Millisecond)
				panic(err)
			}()
		}
		return store, err
	}}
}

// deaf takes an error from its second read in an open for an empty file.
func deaf() recorder.Files {
	return recorder.Files{Name: "deaf", Open: func(fsys vfs.FS) (kv.Store, error) {
		if _, err := fsys.ReadFile("first"); !os.IsNotExist(err) {
			return nil, err
		}
		if _, err := fsys.ReadFile("second"); !os.IsNotExist(err) {
			_ = fsys.Remove("log")
		}
		return reference.Log().Open(fsys)
	}}
}

// elsewhere ignores the filesystem that it is given.
func elsewhere() recorder.Files {
	own := faultfs.New()
	return recorder.Files{Name: "elsewhere", Open: func(vfs.FS) (kv.Store, error) { return reference.Files().Open(own) }}
}

// unsyncing fails every sync, and so promises something only of a kill.
type unsyncing struct{ kv.Store }

func (u unsyncing) Put(key string, value []byte, sync bool) error {
	if sync {
		return syscall.EAGAIN
	}
	return u.Store.Put(key, value, false)
}
func (unsyncing) Delete(string, bool) error { return syscall.EAGAIN }
func (unsyncing) Sync() error               { return syscall.EIO }

// pointing keeps a marker on its filesystem, and its data elsewhere. Without the marker it starts afresh.
func pointing() recorder.Files {
	var own *faultfs.FS
	return recorder.Files{Name: "pointing", Open: func(fsys vfs.FS) (kv.Store, error) {
		if _, err := fsys.Stat("marker"); err != nil {
			own = faultfs.New()
		}
		if err := errors.Join(fsys.MkdirAll("marker", 0o777), fsys.SyncDir(".")); err != nil {
			return nil, err
		}
		return reference.Files().Open(own)
	}}
}

// remembering is a block store that keeps its objects in the process's memory.
type remembering map[uint64][]byte

func (r remembering) Submit(op block.Op) {
	status := histories.OK
	switch op.Kind {
	case histories.Write:
		r[op.Obj] = bytes.Clone(op.Data)
	case histories.Read:
		if clear(op.Data); copy(op.Data, r[op.Obj]) == 0 {
			status = histories.NotFound
		}
	case histories.Put, histories.Delete, histories.Sync, histories.Stabilize, histories.Rollback:
	}
	op.Done(block.Result{Status: status})
}

// reluctant refuses a put if refuse says so. That hears how many puts the life has asked for.
type reluctant struct {
	kv.Store
	puts   atomic.Int64
	refuse func(puts int64) bool
}

func (r *reluctant) Put(key string, value []byte, sync bool) error {
	if r.refuse(r.puts.Add(1)) {
		return syscall.EAGAIN
	}
	return r.Store.Put(key, value, sync)
}

// reluctantly opens a log store with the refusals that plan gives, from what it has recovered.
func reluctantly(name string, plan func(recovered bool) func(puts int64) bool) recorder.Files {
	return recorder.Files{Name: name, Open: func(fsys vfs.FS) (kv.Store, error) {
		log, _ := fsys.ReadFile("log")
		store, err := reference.Log().Open(fsys)
		return &reluctant{Store: store, refuse: plan(len(log) > 0)}, err
	}}
}

// full is a block store that refuses every write from the twentieth of a life on.
func full(m *misbehaving, op block.Op) {
	m.writes--
	op.Done(block.Result{Status: histories.Refused})
}

// sulking is a correct store that, after one error, takes long to fail each put.
type sulking struct {
	kv.Store
	hurt atomic.Bool
}

func (s *sulking) Put(key string, value []byte, sync bool) error {
	if s.hurt.Load() {
		time.Sleep(600 * time.Millisecond)
		return syscall.EIO
	}
	err := s.Store.Put(key, value, sync)
	if err != nil {
		s.hurt.Store(true)
	}
	return err
}

// forgetsLate forgets to sync its directory from its 1,000th to its 1,010th open.
func forgetsLate() recorder.Files {
	target, opens := reference.Files(), 0
	target.Name, target.Open = "forgets-late", func(fsys vfs.FS) (kv.Store, error) {
		if opens++; opens >= 1000 && opens <= 1010 {
			fsys = noSyncDir{fsys}
		}
		return filestore.Open(fsys)
	}
	return target
}

// unfilled answers reads without touching their buffers.
type unfilled struct{ block.Store }

func (u unfilled) Submit(op block.Op) {
	if op.Kind == histories.Read {
		op.Data = make([]byte, len(op.Data))
	}
	u.Store.Submit(op)
}

func recurse(depth int) int { return recurse(depth+1) + 1 } //nolint:staticcheck // it is meant to be endless

func targets() []recorder.Target {
	lazy, memory := reference.Blockstore(), remembering{}
	lazy.Name, lazy.Open = "unfilled", func(env block.Env) block.Store { return unfilled{reference.Blockstore().Open(env)} }
	return append([]recorder.Target{
		reference.Blockstore(), reference.Files(), reference.Log(), forgetful(), touchy(), deaf(), elsewhere(), lazy, licensed(reference.Log()),
		recorder.Files{Name: "unsyncing", Floors: histories.Floors{Kill: histories.Acked}, Open: func(fsys vfs.FS) (kv.Store, error) {
			store, err := reference.Log().Open(fsys)
			return unsyncing{store}, err
		}},
		pointing(), forgetsLate(), blockVice("full", full),
		recorder.Block{Name: "remembering", Open: func(env block.Env) block.Store {
			env.Ready(nil)
			return memory
		}},
		reluctantly("bricked", func(recovered bool) func(int64) bool { return func(int64) bool { return recovered } }),
		reluctantly("seizes", func(bool) func(int64) bool { return func(puts int64) bool { return puts > 5 } }),
		reluctantly("warms-up", func(bool) func(int64) bool {
			opened := time.Now()
			return func(int64) bool { return time.Since(opened) < 30*time.Millisecond }
		}),
		reluctantly("pressed", func(bool) func(int64) bool { return func(puts int64) bool { return puts%50 != 0 } }),
		recorder.Files{Name: "sulking", Open: func(fsys vfs.FS) (kv.Store, error) {
			store, err := reference.Log().Open(fsys)
			return &sulking{Store: store}, err
		}},
		blockVice("killed", func(*misbehaving, block.Op) {
			process, _ := os.FindProcess(os.Getpid())
			_ = process.Kill()
			select {}
		}),
		blockVice("panic", func(*misbehaving, block.Op) { panic("out of order \x1b[31m") }),
		blockVice("exit", func(*misbehaving, block.Op) { os.Exit(0) }),
		blockVice("goexit", func(*misbehaving, block.Op) { runtime.Goexit() }),
		blockVice("overflow", func(*misbehaving, block.Op) { os.Exit(recurse(0)) }),
		blockVice("spin", func(*misbehaving, block.Op) {
			for { //nolint:staticcheck,revive // it is meant to spin
			}
		}),
		blockVice("deadlock", func(*misbehaving, block.Op) {}),
		blockVice("livelock", func(m *misbehaving, _ block.Op) { m.readForEver() }),
		blockVice("restless", func(m *misbehaving, op block.Op) { m.readForEver(); m.Store.Submit(op) }),
		blockVice("misuse", func(m *misbehaving, _ block.Op) { m.env.Queue.Submit(device.Request{Op: device.Fsync}) }),
		blockVice("twice", func(_ *misbehaving, op block.Op) {
			op.Done(block.Result{Status: histories.Refused})
			op.Done(block.Result{Status: histories.Refused})
		}),
		recorder.Block{Name: "never-ready", Open: func(block.Env) block.Store { return nil }},

		fileVice("put-panic", badOperation, func() error { panic("in Put") }),
		fileVice("put-hang", badOperation, func() error { select {} }),
		fileVice("background-panic", badOperation, func() error { go func() { panic("in the background") }(); select {} }),
		fileVice("refuses", 0, func() error { return syscall.EAGAIN }),
		recorder.Files{Name: "open-error", Open: func(vfs.FS) (kv.Store, error) { return nil, errors.New("bad magic") }},
		recorder.Files{Name: "open-panic", Open: func(vfs.FS) (kv.Store, error) { panic("in Open") }},
		recorder.Files{Name: "open-hang", Open: func(vfs.FS) (kv.Store, error) { select {} }},
	}, routines()...)
}
