package blockstore

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/powercut/powercut/fakedev/device"
	"github.com/powercut/powercut/fakedev/disk"
)

const granules = 8 // in a test's objects

// setup is a store's configuration and its disk's commit mode.
type setup struct {
	Config
	volatile bool
}

func (s setup) String() string {
	return fmt.Sprintf("%s,volatile=%t,checksum=%d", map[Engine]string{Journal: "journal", Heap: "heap"}[s.Engine], s.volatile, s.ChecksumBlock)
}

// setups returns both engines in both commit modes with each kind of checksum,
// the journal engine's first.
func setups() (all []setup) {
	for _, engine := range []Engine{Journal, Heap} {
		for _, volatile := range []bool{false, true} {
			for _, checksum := range []int{0, Granule, 4 * Granule} {
				config := Config{Engine: engine, ChecksumBlock: checksum, ObjectSize: granules * Granule, CompactAfter: 4}
				all = append(all, setup{config.Layout(4, 64*Granule, 4), volatile})
			}
		}
	}
	return all
}

func eachSetup(t *testing.T, test func(*testing.T, setup)) {
	for _, s := range setups() {
		t.Run(s.String(), func(t *testing.T) { test(t, s) })
	}
}

// eachStore runs a test on a fresh store of every setup.
func eachStore(t *testing.T, test func(*rig)) {
	eachSetup(t, func(t *testing.T, s setup) { test(newRig(t, s, 1).open()) })
}

// rig drives a store on a simulated disk.
type rig struct {
	testing.TB
	setup
	rng     *rand.Rand
	disk    *disk.Disk
	store   *Store
	stopped error // what Ready or Failed reported
}

func newRig(t testing.TB, s setup, seed uint64) *rig {
	rng := rand.New(rand.NewPCG(seed, 0))
	r := &rig{TB: t, setup: s, rng: rng, disk: disk.New(disk.Config{Size: s.DeviceSize(), VolatileCache: s.volatile}, rng)}
	t.Cleanup(r.disk.Close)
	return r
}

// step completes one request, and reports false if there was none.
func (r *rig) step() bool {
	more := r.disk.Step()
	if err := r.disk.Misuse(); err != nil {
		r.Fatal(err)
	}
	return more
}

func (r *rig) drain() {
	for r.step() {
	}
}

// startOpen begins a recovery, and returns a flag that is set when it ends.
func (r *rig) startOpen() (ended *bool) {
	r.Helper()
	if r.store != nil {
		r.store.Close()
	}
	ended, r.stopped = new(bool), nil
	store, err := Open(r.disk.Queue(), r.disk.Info(), r.Config, Events{
		Ready:  func(err error) { *ended, r.stopped = true, err },
		Failed: func(err error) { r.stopped = err },
	})
	if err != nil {
		r.Fatal(err)
	}
	r.store = store
	return ended
}

// await runs the disk until the flag is set or the store stops.
func (r *rig) await(flag *bool) {
	r.Helper()
	for !*flag && r.stopped == nil {
		if !r.step() {
			r.Fatalf("the store hangs: %s", r.store.Diagnostics())
		}
	}
}

func (r *rig) tryOpen() error {
	r.Helper()
	r.await(r.startOpen())
	return r.stopped
}

func (r *rig) open() *rig {
	r.Helper()
	if err := r.tryOpen(); err != nil {
		r.Fatalf("open: %v", err)
	}
	return r
}

// cutPower loses the whole cache, and opens the store again.
func (r *rig) cutPower() {
	r.Helper()
	r.disk.PowerLoss(disk.Cut{})
	r.open()
}

// call is an operation that has been submitted.
type call struct {
	Op
	done bool
	err  error
}

func (r *rig) submit(op Op) *call {
	c := &call{Op: op}
	c.Done = func(err error) {
		if c.done {
			r.Errorf("operation %d was answered twice", op.Kind)
		}
		c.done, c.err = true, err
	}
	r.store.Submit(&c.Op)
	return c
}

