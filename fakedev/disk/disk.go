// Package disk simulates a block device and its event loop, in memory and in
// virtual time. One PRNG decides every latency and every loss, so a seed fixes
// the whole schedule.
//
// It models requests that complete out of order, a volatile write cache, power
// cuts that drop or tear writes between sectors, a process that dies while the
// cache lives on, failed requests, a failed fsync that loses cached writes, and a
// disk that lies about fsync. It does not model bit rot, misdirected writes or a
// torn sector.
package disk

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/powercut/powercut/fakedev/device"
)

// A request's latency is drawn uniformly from its range, in microseconds.
const (
	minTransferMicros, maxTransferMicros = 10, 200
	minFsyncMicros, maxFsyncMicros       = 100, 2000
)

// MaxInFlight is the queue's depth. A request beyond it is rejected.
const MaxInFlight = 1 << 16

// id is the one device on the queue. It is not 0, so that a request whose
// device was left out is caught.
const id device.ID = 3

// Config describes a disk.
type Config struct {
	Size          int64 // in bytes, a multiple of [device.SectorSize]
	VolatileCache bool
	Lying         bool // fsync succeeds and does nothing
	// OnFault, if set, hears of an injected error before the store does.
	OnFault func(Fault)
	// Trace, if set, gets a line for each request and each decision at an outage.
	Trace func(line string)
}

// Disk is a simulated device. It is not safe for concurrent use.
type Disk struct {
	cfg      Config
	rng      *rand.Rand
	now      time.Duration
	content  *content
	cache    cache
	inFlight schedule
	spare    []*request // completed requests, for reuse
	requests uint64     // submitted so far
	boot     int        // outages so far; a queue from an earlier boot is dead
	failNext [device.Fsync + 1]bool
	misuse   error
}

// New returns a disk of zeros, which takes memory only as it is written.
func New(cfg Config, rng *rand.Rand) *Disk {
	c := newContent(cfg.Size)
	return &Disk{cfg: cfg, rng: rng, content: c, cache: cache{content: c}}
}

// Close hands the disk's memory to the next disk. The disk must not be used again.
func (d *Disk) Close() {
	d.boot++
	d.content.release()
}

// Info is what a store may know of the disk.
func (d *Disk) Info() device.Info {
	return device.Info{ID: id, Size: d.cfg.Size, VolatileCache: d.cfg.VolatileCache}
}

// Queue returns a store's way to the disk. It goes dead at the next outage.
func (d *Disk) Queue() device.Queue { return queue{d, d.boot} }

// Now is the virtual time.
func (d *Disk) Now() time.Duration { return d.now }

// Idle reports whether no request is in flight.
func (d *Disk) Idle() bool { return len(d.inFlight) == 0 }

// Requests counts the requests submitted so far.
func (d *Disk) Requests() uint64 { return d.requests }

// Misuse returns the first request that broke the device's rules, or nil. The
// disk takes no request after it.
func (d *Disk) Misuse() error { return d.misuse }

// FailNext makes the next request of that kind to complete fail with [device.ErrIO].
func (d *Disk) FailNext(op device.Op) { d.failNext[op] = true }

// Heal calls off the errors that [Disk.FailNext] has not yet delivered.
func (d *Disk) Heal() { clear(d.failNext[:]) }

type queue struct {
	disk *Disk
	boot int
}

func (q queue) Submit(r device.Request) {
	d := q.disk
	if q.boot != d.boot || d.misuse != nil {
		return
	}
	if d.misuse = d.admit(r); d.misuse == nil {
		d.start(r)
	}
}

