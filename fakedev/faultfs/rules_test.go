package faultfs_test

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/powercut/powercut/fakedev/faultfs"
)

var errInjected = errors.New("injected")

func wantErr(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func wantFiles(t *testing.T, f *faultfs.FS, want string) {
	t.Helper()
	if got := tree(t, f.Kill()).String(); got != want {
		t.Fatalf("got files %q, want %q", got, want)
	}
}

func TestFirstMatchingRuleDecides(t *testing.T) {
	f := faultfs.New().
		Add(faultfs.Rule{Op: faultfs.OpMkdir, Match: func(c faultfs.Call) bool { return c.Name == "free" }}).
		Add(faultfs.Rule{Op: faultfs.OpMkdir, Err: errInjected, Times: 2}).
		Add(faultfs.Rule{Op: faultfs.OpMkdir, Err: syscall.EIO})
	must(t, f.MkdirAll("./free", 0o755))
	must(t, f.SyncDir("."))
	for _, want := range []error{errInjected, errInjected, syscall.EIO, syscall.EIO} {
		wantErr(t, f.MkdirAll("d", 0o755), want)
	}
	wantFiles(t, f, "free/")

	f.Reset()
	must(t, f.MkdirAll("d", 0o755))
	wantFiles(t, f, "d/ free/")
	if calls := f.Calls(); len(calls) != 7 {
		t.Errorf("after Reset the calls are %v", calls)
	}
}

func TestEveryCallIsRecordedAndCanFail(t *testing.T) {
	f := faultfs.New()
	file := open(t, f, "f")
	_, err := file.Write([]byte("abc"))
	must(t, errors.Join(err, f.SyncDir(".")))
	second := func(_ any, err error) error { return err }
	for _, c := range []struct {
		op      faultfs.Op
		text    string
		mutates bool
		call    func() error
	}{
		{faultfs.OpOpen, "open f", false, func() error { return second(f.OpenFile("f", os.O_RDWR, 0)) }},
		{faultfs.OpRead, "read f", false, func() error { return second(f.ReadFile("f")) }},
		{faultfs.OpRead, "read f: 2 bytes at 1", false, func() error { return second(file.ReadAt(make([]byte, 2), 1)) }},
		{faultfs.OpReadDir, "readdir .", false, func() error { return second(f.ReadDir(".")) }},
		{faultfs.OpStat, "stat f", false, func() error { return second(f.Stat("f")) }},
		{faultfs.OpClose, "close f", false, file.Close},
		{faultfs.OpCreate, "create g", true, func() error { return second(f.OpenFile("g", os.O_CREATE, 0)) }},
		{faultfs.OpCreate, "create f", true, func() error { return second(f.OpenFile("f", os.O_TRUNC, 0)) }},
		{faultfs.OpWrite, "write f: 1 bytes at 3", true, func() error { return second(file.Write([]byte("x"))) }},
		{faultfs.OpTruncate, "truncate f to 1 bytes", true, func() error { return file.Truncate(1) }},
		{faultfs.OpAllocate, "allocate f: 9 bytes at 0", true, func() error { return file.Allocate(0, 9, false) }},
		{faultfs.OpSync, "sync f", true, file.Sync},
		{faultfs.OpSyncDir, "syncdir .", true, func() error { return f.SyncDir(".") }},
		{faultfs.OpMkdir, "mkdir d", true, func() error { return f.MkdirAll("d", 0) }},
		{faultfs.OpRemove, "remove f", true, func() error { return f.Remove("f") }},
		{faultfs.OpRename, "rename f -> g", true, func() error { return f.Rename("f", "g") }},
		{faultfs.OpLink, "link f -> g", true, func() error { return f.Link("f", "g") }},
	} {
		before := len(f.Add(faultfs.Rule{Op: c.op, Err: errInjected, Times: 1}).Calls())
		wantErr(t, c.call(), errInjected)
		if got := fmt.Sprint(f.Calls()[before:]); got != "["+c.text+"]" || c.op.Mutates() != c.mutates {
			t.Errorf("got %s, mutates %v; want %s, %v", got, c.op.Mutates(), c.text, c.mutates)
		}
		wantFiles(t, f, "f=abc")
		wantFiles(t, f.Crash(), "f=")
	}
}

func TestCopiesAreFresh(t *testing.T) {
	f := play(t, faultfs.New(), "put f x").Add(faultfs.Rule{Op: faultfs.OpMkdir, Err: errInjected})
	f.SetHook(hook{before: func(faultfs.Call) faultfs.Fault { return faultfs.Fault{Err: errInjected} }, after: func(faultfs.Call) {}})
	for _, fresh := range []*faultfs.FS{f.Crash(), f.Kill()} {
		if calls := fresh.Calls(); len(calls) > 0 {
			t.Errorf("the copy has the calls %v", calls)
		}
		must(t, fresh.MkdirAll("d", 0o755))
	}
	wantFiles(t, f, "f=x")
}

func TestGateHoldsACallUntilReleased(t *testing.T) {
	gate := faultfs.NewGate()
	f := play(t, faultfs.New(), "put tmp x; syncdir .; rename tmp f").Add(gate.Rule(faultfs.OpSyncDir, nil))
	done := make(chan error)
	go func() { done <- f.SyncDir(".") }()
	if got := gate.Await(); got != (faultfs.Call{Number: uint64(len(f.Calls())), Op: faultfs.OpSyncDir, Name: "."}) {
		t.Errorf("the gate holds %v", got)
	}
	play(t, f, "write meanwhile")
	wantFiles(t, f.Crash(), "tmp=x")
	gate.Release()
	must(t, <-done)
	wantFiles(t, f.Crash(), "f=x meanwhile=")
	must(t, f.SyncDir("."))
}

type hook struct {
	before func(faultfs.Call) faultfs.Fault
	after  func(faultfs.Call)
}

func (h hook) Before(c faultfs.Call) faultfs.Fault { return h.before(c) }
func (h hook) After(c faultfs.Call)                { h.after(c) }

func TestHookSurroundsEachEffect(t *testing.T) {
	f := play(t, faultfs.New(), "put f; syncdir .")
	file, err := f.OpenFile("f", os.O_WRONLY|os.O_SYNC, 0)
	must(t, err)
	var seen []string
	look := func(c faultfs.Call) {
		seen = append(seen, fmt.Sprintf("%v %v %v", c.Op, tree(t, f.Kill()), tree(t, f.Crash())))
	}
	f.SetHook(hook{after: look, before: func(c faultfs.Call) faultfs.Fault {
		if look(c); c.Length > 1 {
			return faultfs.Fault{Err: syscall.ENOSPC, Keep: 2}
		}
		return faultfs.Fault{}
	}})
	_, err = file.Write([]byte("a"))
	must(t, err)
	if n, err := file.Write([]byte("bcd")); n != 2 || !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("the short write gave %d, %v", n, err)
	}
	f.SetHook(nil)
	must(t, file.Close())
	want := []string{"write f= f=", "write f=a f=", "sync f=a f=", "sync f=a f=a", "write f=a f=a", "write f=abc f=a"}
	if !slices.Equal(seen, want) {
		t.Errorf("got  %q\nwant %q", seen, want)
	}
}

func TestConcurrentUse(t *testing.T) {
	const times = 25
	var held atomic.Int64
	f := faultfs.New().Add(faultfs.Rule{Op: faultfs.OpRename, Times: times, Before: func(faultfs.Call) { held.Add(1) }})
	var group sync.WaitGroup
	for seed := range uint64(4) {
		group.Go(func() {
			rng := rand.New(rand.NewPCG(seed, 2))
			shared := client{fsys: f, rng: rng, synced: func(fs.FileInfo) {}}
			for range 30 {
				crashed := f.CrashWith(faultfs.CrashConfig{UnsyncedPercent: 50, Seed: seed})
				for _, c := range []*client{&shared, {fsys: f.Kill(), rng: rng, synced: shared.synced}, {fsys: crashed, rng: rng, synced: shared.synced}} {
					for range 40 {
						c.step()
					}
				}
			}
		})
	}
	group.Wait()
	wantFiles(t, f.CrashWith(faultfs.CrashConfig{UnsyncedPercent: 100}), tree(t, f).String())
	if held.Load() != times {
		t.Errorf("a rule for %d calls took %d", times, held.Load())
	}
}
