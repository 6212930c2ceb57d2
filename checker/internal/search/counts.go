package search

import (
	"github.com/powercut/powercut/checker/internal/model"
	"github.com/powercut/powercut/histories"
)

// Counts is what the search has verified.
type Counts struct {
	Reads, ReadBytes uint64
	// Survivals counts the reads that returned bytes which an outage had to leave.
	Survivals uint64
	// PowerSurvivals counts those that returned bytes which a power cut had to leave.
	PowerSurvivals uint64
	Windows        uint64
}

// promises is a rough account of what an object's outages put to the test. It
// feeds the counts and the explanation, never the verdict.
type promises struct {
	guarded          uint64 // the newest change that the last outage had to leave, in every state
	guardedFromPower uint64 // the same, of the last power cut
	// unverified is the outage to blame, until a read has been explained.
	unverified *model.Outage
	down       bool // the last thing that happened was an outage
}

// count takes in an operation that has been explained.
func (p *promises) count(op *model.Op, counts *Counts) {
	if op.Outage != nil {
		p.goDown(op.Outage)
		return
	}
	if p.down = false; op.Kind == histories.Read {
		p.unverified = nil
		p.countRead(op, counts)
	}
}

// goDown takes in an outage, once guarded is up to date.
func (p *promises) goDown(outage *model.Outage) {
	if outage.Kind == histories.Power {
		p.guardedFromPower = p.guarded
	}
	if !p.down || outage.Depth > p.unverified.Depth {
		p.unverified = outage
	}
	p.down = true
}

func (p *promises) countRead(read *model.Op, counts *Counts) {
	counts.Reads++
	if len(read.Data) == 0 {
		return
	}
	counts.ReadBytes += read.Data[len(read.Data)-1].End - read.Offset
	oldest := uint64(model.Never)
	for _, e := range read.Data {
		if e.Seq != 0 {
			oldest = min(oldest, e.Seq)
		}
	}
	if oldest <= max(p.guarded, p.guardedFromPower) {
		counts.Survivals++
	}
	if oldest <= p.guardedFromPower {
		counts.PowerSurvivals++
	}
}
