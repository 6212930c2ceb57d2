package filemachine

import (
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/internal/drive"
	"github.com/powercut/powercut/recorder/internal/volume"
	"github.com/powercut/powercut/recorder/internal/workload"
)

// This file has what differs on a kernel filesystem, where the held calls are the disk's
// requests. On any other volume its methods do nothing.

// stepsPerWriteBack is how far apart an incarnation's forced write-backs are, on average.
// With 0 it has none, so that much stays unsynced.
var stepsPerWriteBack = []int{0, 12, 50, 200}

// How long a write-back before a power cut may be silent. While a request is held, it may
// well be waiting for that.
const blockedSilence, freeSilence = 5 * time.Millisecond, time.Second

func (m *Machine) kernel() (*volume.Kernel, bool) {
	k, ok := m.volume.(*volume.Kernel)
	return k, ok
}

// drawPace decides how the new incarnation has write-back forced on it. Half get no
// commit, so that their data can land long before their earlier changes of names and lengths.
func (m *Machine) drawPace() {
	if _, ok := m.kernel(); ok {
		m.current.pace, m.current.commits = stepsPerWriteBack[m.dice.IntN(len(stepsPerWriteBack))], m.dice.IntN(2) == 0
	}
}

// maybeWriteBack now and then begins a write-back, whose requests are held like any other.
func (m *Machine) maybeWriteBack() {
	if l := m.current; l.pace > 0 && m.dice.IntN(l.pace) == 0 && l.writeBacks == 0 {
		m.writeBack()
	}
}

// writeBack begins one, and reports whether it could. It would collect an error that is
// meant for the store. So none begins after an error, and no error is injected during one.
func (m *Machine) writeBack() bool {
	k, ok := m.kernel()
	l := m.current
	if !ok || l.faulted {
		return false
	}
	work := k.WriteBack(m.dice.Uint64(), l.commits, func(line string) { l.tell(func() { m.remark(line) }) })
	l.writeBacks++
	l.running.Go(func() {
		work()
		l.tell(func() { l.writeBacks-- })
	})
	return true
}

func (m *Machine) remark(line string) {
	if m.cfg.Evidence.remark(line); m.cfg.Trace != nil {
		m.cfg.Trace("fs " + line)
	}
}

// prepareCut lets most power cuts land in or just after a write-back. Few would by chance,
// and the next flush would hide what it had reordered.
func (m *Machine) prepareCut() {
	draw := m.dice.IntN(6)
	if draw < 2 {
		m.reachNextChange()
	}
	if draw < 5 {
		m.lastWriteBack()
	}
}

// reachNextChange lets a busy store go on to the first request after a flush that it has
// answered. Its next operation has then changed the page cache, and synced nothing.
func (m *Machine) reachNextChange() {
	if m.owed < 2 {
		return
	}
	const mostRequests, longestSilence = 32, 100 * time.Millisecond
	const answerLag = time.Millisecond // the pipe is slower than the next request
	owedAtFlush := 0                   // if that was the last request to go
	for left := mostRequests; left > 0 && m.owed > 0 && !m.current.faulted && m.ctx.Err() == nil; {
		switch {
		case len(m.held) == 0:
			if !m.Sleep(longestSilence) {
				return
			}
		case m.owed < owedAtFlush:
			return
		case owedAtFlush > 0 && m.Sleep(answerLag):
		case m.owed == 1: // no operation is left to come next
			return
		default:
			i := m.dice.IntN(len(m.held))
			if owedAtFlush = 0; m.held[i].Op == faultfs.OpSync {
				owedAtFlush = m.owed
			}
			m.release(i)
			left--
		}
	}
}

// lastWriteBack takes one some way, past the requests that are held.
func (m *Machine) lastWriteBack() {
	flushing := slices.ContainsFunc(m.held, func(call heldCall) bool { return call.Op == faultfs.OpSync })
	if flushing || !m.writeBack() { // nothing passes a flush
		return
	}
	overtaken, silence := len(m.held), freeSilence
	if overtaken > 0 {
		silence = blockedSilence
	}
	for left := 1 + m.dice.IntN(4<<(2*m.dice.IntN(4))); left > 0 && m.current.writeBacks > 0 && m.ctx.Err() == nil; {
		if len(m.held) > overtaken {
			m.release(overtaken + m.dice.IntN(len(m.held)-overtaken))
			left--
		} else if !m.Sleep(silence) {
			return
		}
	}
}

// diskFault returns the disk's error for one of a store's. An fsync fails if the flush
// does, and also if one of the writes before it does.
func (m *Machine) diskFault(fault workload.Faults) workload.Faults {
	if _, ok := m.kernel(); ok && fault == workload.FailSync && m.dice.IntN(2) == 0 {
		return workload.FailWrite
	}
	return fault
}

// kernelOutage cuts before it kills, since the held requests go through after that.
//
// A kill or a restart keeps the mount, unless the filesystem has met an error. It may then be
// read-only or shut down, so it is mounted afresh, on all that the disk has cached.
func (m *Machine) kernelOutage(k *volume.Kernel, kind histories.OutageKind, cut workload.Cut) (lost drive.Losses) {
	next, seed := m.volume, m.dice.Uint64()
	if kind == histories.Power {
		m.prepareCut()
		next, lost = k.Cut(cut, seed)
	} else if m.current.faulted {
		next, lost = k.Cut(workload.Cut{Survival: 100}, seed)
		lost.Remounted = true
	}
	m.end(kind)
	m.volume = next
	return lost
}

// ranOutOfSpace ends the run as a failure of the machine if the store complains of a full
// disk, which is never injected here. It reports whether it did.
func (m *Machine) ranOutOfSpace(status histories.Status, detail string) bool {
	k, ok := m.kernel()
	if ok = ok && (status == "ENOSPC" || strings.Contains(strings.ToLower(detail), syscall.ENOSPC.Error())); ok {
		m.observer.Broke(k.TooSmall(strings.TrimSpace(string(status) + " " + detail)))
	}
	return ok
}
