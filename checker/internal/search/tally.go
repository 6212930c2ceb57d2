package search

import (
	"slices"

	"github.com/powercut/powercut/checker/internal/model"
	"github.com/powercut/powercut/histories"
)

// Tally counts what the search has verified.
type Tally struct {
	Reads, ReadBytes uint64
	// Survivals counts the reads that returned bytes which an outage had to leave.
	Survivals uint64
	Windows   uint64
}

// promises is a rough account of what an object's outages put to the test. It
// feeds the tally and the explanation, never the verdict.
type promises struct {
	guarded uint64 // the newest change that the last outage had to leave, in every state
	// unverified is the outage to blame, until a read has been explained.
	unverified *model.Outage
	down       bool // the last thing that happened was an outage
}

// count takes in an operation that has been explained.
func (p *promises) count(op *model.Op, tally *Tally) {
	if op.Outage != nil {
		p.goDown(op.Outage)
		return
	}
	if p.down = false; op.Kind == histories.Read {
		p.unverified = nil
		p.countRead(op, tally)
	}
}

func (p *promises) goDown(outage *model.Outage) {
	if !p.down || outage.Kind == histories.Power && p.unverified.Kind != histories.Power {
		p.unverified = outage
	}
	p.down = true
}

func (p *promises) countRead(read *model.Op, tally *Tally) {
	tally.Reads++
	if len(read.Data) == 0 {
		return
	}
	tally.ReadBytes += read.Data[len(read.Data)-1].End - read.Offset
	if slices.ContainsFunc(read.Data, func(e model.Extent) bool { return e.Seq != 0 && e.Seq <= p.guarded }) {
		tally.Survivals++
	}
}
