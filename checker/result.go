package checker

import (
	"fmt"

	"github.com/powercut/powercut/checker/explain"
	"github.com/powercut/powercut/histories"
)

// Verdict is the judgement on one history. The zero Verdict is no judgement,
// and never a pass.
type Verdict uint8

// The verdicts.
const (
	OK           Verdict = iota + 1 // every answer has an explanation
	Inconclusive                    // no rule is broken, but the history proves nothing
	Unreadable                      // the file is damaged or malformed
	Violated                        // the store broke a promise
)

var verdictNames = [...]string{"none", "ok", "inconclusive", "unreadable", "violation"}

// String returns "ok", "inconclusive", "unreadable" or "violation".
func (v Verdict) String() string {
	if int(v) >= len(verdictNames) {
		v = 0
	}
	return verdictNames[v]
}

// MarshalText returns the verdict's name.
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText accepts the name of one of the four verdicts.
func (v *Verdict) UnmarshalText(text []byte) error {
	for known := OK; known <= Violated; known++ {
		if known.String() == string(text) {
			*v = known
			return nil
		}
	}
	return fmt.Errorf("unknown verdict %q", text)
}

// Result is all that the checker has to say about one history.
type Result struct {
	Verdict Verdict
	// Reason says why the verdict is [Unreadable] or [Inconclusive].
	Reason string
	// Header is the file's own, without the floors of [Options].
	Header histories.Header
	// Violations is not empty exactly when the verdict is [Violated]. It is in
	// the order of the history, and holds at most [MaxViolations], with at most
	// one wrong answer an object: what follows a wrong answer cannot be judged.
	// A command's history has all its findings instead, by run and point.
	Violations []Violation
	Stats      Stats
}

// MaxViolations is the most violations that a [Result] lists.
const MaxViolations = 10

// Position counts a history's events from 1.
type Position = explain.Position

// Violation is one broken promise, with its explanation.
type Violation = explain.Violation

// Stats counts what a history did and what was verified.
type Stats struct {
	Events      uint64 `json:"events"`
	Writes      uint64 `json:"writes"`  // acknowledged writes and puts
	Refused     uint64 `json:"refused"` // changes answered with EAGAIN
	Deletes     uint64 `json:"deletes"` // acknowledged, like the next three
	Syncs       uint64 `json:"syncs"`
	Stabilizes  uint64 `json:"stabilizes"`
	Rollbacks   uint64 `json:"rollbacks"`
	FailedSyncs uint64 `json:"failed_syncs"` // with no injected error to account for it
	PowerCuts   uint64 `json:"power_cuts"`
	Kills       uint64 `json:"kills"`
	Restarts    uint64 `json:"restarts"`
	Faults      uint64 `json:"faults"`
	Reads       uint64 `json:"reads"`      // answers that the model explained
	ReadBytes   uint64 `json:"read_bytes"` // the bytes in them
	// Survivals counts the reads that gave back, after an outage, a change which
	// that outage was not allowed to take. A sweep with outages and no
	// survivals has proved nothing about durability.
	Survivals uint64 `json:"survivals"`
	// PowerSurvivals counts those for which the outage was a power cut.
	PowerSurvivals uint64 `json:"power_survivals"`
	// Windows counts the stretches of overlapping operations that were searched.
	Windows uint64 `json:"windows"`
	CommandStats
}

// newStats returns the part of the statistics that takes no judging.
func newStats(c *histories.Counts) Stats {
	s := Stats{
		Events: c.Events, Faults: c.Faults, Refused: c.Of(histories.Change).Refused,
		PowerCuts: c.Outages[histories.Power], Kills: c.Outages[histories.Kill], Restarts: c.Outages[histories.Restart],
	}
	for op, total := range map[histories.Op]*uint64{
		histories.Write: &s.Writes, histories.Put: &s.Writes, histories.Delete: &s.Deletes,
		histories.Sync: &s.Syncs, histories.Stabilize: &s.Stabilizes, histories.Rollback: &s.Rollbacks,
		histories.Read: new(uint64), // the model counts those that it explains
	} {
		*total += c.Ops[op].OK
	}
	return s
}

// Outages returns the number of outages of every kind.
func (s Stats) Outages() uint64 { return s.PowerCuts + s.Kills + s.Restarts }

// Add adds other's counts to s.
func (s *Stats) Add(other Stats) {
	s.Events += other.Events
	s.Writes += other.Writes
	s.Refused += other.Refused
	s.Deletes += other.Deletes
	s.Syncs += other.Syncs
	s.Stabilizes += other.Stabilizes
	s.Rollbacks += other.Rollbacks
	s.PowerCuts += other.PowerCuts
	s.Kills += other.Kills
	s.Restarts += other.Restarts
	s.Faults += other.Faults
	s.Reads += other.Reads
	s.ReadBytes += other.ReadBytes
	s.Survivals += other.Survivals
	s.PowerSurvivals += other.PowerSurvivals
	s.FailedSyncs += other.FailedSyncs
	s.Windows += other.Windows
	s.add(other.CommandStats)
}
