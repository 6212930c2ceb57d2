// Package device is all that a store sees of a block device: a queue of
// asynchronous requests, in the manner of io_uring. It has none of the
// simulator's controls, so a store learns nothing that a real disk would not
// tell it.
package device

import "errors"

// SectorSize is the unit of every request. A write of one sector lands whole
// or not at all; a longer one may be torn between sectors.
const SectorSize = 4096

// ErrIO is the error of a request that the device failed. A failed write may
// have landed in part. A failed fsync has made nothing durable, and may have lost any
// write that was not: reads no longer see it, and no later fsync brings it back.
var ErrIO = errors.New("input/output error")

// ID names an open device, as a file descriptor does.
type ID int

// Op is what a [Request] asks for.
type Op uint8

// The operations. Fsync makes durable the writes that completed before it was
// submitted, and no others.
const (
	Read Op = iota + 1
	Write
	Fsync
)

// Request is one read, write or fsync. Requests complete in any order.
type Request struct {
	Device ID
	Op     Op
	// Offset and len(Buf) are multiples of [SectorSize], and both 0 for an fsync.
	Offset int64
	// Buf belongs to the device until Done runs. The device may move the bytes
	// at any moment in between.
	Buf []byte
	// Done runs from the event loop, never inside Submit and never after an outage.
	Done func(error)
}

// Queue takes requests. It is not safe for concurrent use: a store and all its
// callbacks run on the event loop's goroutine.
type Queue interface {
	// Submit starts a request. An unknown device, a malformed request, and a
	// write that overlaps another write in flight each end the run as misuse.
	Submit(Request)
}

// Info describes a device. One that was never written reads as zeros.
type Info struct {
	ID   ID
	Size int64 // in bytes
	// VolatileCache says that a completed write is durable only after an fsync.
	VolatileCache bool
}
