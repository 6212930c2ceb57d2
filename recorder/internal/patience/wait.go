// Package patience decides when a store that makes no progress has had long enough.
//
// A time-out may be the machine's fault: with many seeds on few cores, a sound store
// can take longer than any limit. So a seed that reaches its limit asks a referee, and
// goes on waiting until it has had the machine to itself. It is not run again, because
// a deadlock that depends on scheduling might not come back.
package patience

import "time"

// slices is how many parts a limit is counted in. One stretch of waiting counts for
// one part at most, so a store is not charged for a time in which record was suspended.
const slices = 20

// Referee confirms a seed's time-outs.
type Referee interface {
	// Overdue is called once a slice, from when the limit is reached. It reports whether
	// the store is to blame.
	Overdue() bool
	// Resumed says that the overdue store has made progress after all.
	Resumed()
}

// Wait counts the time for which a store has made no progress. A copy of an unused
// Wait is a new one.
type Wait struct {
	Limit   time.Duration // 0 is for ever
	Referee Referee       // nil for a seed that runs alone

	waited, asked time.Duration // so far, and when the referee was last asked
}

// Slice is the longest that a caller should wait between two calls of Charge.
func (w *Wait) Slice() time.Duration {
	if w.Limit == 0 {
		return time.Second
	}
	return max(w.Limit/slices, time.Millisecond)
}

// Waited returns the time that has been charged.
func (w *Wait) Waited() time.Duration { return w.waited }

// Charge counts a stretch of waiting, and reports whether the store has timed out.
func (w *Wait) Charge(elapsed time.Duration) (timedOut bool) {
	w.waited += min(elapsed, w.Slice())
	switch {
	case w.Limit == 0 || w.waited < max(w.Limit, w.asked+w.Slice()):
		return false
	case w.Referee == nil:
		return true
	}
	w.asked = w.waited
	return w.Referee.Overdue()
}

// Reset says that the store has made progress.
func (w *Wait) Reset() {
	if w.asked > 0 {
		w.Referee.Resumed()
	}
	w.waited, w.asked = 0, 0
}
