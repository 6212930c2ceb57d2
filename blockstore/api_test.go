package blockstore

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/powercut/powercut/fakedev/device"
)

func TestReadsSeeTheNewestVersionAndZerosInHoles(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.expectView(1, "ENOENT")
		r.must(write(1, 1, 2, "aaa"))
		r.expectView(1, "1 b1 ..aaa...")
		r.must(write(1, 5, 3, "b"), write(1, 6, 6, "cc"))
		r.expectView(1, "6 b6 ..aba.cc")
		if got := describe(r.do(read(1, 4, 3))); got != "6 b6 a.c" {
			r.Errorf("a partial read is %q", got)
		}
		r.must(write(1, 7, 0, "dddddddd"))
		r.expectView(1, "7 b7 dddddddd")
	})
}

func TestBadRequestsChangeNothing(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.must(write(1, 2, 0, "a"))
		granule := make([]byte, Granule)
		r.expect(EINVAL,
			Op{},
			Op{Kind: List + 1},
			Op{Kind: Write, Object: 1, Version: 3, Offset: 512, Data: granule},
			Op{Kind: Write, Object: 1, Version: 3, Data: granule[:512]},
			Op{Kind: Write, Object: 1, Version: 3, Data: granule, Bitmap: strings.Repeat("x", MaxBitmap+1)},
			write(1, 3, 0, ""), write(1, 3, -1, "b"), write(1, 3, 7, "bb"),
			write(2, 0, 0, "b"), write(1, 2, 0, "b"), write(1, 1, 0, "b"),
			writeStable(1, 3, 0, "b"),
			read(1, 8, 1), read(1, 0, 0))
		r.expectView(1, "2 b2 a.......")
	})
}

func TestDeleteEndsALife(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.must(remove(1), writeStable(1, 7, 0, "aa"), write(1, 8, 2, "b"), remove(1))
		r.expectView(1, "ENOENT")
		r.expectList("[] []")
		r.must(rollback(1, 7))
		r.expect(ENOENT, stabilize(1, 8))
		r.must(write(1, 1, 4, "c"), syncAll)
		r.expectView(1, "1 b1 ....c...")
		r.must(rollback(1, 0))
		r.cutPower()
		r.expectView(1, "ENOENT")
	})
}

func TestStabilizeIsDurableAndIdempotent(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.must(write(1, 1, 0, "a"), write(1, 3, 1, "b"), write(1, 4, 2, "c"), write(2, 1, 0, "d"))
		r.expect(ENOENT, stabilize(1, 2), stabilize(1, 5), stabilize(3, 1),
			Op{Kind: Stabilize, Versions: []ObjectVersion{{1, 1}, {2, 9}}})
		r.expectList("[] [{1 1} {1 3} {1 4} {2 1}]")
		r.must(Op{Kind: Stabilize, Versions: []ObjectVersion{{1, 1}, {2, 1}, {1, 3}}})
		r.cutPower()
		r.expectList("[{1 3} {2 1}] [{1 4}]")
		r.must(stabilize(1, 1), stabilize(1, 3), stabilize(1, 4), Op{Kind: Stabilize})
		r.expectList("[{1 4} {2 1}] []")
	})
}

func TestStabilizeBehindADeleteSucceeds(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.must(write(1, 1, 0, "a"))
		r.must(remove(1), stabilize(1, 1))
		r.cutPower()
		r.expectView(1, "ENOENT")
	})
}

func TestRollbackRestoresDataAndBitmap(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.must(write(1, 1, 0, "a"), write(1, 2, 1, "b"), stabilize(1, 2), write(1, 3, 2, "c"), write(1, 4, 0, "dddddddd"))
		r.expect(EBUSY, rollback(1, 1))
		r.must(rollback(1, 9), rollback(1, 3))
		r.expectView(1, "3 b3 abc.....")
		r.must(write(1, 4, 3, "e"), Op{Kind: Rollback, Versions: []ObjectVersion{{1, 3}, {1, 2}}})
		r.cutPower()
		r.expectView(1, "2 b2 ab......")
		r.must(write(1, 3, 7, "f"))
		r.expectView(1, "3 b3 ab.....f")
	})
}