// do runs an operation to its end. If the store stops, that is its error.
func (r *rig) do(op Op) *call {
	r.Helper()
	c := r.submit(op)
	if r.await(&c.done); !c.done {
		c.err = r.stopped
	}
	return c
}

// expect submits the operations together, and checks each one's answer.
func (r *rig) expect(want error, ops ...Op) {
	r.Helper()
	calls := make([]*call, len(ops))
	for i, op := range ops {
		calls[i] = r.submit(op)
	}
	for i, c := range calls {
		if r.await(&c.done); !c.done || !errors.Is(c.err, want) {
			r.Fatalf("operation %d of kind %d: got %v (store: %v), want %v", i, c.Kind, c.err, r.stopped, want)
		}
	}
}

func (r *rig) must(ops ...Op) {
	r.Helper()
	r.expect(nil, ops...)
}

// view describes an object as "version bitmap granules", with a letter for each
// granule and a dot for zeros; or else gives the read's error class.
func (r *rig) view(object uint64) string {
	r.Helper()
	return describe(r.do(read(object, 0, granules)))
}

func describe(c *call) string {
	if class, ok := errors.AsType[Errno](c.err); ok {
		return string(class)
	}
	var letters []byte
	for rest := c.Data; len(rest) > 0; rest = rest[Granule:] {
		letter := max(rest[0], '.')
		if !bytes.Equal(rest[1:Granule], rest[:Granule-1]) {
			letter = '?'
		}
		letters = append(letters, letter)
	}
	return fmt.Sprintf("%d %s %s", c.Version, c.Bitmap, letters)
}

func (r *rig) expectView(object uint64, want string) {
	r.Helper()
	if got := r.view(object); got != want {
		r.Fatalf("object %d is %q, want %q", object, got, want)
	}
}

func (r *rig) list() string {
	r.Helper()
	c := r.do(Op{Kind: List})
	return fmt.Sprint(c.Versions, c.Unstable)
}

func (r *rig) expectList(want string) {
	r.Helper()
	if got := r.list(); got != want {
		r.Fatalf("the list is %s, want %s", got, want)
	}
}

// raw reads or writes the disk behind the store's back, which must be idle.
func (r *rig) raw(op device.Op, offset int64, buf []byte) {
	r.disk.Queue().Submit(device.Request{Device: r.disk.Info().ID, Op: op, Offset: offset, Buf: buf, Done: func(error) {}})
	r.drain()
}

// edit lets change alter the bytes of an area, once the store has been killed.
func (r *rig) edit(area Area, change func([]byte)) {
	r.drain()
	r.disk.Kill()
	buf := make([]byte, area.Size)
	r.raw(device.Read, area.Offset, buf)
	change(buf)
	r.raw(device.Write, area.Offset, buf)
}

// write fills a granule, from first on, with each letter. Its bitmap is "b<version>".
func write(object, version uint64, first int, letters string) Op {
	op := Op{Kind: Write, Object: object, Version: version, Offset: first * Granule, Bitmap: "b" + strconv.FormatUint(version, 10)}
	for _, letter := range []byte(letters) {
		op.Data = append(op.Data, bytes.Repeat([]byte{letter}, Granule)...)
	}
	return op
}

func writeStable(object, version uint64, first int, letters string) Op {
	op := write(object, version, first, letters)
	op.Kind = WriteStable
	return op
}

// read comes with a dirty buffer, so that a hole must be cleared to pass.
func read(object uint64, first, count int) Op {
	return Op{Kind: Read, Object: object, Offset: first * Granule, Data: bytes.Repeat([]byte{'~'}, count*Granule)}
}

func remove(object uint64) Op { return Op{Kind: Delete, Object: object} }

var syncAll = Op{Kind: Sync}

func stabilize(object, version uint64) Op {
	return Op{Kind: Stabilize, Versions: []ObjectVersion{{object, version}}}
}

func rollback(object, version uint64) Op {
	return Op{Kind: Rollback, Versions: []ObjectVersion{{object, version}}}
}
