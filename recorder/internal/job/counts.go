package job

import (
	"fmt"
	"strings"

	"github.com/powercut/powercut/histories"
)

// Counts says what a run did. Operations count when they are invoked, and reads
// when they are answered.
type Counts struct {
	Events                                                 uint64
	Writes, Refused, Deletes, Syncs, Stabilizes, Rollbacks int
	Crashes, Restarts, Kills, Faults, Reads                int
	DeviceCalls                                            uint64
	// Abort is the reason and the first line of the abort that ended the run, if one did.
	Abort string
}

// tally counts a run's events.
type tally struct {
	Counts
	reads   map[uint64]bool // in flight
	outages []uint64        // their positions

	faulted bool // since the last outage
	ended   bool
}

func (t *tally) add(e *histories.Event) {
	t.Events++
	switch e.Type {
	case histories.Invoke:
		t.invoked(e)
	case histories.Complete:
		read := t.reads[e.ID]
		delete(t.reads, e.ID)
		if read && (e.Status == histories.OK || e.Status == histories.NotFound) {
			t.Reads++
		} else if e.Status == histories.Refused {
			t.Refused++
		}
	case histories.Outage:
		clear(t.reads)
		t.outages, t.Abort = append(t.outages, t.Events), ""
		t.faulted = false
		switch e.Kind {
		case histories.Power:
			t.Crashes++
		case histories.Kill:
			t.Kills++
		default:
			t.Restarts++
		}
	case histories.Fault:
		t.Faults++
		t.faulted = true
	case histories.End:
		t.ended = true
	case histories.Abort:
		headline, _, _ := strings.Cut(e.Detail, "\n")
		t.Abort = fmt.Sprintf("%v: %.300s", e.Reason, histories.Printable(headline))
	}
}

func (t *tally) invoked(e *histories.Event) {
	switch e.Op {
	case histories.Write, histories.Put:
		t.Writes++
	case histories.Delete:
		t.Deletes++
	case histories.Sync:
		t.Syncs++
	case histories.Stabilize:
		t.Stabilizes++
	case histories.Rollback:
		t.Rollbacks++
	case histories.Read:
		if t.reads == nil {
			t.reads = map[uint64]bool{}
		}
		t.reads[e.ID] = true
	}
}

// Operations counts the operations other than reads.
func (c Counts) Operations() int { return c.Writes + c.Deletes + c.Syncs + c.Stabilizes + c.Rollbacks }

// Outages counts the outages of every kind.
func (c Counts) Outages() int { return c.Crashes + c.Restarts + c.Kills }

func (c Counts) String() string {
	text := fmt.Sprintf("%d writes (%d refused), %d deletes, %d syncs, %d stabilizes, %d rollbacks, %d power cuts, %d restarts, ",
		c.Writes, c.Refused, c.Deletes, c.Syncs, c.Stabilizes, c.Rollbacks, c.Crashes, c.Restarts)
	if c.Kills > 0 {
		text += fmt.Sprintf("%d kills, ", c.Kills)
	}
	if c.Faults > 0 {
		text += fmt.Sprintf("%d faults, ", c.Faults)
	}
	text += fmt.Sprintf("%d reads", c.Reads)
	if c.DeviceCalls > 0 { // a process that died could not say
		text += fmt.Sprintf(", %d disk ops", c.DeviceCalls)
	}
	if c.Abort != "" {
		text += "; abort " + c.Abort
	}
	return text
}