func TestSyncMakesDurableAndStabilizesNothing(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.must(writeStable(1, 1, 0, "a"), write(1, 2, 1, "b"))
		r.must(syncAll)
		r.cutPower()
		r.expectView(1, "2 b2 ab......")
		r.expectList("[{1 1}] [{1 2}]")
	})
}

func TestAFullLogRefusesWritesButNeverAStabilize(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		s.Config = s.Layout(1, 0, 0)
		r := newRig(t, s, 1).open()
		version := uint64(0)
		for range 5 {
			first := version + 1
			for r.do(write(1, version+1, 1, "aaa")).err == nil {
				version++
			}
			r.expect(EAGAIN, write(1, version+1, 1, "bbb"))
			r.cutPower()
			version = first - 1
			for _, v := range r.do(Op{Kind: List}).Unstable {
				r.must(stabilize(1, v.Version))
				version = v.Version
			}
			version++
			r.must(writeStable(1, version, 1, "ccccccc"))
		}
		r.expectView(1, fmt.Sprintf("%d b%[1]d .ccccccc", version))
	})
}

func TestAFullDataArea(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		s.Config = s.Layout(2, 0, 1)
		r := newRig(t, s, 1).open()
		r.must(writeStable(1, 1, 0, "a"), writeStable(2, 1, 0, "b"), write(1, 2, 0, "cccccccc"))
		r.expect(EAGAIN, write(2, 2, 0, "dddddddd"))
		r.must(stabilize(1, 2))
		r.must(writeStable(3, 1, 0, "e"))
		r.expect(ENOSPC, write(4, 1, 0, "f"))
		r.must(remove(2))
		r.must(write(4, 1, 1, "f"))
		r.expectView(4, "1 b1 .f......")
		if got := r.store.Stats().Refusals; got != 1 {
			t.Errorf("%d refusals, want 1", got)
		}
	})
}

func TestStableWritesWaitForCompactionInTheSmallestLayout(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		s.CompactAfter = 1000
		s.Config = s.Layout(2, 0, 0)
		r := newRig(t, s, 1).open()
		var ops []Op
		for version := uint64(1); version <= 30; version++ {
			ops = append(ops, writeStable(1, version, 1, "aaaaaaa"), writeStable(2, version, 0, "bbbbbbbb"))
		}
		r.must(ops...)
		r.expectView(1, "30 b30 .aaaaaaa")
		if stats := r.store.Stats(); stats.Compactions == 0 || (stats.Wraps > 0) != (s.Engine == Journal) {
			t.Errorf("stats: %+v", stats)
		}
	})
}

func TestOneStabilizeOfManyObjects(t *testing.T) {
	const objects = 300 // more than a sector of commits, and several of metadata
	eachSetup(t, func(t *testing.T, s setup) {
		s.Config = s.Layout(objects, 3*objects*Granule, 1)
		r := newRig(t, s, 1).open()
		all := Op{Kind: Stabilize}
		for object := range uint64(objects) {
			r.must(write(object, 1, 5, "a"))
			all.Versions = append(all.Versions, ObjectVersion{object, 1})
		}
		r.must(all)
		r.drain()
		r.cutPower()
		r.expectList(fmt.Sprint(all.Versions, " []"))
		r.expectView(objects-1, "1 b1 .....a..")
	})
}

func TestTheLargestObject(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		s.ObjectSize, s.CompactAfter = MaxObjectSize, 1
		s.Config = s.Layout(1, 0, 0)
		r := newRig(t, s, 1).open()
		r.must(writeStable(1, 1, 61, "aaaaaa"), writeStable(1, 2, 63, "bb"), writeStable(1, 3, 127, "c"))
		r.drain()
		r.cutPower()
		want := "3 b3 .aabbaa" + strings.Repeat(".", 60) + "c"
		if got := describe(r.do(read(1, 60, 68))); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestIntentWritesNeedImmediateCommitAndSmallChecksums(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.must(writeStable(1, 1, 0, "aa"), writeStable(1, 2, 1, "b"), writeStable(1, 3, 4, "c"))
		r.expectView(1, "3 b3 ab..c...")
		want := r.Engine == Heap && !r.volatile && r.ChecksumBlock <= Granule
		if got := r.store.Stats().Intents; (got == 2) != want {
			r.Errorf("%d intent writes", got)
		}
	})
}

