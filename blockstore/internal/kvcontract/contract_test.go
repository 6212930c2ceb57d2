// Package kvcontract_test holds both reference file stores to one contract,
// with a failure at every filesystem call of a short script.
package kvcontract_test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/powercut/powercut/blockstore/filestore"
	"github.com/powercut/powercut/blockstore/logstore"
	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/fakedev/vfs"
	"github.com/powercut/powercut/recorder/kv"
)

const (
	keys    = 3
	changes = 40 // enough for a compaction
	absent  = ""
)

func eachStore(t *testing.T, test func(*testing.T, kv.Opener)) {
	t.Run("files", func(t *testing.T) {
		test(t, func(fsys vfs.FS) (kv.Store, error) { return filestore.Open(fsys) })
	})
	t.Run("log", func(t *testing.T) {
		test(t, func(fsys vfs.FS) (kv.Store, error) { return logstore.Open(fsys) })
	})
}

// legal holds the values that each key may have after an outage.
type legal [keys][]string

func newLegal() *legal { return &legal{{absent}, {absent}, {absent}} }

func keyName(key int) string { return fmt.Sprint("k", key) }

// play runs the script of synced changes, and returns how many failed.
func (l *legal) play(store kv.Store) (failed int) {
	for i := range changes {
		key, value := i%keys, strings.Repeat(fmt.Sprint(i, " "), 100+i*7)
		var err error
		if i%7 == 6 {
			value = absent
			l[key] = append(l[key], value)
			err = store.Delete(keyName(key), true)
		} else {
			l[key] = append(l[key], value)
			err = store.Put(keyName(key), []byte(value), true)
		}
		if err != nil {
			failed++
		} else {
			l[key] = []string{value}
		}
	}
	return failed
}

func (l *legal) verify(t *testing.T, open kv.Opener, fsys vfs.FS, when string) {
	t.Helper()
	store, err := open(fsys)
	if err != nil {
		t.Fatalf("%s: %v", when, err)
	}
	for key, values := range l {
		got, found, err := store.Get(keyName(key))
		if err != nil || found == (len(got) == 0) || !slices.Contains(values, string(got)) {
			t.Fatalf("%s: key %d is %.20q, %v, %v; want one of %.20q", when, key, got, found, err, values)
		}
	}
	if err := store.Close(); err != nil {
		t.Fatalf("%s: %v", when, err)
	}
}

// beforeChange is a hook for the calls that change or sync something.
type beforeChange func(faultfs.Call) faultfs.Fault

func (h beforeChange) Before(call faultfs.Call) faultfs.Fault {
	if !call.Op.Mutates() {
		return faultfs.Fault{}
	}
	return h(call)
}

func (beforeChange) After(faultfs.Call) {}

func TestOutageAtEveryCall(t *testing.T) {
	eachStore(t, func(t *testing.T, open kv.Opener) {
		fsys, want := faultfs.New(), newLegal()
		var seed uint64
		fsys.SetHook(beforeChange(func(call faultfs.Call) faultfs.Fault {
			want.verify(t, open, fsys.Kill(), "kill before "+call.String())
			for _, percent := range []int{0, 30, 50, 70} {
				seed++
				crashed := fsys.CrashWith(faultfs.CrashConfig{UnsyncedPercent: percent, Seed: seed, Sectors: true})
				want.verify(t, open, crashed, "power cut before "+call.String())
			}
			return faultfs.Fault{}
		}))
		store, err := open(fsys)
		if err != nil {
			t.Fatal(err)
		}
		if failed := want.play(store); failed > 0 {
			t.Fatalf("%d changes failed", failed)
		}
	})
}

func TestErrorAtEveryCall(t *testing.T) {
	eachStore(t, func(t *testing.T, open kv.Opener) {
		for victim := 1; ; victim++ {
			fsys, want, calls := faultfs.New(), newLegal(), 0
			store, err := open(fsys)
			if err != nil {
				t.Fatal(err)
			}
			fsys.SetHook(beforeChange(func(call faultfs.Call) faultfs.Fault {
				if calls++; calls == victim {
					return faultfs.Fault{Err: syscall.ENOSPC, Keep: int(call.Length / 2)}
				}
				return faultfs.Fault{}
			}))
			failed := want.play(store)
			if calls < victim {
				return
			}
			if failed != 1 {
				t.Fatalf("an error at call %d failed %d changes, want 1", victim, failed)
			}
			want.verify(t, open, fsys.Crash(), fmt.Sprint("error at call ", victim))
		}
	})
}

func TestRealFolder(t *testing.T) {
	eachStore(t, func(t *testing.T, open kv.Opener) {
		fsys, err := vfs.OS(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		defer fsys.Close()
		store, err := open(fsys)
		if err != nil {
			t.Fatal(err)
		}
		want := newLegal()
		if failed, err := want.play(store), store.Close(); failed > 0 || err != nil {
			t.Fatalf("%d changes failed; Close: %v", failed, err)
		}
		want.verify(t, open, fsys, "restart")
	})
}
