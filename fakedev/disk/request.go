package disk

import (
	"fmt"

	"github.com/powercut/powercut/fakedev/device"
)

// Request identifies a request that the disk took.
type Request struct {
	Number         uint64 // in order of submission, from 1
	Op             device.Op
	Offset, Length int64 // in bytes
}

func identify(number uint64, r device.Request) Request {
	return Request{number, r.Op, r.Offset, int64(len(r.Buf))}
}

func (r *request) identity() Request { return identify(r.number, r.Request) }

func (r Request) String() string {
	switch r.Op {
	case device.Read:
		return fmt.Sprintf("read of %d bytes at %d", r.Length, r.Offset)
	case device.Write:
		return fmt.Sprintf("write of %d bytes at %d", r.Length, r.Offset)
	case device.Fsync:
		return "fsync"
	}
	return fmt.Sprintf("operation %d", r.Op)
}

// Fault is a request that failed because of [Disk.FailNext].
type Fault struct {
	Request
	Dropped []Request // the cached writes that a failed fsync lost, in order of completion
}

func (f Fault) String() string { return "EIO on " + f.Request.String() }