func TestAFailedWriteOrFsyncStopsTheStore(t *testing.T) {
	for _, failing := range []device.Op{device.Write, device.Fsync} {
		eachStore(t, func(r *rig) {
			if failing == device.Fsync && !r.volatile {
				return
			}
			r.must(write(1, 1, 0, "a"), stabilize(1, 1))
			r.disk.FailNext(failing)
			r.submit(write(1, 2, 1, "b"))
			unanswered := r.submit(stabilize(1, 2))
			r.drain()
			if late := r.submit(read(1, 0, 1)); !errors.Is(r.stopped, EIO) || unanswered.done || late.done || !r.disk.Idle() {
				r.Fatalf("the store goes on: %v", r.stopped)
			}
			r.cutPower()
			r.must(rollback(1, 1))
			r.expect(nil, stabilize(1, 1))
		})
	}
}

// The failed fsync may drop the write. A second one would succeed all the same.
func TestAFailedFsyncIsNotTriedAgain(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		if !s.volatile {
			return
		}
		var found []string
		for seed := range uint64(16) {
			r := newRig(t, s, seed).open()
			r.must(writeStable(1, 1, 0, "a"))
			r.must(syncAll)
			r.must(writeStable(1, 2, 1, "b"))
			r.disk.FailNext(device.Fsync)
			if err := r.do(syncAll).err; !errors.Is(err, EIO) {
				t.Fatalf("the sync gives %v", err)
			}
			r.disk.Kill()
			found = append(found, r.open().view(1))
			r.cutPower()
			r.expectView(1, found[seed])
		}
		slices.Sort(found)
		if want := []string{"1 b1 a.......", "2 b2 ab......"}; !slices.Equal(slices.Compact(found), want) {
			t.Errorf("kills left %q, want %q", found, want)
		}
	})
}

func TestAFailedReadIsOnlyAnError(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.must(write(1, 1, 0, "a"), stabilize(1, 1))
		r.disk.FailNext(device.Read)
		r.expectView(1, "EIO")
		r.expectView(1, "1 b1 a.......")

		r.disk.Kill()
		r.disk.FailNext(device.Read)
		if err := r.tryOpen(); !errors.Is(err, EIO) {
			r.Fatalf("open: %v", err)
		}
		r.cutPower()
		r.expectView(1, "1 b1 a.......")
	})
}

func TestDiagnostics(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.must(write(7, 1, 0, "a"), stabilize(7, 1))
		want := "LSN issued 2, completed 2, fsynced 2, compacted 0; compaction queue [7]"
		if r.Engine == Journal {
			want = "first never-written sector 2, 2 of 64 in use; " + want
		}
		if got := r.store.Diagnostics(); !strings.HasSuffix(got, want) || r.store.Compacting() {
			r.Errorf("got %q, want it to end in %q", got, want)
		}
	})
}

func TestSubmitBeforeReady(t *testing.T) {
	r := newRig(t, setups()[0], 1)
	r.startOpen()
	r.expect(EINVAL, syncAll)
}

func TestOpenRefusesAWrongConfiguration(t *testing.T) {
	for want, change := range map[string]func(*Config){
		"unknown engine":       func(c *Config) { c.Engine = 0 },
		"object size":          func(c *Config) { c.ObjectSize = 2 * MaxObjectSize },
		"checksum block":       func(c *Config) { c.ChecksumBlock = 512 },
		"negative":             func(c *Config) { c.CompactAfter = -1 },
		"not aligned":          func(c *Config) { c.Log.Offset++ },
		"log area has":         func(c *Config) { c.Log.Size = Granule },
		"metadata area has":    func(c *Config) { c.Engine, c.Meta.Size = Heap, Granule },
		"data area has 0":      func(c *Config) { c.Data.Size = 0 },
		"outside the device's": func(c *Config) { c.Data.Offset += Granule },
		"overlap":              func(c *Config) { c.Log.Offset -= Granule },
		"Ready and Failed":     func(*Config) {},
	} {
		config := DefaultConfig()
		change(&config)
		_, err := Open(nil, device.Info{Size: 256 << 20}, config, Events{})
		if !errors.Is(err, EINVAL) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want EINVAL and %q", err, want)
		}
	}
}
