package volume

import (
	"github.com/powercut/powercut/fakedev/device"
	"github.com/powercut/powercut/fakedev/disk"
	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/internal/drive"
)

// wholeDisk is the name in a call that stands for a block request. No file can have it.
const wholeDisk = "\x00disk"

var diskOps = map[device.Op]faultfs.Op{device.Read: faultfs.OpRead, device.Write: faultfs.OpWrite, device.Fsync: faultfs.OpSync}

var diskKinds = map[device.Op]histories.CallKind{
	device.Read: histories.CallDiskRead, device.Write: histories.CallDiskWrite, device.Fsync: histories.CallDiskSync,
}

// DiskCall returns a block request as a hook sees it, and diskRequest takes it back.
func DiskCall(r disk.Request) faultfs.Call {
	return faultfs.Call{Number: r.Number, Op: diskOps[r.Op], Name: wholeDisk, Offset: r.Offset, Length: r.Length}
}

func diskRequest(c faultfs.Call) disk.Request {
	r := disk.Request{Number: c.Number, Offset: c.Offset, Length: c.Length}
	for op, as := range diskOps {
		if as == c.Op {
			r.Op = op
		}
	}
	return r
}

// DiskFact returns a block request as a history has it.
func DiskFact(r disk.Request) histories.Call {
	return histories.Call{Number: r.Number, Kind: diskKinds[r.Op], Offset: uint64(r.Offset), Length: uint64(r.Length)}
}

// DiskLosses returns what a power cut took from a disk as a history has it.
func DiskLosses(lost []disk.Loss) (losses drive.Losses) {
	for _, l := range lost {
		call, kind := DiskFact(l.Request), histories.LostInFlightWrite
		if l.Cached {
			kind = histories.LostCachedWrite
		}
		losses.Add(l.Index, histories.Loss{Kind: kind, Call: call, Offset: call.Offset, Length: call.Length, Kept: l.Kept})
	}
	return losses
}
