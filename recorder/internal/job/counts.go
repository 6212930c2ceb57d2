package job

import (
	"fmt"
	"strings"

	"github.com/powercut/powercut/histories"
)

// Counts says what a run did.
type Counts struct {
	histories.Counts
	DeviceCalls uint64
	// Abort is the reason and the first line of the abort that ended the run, if one did.
	Abort string
	// Explored says what was tried of a command, which has none of the other counts.
	Explored string
}

// tally follows a run's events.
type tally struct {
	counter histories.Counter
	excuses histories.Excuses
	outages []uint64 // their positions
	abort   string
	ended   bool
}

func (t *tally) add(e *histories.Event) {
	t.counter.Observe(e)
	t.excuses.Observe(e)
	switch t.ended = e.Type == histories.End; e.Type {
	case histories.Outage:
		t.outages, t.abort = append(t.outages, t.counter.Events), ""
	case histories.Abort:
		headline, _, _ := strings.Cut(e.Detail, "\n")
		t.abort = fmt.Sprintf("%v: %.300s", e.Reason, histories.Printable(headline))
	case histories.Invoke, histories.Complete, histories.Fault, histories.End, histories.Unmodelled,
		histories.Began, histories.Called, histories.Printed, histories.Exited, histories.Held, histories.State, histories.Coverage:
	}
}

func (t *tally) counts() Counts { return Counts{Counts: t.counter.Counts, Abort: t.abort} }

// Operations counts the operations other than reads.
func (c Counts) Operations() uint64 {
	return c.Of(histories.Change, histories.Barrier, histories.Settlement).Invoked
}

// AllOutages counts the outages of every kind.
func (c Counts) AllOutages() uint64 {
	return c.Outages[histories.Power] + c.Outages[histories.Kill] + c.Outages[histories.Restart]
}

// String counts operations when they are invoked, and reads when they are answered.
func (c Counts) String() string {
	if c.Explored != "" {
		return c.Explored
	}
	invoked := func(op histories.Op) uint64 { return c.Ops[op].Invoked }
	text := fmt.Sprintf("%d writes (%d refused), %d deletes, %d syncs, %d stabilizes, %d rollbacks, %d power cuts, %d restarts, ",
		invoked(histories.Write)+invoked(histories.Put), c.Of(histories.Change).Refused, invoked(histories.Delete), invoked(histories.Sync),
		invoked(histories.Stabilize), invoked(histories.Rollback), c.Outages[histories.Power], c.Outages[histories.Restart])
	if kills := c.Outages[histories.Kill]; kills > 0 {
		text += fmt.Sprintf("%d kills, ", kills)
	}
	if c.Faults > 0 {
		text += fmt.Sprintf("%d faults, ", c.Faults)
	}
	reads := c.Of(histories.Query)
	text += fmt.Sprintf("%d reads", reads.OK+reads.NotFound)
	if c.DeviceCalls > 0 { // a process that died could not say
		text += fmt.Sprintf(", %d disk ops", c.DeviceCalls)
	}
	if c.Abort != "" {
		text += "; abort " + c.Abort
	}
	return text
}
