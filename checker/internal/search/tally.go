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
	newest  [histories.Acked + 1]uint64 // by mark: the newest change known to have reached it
	guarded uint64                      // the newest change that the last outage had to leave
	// unverified is the outage to blame, until a read has been explained.
	unverified *model.Outage
	down       bool // the last thing that happened was an outage
}

// count takes in an operation that has been explained.
func (p *promises) count(op *model.Op, env *Env) {
	switch {
	case op.Outage != nil:
		p.guarded = p.newest[env.Rules.FloorMark(op.Outage.Kind)]
		if !p.down || op.Outage.Kind == histories.Power && p.unverified.Kind != histories.Power {
			p.unverified = op.Outage
		}
	case op.Outcome != model.Done:
	case op.Kind == histories.Read:
		p.unverified = nil
		p.countRead(op, &env.Tally)
	case op.Kind == histories.Stabilize:
		p.reach(histories.Durable, op.Seq)
	case op.Kind == histories.Rollback:
	case op.SyncedAt() == model.Never:
		p.reach(histories.Acked, op.Seq)
	case env.Rules.Header().Writes == histories.Instant:
		p.reach(histories.Durable, op.Seq)
	default:
		p.reach(histories.Synced, op.Seq)
	}
	p.down = op.Outage != nil
}

// reach notes that the change seq has reached a mark, and so every weaker one.
func (p *promises) reach(mark histories.Mark, seq uint64) {
	for ; mark <= histories.Acked; mark++ {
		p.newest[mark] = max(p.newest[mark], seq)
	}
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
