package disk_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/powercut/powercut/fakedev/device"
	"github.com/powercut/powercut/fakedev/disk"
)

const sector = device.SectorSize

// bench is a disk whose sectors each hold one repeated letter, or '.' for zeros.
type bench struct {
	*disk.Disk
	t *testing.T
}

func newBench(t *testing.T, seed uint64, cfg disk.Config) bench {
	cfg.Size = 256 << 20
	b := bench{disk.New(cfg, rand.New(rand.NewPCG(seed, 0))), t}
	t.Cleanup(b.Close)
	return b
}

func (b bench) submit(op device.Op, at int64, buf []byte) *error {
	result := errors.New("not completed")
	b.Queue().Submit(device.Request{Device: b.Info().ID, Op: op, Offset: at * sector, Buf: buf, Done: func(err error) { result = err }})
	return &result
}

func (b bench) write(at int64, letters string) *error {
	var buf []byte
	for _, c := range []byte(letters) {
		buf = append(buf, bytes.Repeat([]byte{c}, sector)...)
	}
	return b.submit(device.Write, at, buf)
}

func (b bench) drain() {
	for !b.Idle() {
		b.Step()
	}
}

func (b bench) read(sectors int) string {
	buf := bytes.Repeat([]byte{'?'}, sectors*sector)
	b.submit(device.Read, 0, buf)
	b.drain()
	var letters []byte
	for s := range slices.Chunk(buf, sector) {
		if bytes.Count(s, s[:1]) != sector {
			b.t.Fatal("a sector is torn")
		}
		letters = append(letters, max(s[0], '.'))
	}
	return string(letters)
}

// Each scenario runs on many seeds, and must give exactly its set of outcomes.
func TestOutcomes(t *testing.T) {
	cached, half := disk.Config{VolatileCache: true}, disk.Cut{SurvivalPercent: 50}
	writeThen := func(rest func(bench)) func(bench) {
		return func(b bench) { b.write(0, "aaa"); b.drain(); rest(b) }
	}
	fsync := func(b bench) { b.submit(device.Fsync, 0, nil); b.drain() }
	for _, tc := range []struct {
		name string
		cfg  disk.Config
		run  func(bench)
		want string
	}{
		{"a write in flight lands whole, as a prefix or not at all", disk.Config{},
			func(b bench) { b.write(0, "aaa"); b.PowerLoss(half) }, "... a.. aa. aaa"},
		{"a scattered tear keeps any subset", disk.Config{},
			func(b bench) { b.write(0, "aaa"); b.PowerLoss(disk.Cut{Scatter: true}) }, "... ..a .a. .aa a.. a.a aa. aaa"},
		{"without a cache a completed write is durable", disk.Config{},
			writeThen(func(b bench) { b.PowerLoss(disk.Cut{}) }), "aaa"},
		{"cached writes survive one by one", cached,
			writeThen(func(b bench) { b.write(1, "b"); b.drain(); b.PowerLoss(half) }), "... .b. aaa aba"},
		{"a spared write survives", cached,
			writeThen(func(b bench) { b.write(1, "b"); b.drain(); b.PowerLoss(disk.Cut{Spare: []int{1}}) }), ".b."},
		{"what survived one cut survives the next", cached,
			writeThen(func(b bench) { b.PowerLoss(disk.Cut{SurvivalPercent: 100}); b.PowerLoss(disk.Cut{}) }), "aaa"},
		{"fsync covers only what completed before it was submitted", cached,
			writeThen(func(b bench) { b.write(1, "b"); fsync(b); b.PowerLoss(disk.Cut{}) }), "aaa"},
		{"an fsync in flight promises nothing", cached,
			writeThen(func(b bench) { b.submit(device.Fsync, 0, nil); b.PowerLoss(disk.Cut{}) }), "..."},
		{"a failed fsync syncs nothing", cached,
			writeThen(func(b bench) { b.FailNext(device.Fsync); fsync(b); b.PowerLoss(disk.Cut{}) }), "..."},
		{"a failed fsync drops cached writes one by one", cached,
			writeThen(func(b bench) { b.write(1, "b"); b.drain(); b.FailNext(device.Fsync); fsync(b) }), "... .b. aaa aba"},
		{"a second fsync does not bring them back", cached,
			writeThen(func(b bench) { b.FailNext(device.Fsync); fsync(b); fsync(b); b.PowerLoss(disk.Cut{}) }), "... aaa"},
		{"a failed fsync drops nothing durable", cached,
			writeThen(func(b bench) { fsync(b); b.write(1, "b"); b.drain(); b.FailNext(device.Fsync); fsync(b) }), "aaa aba"},
		{"a lying fsync syncs nothing", disk.Config{VolatileCache: true, Lying: true},
			writeThen(func(b bench) { fsync(b); b.PowerLoss(disk.Cut{}) }), "..."},
		{"a kill keeps the cache", cached,
			writeThen(func(b bench) { b.write(1, "b"); b.Kill() }), "aaa aba"},
		{"a power cut takes what a kill left", cached,
			writeThen(func(b bench) { b.Kill(); b.PowerLoss(disk.Cut{}) }), "..."},
		{"a failed write may land in part", disk.Config{},
			func(b bench) { b.FailNext(device.Write); b.write(0, "aaa"); b.drain() }, "... a.. aa. aaa"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var got []string
			for seed := range uint64(200) {
				b := newBench(t, seed, tc.cfg)
				tc.run(b)
				got = append(got, b.read(3))
			}
			slices.Sort(got)
			if got := strings.Join(slices.Compact(got), " "); got != tc.want {
				t.Errorf("outcomes %q, want %q", got, tc.want)
			}
		})
	}
}

