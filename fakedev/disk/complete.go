package disk

import (
	"container/heap"
	"slices"

	"github.com/powercut/powercut/fakedev/device"
)

// Complete is [Disk.Step] for a caller that keeps its own schedule: it completes the
// request of that number, which must be in flight, or fails it.
//
// An fsync that fails here leaves the cache as it is.
func (d *Disk) Complete(number uint64, fail bool) {
	i := slices.IndexFunc(d.inFlight, func(r *request) bool { return r.number == number })
	req := d.inFlight[i]
	if fail && req.Op == device.Fsync {
		heap.Remove(&d.inFlight, i)
		req.Done(device.ErrIO)
		return
	}
	d.failNext[req.Op] = fail
	req.due = d.inFlight[0].due - 1
	heap.Fix(&d.inFlight, i)
	d.Step()
}

// Writing reports whether a write in flight covers any of those bytes.
func (d *Disk) Writing(offset, length int64) bool {
	return slices.ContainsFunc(d.inFlight, func(r *request) bool {
		return r.Op == device.Write && r.Offset < offset+length && offset < r.Offset+int64(len(r.Buf))
	})
}
