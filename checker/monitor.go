package checker

import "github.com/powercut/powercut/histories"

// Monitor follows a history as it is recorded, so that a recorder can let go of what
// it keeps for a failure. It gives no verdict.
type Monitor struct {
	judge     *judge
	malformed bool
}

// NewMonitor returns the monitor of a history with that header.
func NewMonitor(header histories.Header) *Monitor {
	j := newJudge(Options{}, defaultLimits)
	j.begin(header)
	return &Monitor{judge: j}
}

// Observe takes in the next event, and keeps no reference to it.
func (m *Monitor) Observe(e *histories.Event) {
	m.malformed = m.malformed || m.judge.next(e) != nil
}

// Suspect reports whether the events so far may break a rule. Ask it only when no
// operation is in flight, as after an outage. Its cost does not grow with the history.
func (m *Monitor) Suspect() bool {
	j := m.judge
	if m.malformed || len(j.violations) > 0 || len(j.open.list) > 0 || j.command != nil && j.command.Failed > 0 {
		return true
	}
	for _, o := range j.perObject.objects {
		if o.WouldStop() {
			return true
		}
	}
	return false
}