// admit applies the guards, and claims a write's sectors.
func (d *Disk) admit(r device.Request) error {
	length := int64(len(r.Buf))
	var fault string
	switch {
	case r.Device != id:
		return fmt.Errorf("%s names unknown device %d", identify(0, r), r.Device)
	case r.Op < device.Read || r.Op > device.Fsync:
		fault = "its operation is unknown"
	case r.Done == nil:
		fault = "it has no callback"
	case len(d.inFlight) == MaxInFlight:
		fault = fmt.Sprintf("%d requests are in flight already", MaxInFlight)
	case r.Op == device.Fsync && (r.Offset != 0 || length != 0):
		fault = "an fsync takes no range"
	case r.Op != device.Fsync && length == 0:
		fault = "it is empty"
	case r.Offset%device.SectorSize != 0 || length%device.SectorSize != 0:
		fault = "it is not aligned to sectors"
	case r.Offset < 0 || r.Offset > d.cfg.Size-length:
		fault = fmt.Sprintf("the disk has %d bytes", d.cfg.Size)
	case r.Op == device.Write:
		if sector, ok := d.content.claim(sectorsOf(r)); !ok {
			return fmt.Errorf("%s overlaps a write in flight at %d: the device may apply them in either order",
				identify(0, r), sector*device.SectorSize)
		}
	}
	if fault != "" {
		return fmt.Errorf("%s is rejected: %s", identify(0, r), fault)
	}
	return nil
}

func (d *Disk) start(r device.Request) {
	lo, hi := minTransferMicros, maxTransferMicros
	if r.Op == device.Fsync {
		lo, hi = minFsyncMicros, maxFsyncMicros
	}
	latency := time.Duration(lo+d.rng.IntN(hi-lo+1)) * time.Microsecond
	if len(d.spare) == 0 {
		d.spare = append(d.spare, new(request))
	}
	req := d.spare[len(d.spare)-1]
	d.spare = d.spare[:len(d.spare)-1]
	d.requests++
	*req = request{Request: r, number: d.requests, due: d.now + latency, covers: d.cache.completed}
	heap.Push(&d.inFlight, req)
	if d.cfg.Trace != nil {
		d.cfg.Trace(fmt.Sprintf("disk #%d %s, latency %v", req.number, req.identity(), latency))
	}
}

// Step moves the clock to the earliest request in flight and completes it. It
// reports false when there is none.
//
// Bytes move at the completion, the latest moment that the contract allows, so
// that a buffer or a block which is reused too early shows.
func (d *Disk) Step() bool {
	if d.Idle() || d.misuse != nil {
		return false
	}
	req := heap.Pop(&d.inFlight).(*request)
	d.now = req.due
	var err error
	switch {
	case d.failNext[req.Op]:
		err = d.fail(req)
	case req.Op == device.Read:
		d.content.read(sectorsOf(req.Request).first, req.Buf)
	case req.Op == device.Write:
		d.land(req, len(req.Buf))
	case !d.cfg.Lying:
		d.cache.destage(req.covers)
	}
	if d.cfg.Trace != nil {
		d.cfg.Trace(fmt.Sprintf("disk #%d completes", req.number))
	}
	done := req.Done
	d.spare = append(d.spare, req)
	done(err)
	return true
}

// land ends a write, of which the first length bytes reach the device.
func (d *Disk) land(req *request, length int) {
	at := sectorsOf(req.Request)
	d.content.unclaim(at)
	switch {
	case length == 0:
	case d.cfg.VolatileCache:
		d.cache.add(req.identity(), req.Buf[:length])
	default:
		d.content.write(at.first, req.Buf[:length])
	}
}

func (d *Disk) fail(req *request) error {
	d.failNext[req.Op] = false
	fault := Fault{Request: req.identity()}
	switch req.Op {
	case device.Write:
		d.land(req, d.rng.IntN(sectorsOf(req.Request).count+1)*device.SectorSize)
	case device.Fsync:
		fault.Dropped = d.dropCached()
	case device.Read:
	}
	if d.cfg.OnFault != nil {
		d.cfg.OnFault(fault)
	}
	return device.ErrIO
}

// dropCached loses none of the cached writes, about half, or all. A drive gives up on a
// sector that it cannot write, and a reset empties its cache. No page cache stands in
// front of this disk, so reads see the older sectors at once.
func (d *Disk) dropCached() []Request {
	halves := d.rng.IntN(3)
	dropped := d.cache.discard(func() bool { return d.rng.IntN(2) < halves })
	if d.cfg.Trace != nil {
		for _, w := range dropped {
			d.cfg.Trace(fmt.Sprintf("failed fsync: disk #%d, the cached %s is dropped", w.Number, w))
		}
	}
	return dropped
}