func TestHalfOfTheCacheSurvives(t *testing.T) {
	b := newBench(t, 1, disk.Config{VolatileCache: true})
	for i := range int64(1000) {
		b.write(i, "a")
	}
	b.drain()
	losses := b.PowerLoss(disk.Cut{SurvivalPercent: 50})
	lost := strings.Count(b.read(1000), ".")
	if lost != len(losses) || lost < 450 || lost > 550 {
		t.Errorf("%d of 1000 writes are gone, and %d are reported lost", lost, len(losses))
	}
}

func TestLatenciesReorderCompletions(t *testing.T) {
	for _, c := range []struct {
		op   device.Op
		buf  []byte
		want [2]time.Duration // the least and the most, in microseconds
	}{{device.Read, make([]byte, sector), [2]time.Duration{10, 200}}, {device.Fsync, nil, [2]time.Duration{100, 2000}}} {
		op, buf, want := c.op, c.buf, c.want
		b := newBench(t, 1, disk.Config{})
		var order []int
		for i := range 20000 {
			b.Queue().Submit(device.Request{Device: b.Info().ID, Op: op, Buf: buf, Done: func(error) { order = append(order, i) }})
		}
		b.Step()
		first := b.Now()
		b.drain()
		if got := [2]time.Duration{first / time.Microsecond, b.Now() / time.Microsecond}; got != want || slices.IsSorted(order) {
			t.Errorf("op %d: latencies %d us, want %d, out of order", op, got, want)
		}
	}
}

func TestNothingOutlivesAnOutage(t *testing.T) {
	b := newBench(t, 1, disk.Config{})
	old := b.Queue()
	request := device.Request{Device: b.Info().ID, Op: device.Fsync, Done: func(error) { t.Error("a callback ran") }}
	old.Submit(request)
	b.PowerLoss(disk.Cut{})
	old.Submit(request)
	if b.Step() {
		t.Error("a request was still in flight")
	}
}

func TestInjectedErrorIsAnnouncedOnce(t *testing.T) {
	var faults []disk.Fault
	b := newBench(t, 1, disk.Config{OnFault: func(f disk.Fault) { faults = append(faults, f) }})
	b.FailNext(device.Write)
	first := b.write(0, "a")
	b.drain()
	second := b.write(0, "a")
	b.drain()
	if !errors.Is(*first, device.ErrIO) || *second != nil || len(faults) != 1 ||
		faults[0].Number != 1 || faults[0].String() != "EIO on write of 4096 bytes at 0" {
		t.Errorf("errors %v and %v, faults %q", *first, *second, faults)
	}
}

func TestAFailedFsyncReportsWhatItDropped(t *testing.T) {
	for seed := range uint64(20) {
		want := []byte("aaaa.")
		b := newBench(t, seed, disk.Config{VolatileCache: true, OnFault: func(f disk.Fault) {
			for _, w := range f.Dropped {
				want[w.Offset/sector] = '.'
			}
		}})
		for i := range int64(4) {
			b.write(i, "a")
		}
		b.drain()
		b.FailNext(device.Fsync)
		b.submit(device.Fsync, 0, nil)
		b.drain()
		// The next fsync covers all that is left, and still not the write beside it.
		b.submit(device.Fsync, 0, nil)
		b.write(4, "b")
		b.drain()
		b.PowerLoss(disk.Cut{})
		if got := b.read(5); got != string(want) {
			t.Errorf("seed %d: the media holds %s, want %s", seed, got, want)
		}
	}
}

func TestGuards(t *testing.T) {
	for want, misuse := range map[string]func(bench){
		"unknown device": func(b bench) { b.Queue().Submit(device.Request{Op: device.Fsync, Done: func(error) {}}) },
		"no callback":    func(b bench) { b.Queue().Submit(device.Request{Device: b.Info().ID, Op: device.Fsync}) },
		"not aligned":    func(b bench) { b.submit(device.Write, 0, make([]byte, 100)) },
		"is empty":       func(b bench) { b.submit(device.Read, 0, nil) },
		"the disk has":   func(b bench) { b.write(256<<20/sector-1, "aa") },
		"overlaps a write in flight at 8192": func(b bench) {
			b.write(0, "aaa")
			b.write(2, "bb")
		},
	} {
		b := newBench(t, 1, disk.Config{})
		misuse(b)
		if err := b.Misuse(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("misuse is %v, want %q", err, want)
		}
	}
}
