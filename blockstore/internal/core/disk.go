package core

import (
	"fmt"

	"github.com/powercut/powercut/fakedev/device"
)

// Disk is the device, addressed in sectors. It shares fsyncs among those who
// wait for one, and stops for good at the first failed write or fsync: after
// either, nobody knows what the disk holds.
type Disk struct {
	queue   device.Queue
	info    device.Info
	onStop  func(error)
	stopped bool

	dirty   bool     // a write has completed since the last fsync was submitted
	current []func() // those who wait for the fsync in flight, if there is one
	next    []func() // those who need a later one

	borrowed []*Buffer
}

// NewDisk returns a disk that calls onStop when it stops.
func NewDisk(queue device.Queue, info device.Info, onStop func(error)) *Disk {
	// A killed process may have left writes in the cache.
	return &Disk{queue: queue, info: info, onStop: onStop, dirty: info.VolatileCache}
}

// Volatile reports whether a completed write needs an fsync to be durable.
func (d *Disk) Volatile() bool { return d.info.VolatileCache }

// Stopped reports whether the disk has stopped.
func (d *Disk) Stopped() bool { return d.stopped }

// Stop ends all work: no request is submitted and no callback runs from now on.
func (d *Disk) Stop(err error) {
	if !d.stopped {
		d.stopped = true
		d.onStop(err)
	}
}

func (d *Disk) submit(op device.Op, sector int64, buf []byte, done func(error)) {
	if !d.stopped {
		d.queue.Submit(device.Request{Device: d.info.ID, Op: op, Offset: sector * Sector, Buf: buf, Done: done})
	}
}

// Read fills buf, and leaves a failure to the caller.
func (d *Disk) Read(sector int64, buf []byte, done func(error)) {
	d.submit(device.Read, sector, buf, func(err error) {
		if err != nil {
			err = fmt.Errorf("reading sector %d: %w", sector, err)
		}
		if !d.stopped {
			done(err)
		}
	})
}

// Load is a Read that stops the disk if it fails.
func (d *Disk) Load(sector int64, buf []byte, done func()) {
	d.Read(sector, buf, d.OrStop(done))
}

// OrStop returns a callback that stops the disk on an error, and else runs done.
func (d *Disk) OrStop(done func()) func(error) {
	return func(err error) {
		if err != nil {
			d.Stop(err)
			return
		}
		done()
	}
}

// Write writes buf, which must not change until done runs.
func (d *Disk) Write(sector int64, buf []byte, done func()) {
	d.submit(device.Write, sector, buf, func(err error) {
		if err != nil {
			d.Stop(fmt.Errorf("writing sector %d: %w", sector, err))
		}
		if !d.stopped {
			d.dirty = d.info.VolatileCache
			done()
		}
	})
}

// WriteSector writes one sector: what fill appends to an empty slice, then zeros.
func (d *Disk) WriteSector(sector int64, fill func([]byte) []byte, done func()) {
	buf := d.Borrow(1)
	clear(buf.Bytes[len(fill(buf.Bytes[:0])):])
	d.Write(sector, buf.Bytes, func() {
		buf.Free()
		done()
	})
}

// Fsync runs done once every write that has completed by now is durable.
func (d *Disk) Fsync(done func()) {
	switch {
	case d.dirty: // an fsync in flight does not cover the last write
		d.next = append(d.next, done)
		if d.current == nil {
			d.startFsync()
		}
	case d.current != nil:
		d.current = append(d.current, done)
	default:
		done()
	}
}

func (d *Disk) startFsync() {
	d.current, d.next, d.dirty = d.next, nil, false
	d.submit(device.Fsync, 0, nil, func(err error) {
		if err != nil {
			d.Stop(fmt.Errorf("fsync: %w", err))
		}
		covered := d.current
		d.current = nil
		if d.next != nil {
			d.startFsync()
		}
		for _, done := range covered {
			if !d.stopped {
				done()
			}
		}
	})
}
