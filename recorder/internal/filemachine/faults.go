package filemachine

import (
	"syscall"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/internal/protocol"
	"github.com/powercut/powercut/recorder/internal/volume"
	"github.com/powercut/powercut/recorder/internal/workload"
)

// faultFor decides whether a call meets an error that is armed.
func (m *Machine) faultFor(call faultfs.Call) faultfs.Fault {
	var kind workload.Faults
	fault := faultfs.Fault{Err: syscall.EIO}
	switch {
	case call.Mapped: // only a sync can fail to write a mapping
	case call.Unallocated.Length > 0 && m.armed&workload.DiskFull != 0:
		kind, fault = workload.DiskFull, m.diskFull(call)
	case call.Op == faultfs.OpWrite:
		kind = workload.FailWrite
	case call.Op == faultfs.OpRead && m.spared > 0:
		m.spared--
	case call.Op == faultfs.OpRead:
		kind = workload.FailRead
	case call.Op.Syncs():
		kind = workload.FailSync
	}
	if m.armed&kind == 0 {
		return faultfs.Fault{}
	}
	m.arm(m.armed &^ kind)
	return fault
}

// diskFull stops a call at one of the new blocks that it needs.
func (m *Machine) diskFull(call faultfs.Call) faultfs.Fault {
	at := call.Unallocated.Offset + m.dice.Int64N(call.Unallocated.Length)
	return faultfs.Fault{Err: syscall.ENOSPC, Keep: int(max(0, at/faultfs.BlockSize*faultfs.BlockSize-call.Offset))}
}

func (m *Machine) arm(faults workload.Faults) {
	m.armed = faults
	if m.current != nil {
		m.current.holdReads.Store(faults&workload.FailRead != 0)
	}
}

// Inject fails the next call of a kind, or one of the next few reads: reads are held
// only while one is to fail, so no step could come between two of a recovery.
func (m *Machine) Inject(fault workload.Faults) {
	if fault&^m.armed&workload.FailRead != 0 {
		m.spared = m.dice.IntN(1 << m.dice.IntN(6))
	}
	m.arm(m.armed | m.diskFault(fault))
}

// Heal calls off the errors that were not delivered.
func (m *Machine) Heal() { m.arm(0) }

// failure returns the fact that a call has met an injected error.
func failure(call faultfs.Call, fault faultfs.Fault) histories.FailedCall {
	status, _ := protocol.Outcome(false, fault.Err)
	return histories.FailedCall{Call: volume.Fact(call), Error: string(status), Stored: uint64(fault.Keep)}
}

func describe(call faultfs.Call, fault faultfs.Fault) string {
	if fault.Err != nil {
		return failure(call, fault).String()
	}
	return volume.Fact(call).String()
}
