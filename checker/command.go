package checker

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/powercut/powercut/checker/internal/command"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/histories/tooling/words"
)

// CommandStats is the part of [Stats] that only the history of a command has.
type CommandStats struct {
	Runs         uint64 `json:"runs,omitzero"`
	Calls        uint64 `json:"calls,omitzero"`
	States       uint64 `json:"states,omitzero"` // that were judged, without the controls
	FailedStates uint64 `json:"failed_states,omitzero"`
	Strays       uint64 `json:"strays,omitzero"` // verifications that left processes behind
	// Incomplete counts the histories that lack a point, or a state in which all or nothing
	// is lost, one change is lost or lands alone, or a write is torn.
	Incomplete uint64 `json:"-"`
	// These are upper bounds: see [histories.LeftOut].
	LeftOutPoints  uint64 `json:"left_out_points,omitzero"`
	LeftOutStates  uint64 `json:"left_out_states,omitzero"`
	LeftOutSubsets uint64 `json:"left_out_subsets,omitzero"`
	LeftOutFaults  uint64 `json:"left_out_faults,omitzero"`
}

func (s *CommandStats) add(other CommandStats) {
	s.Runs += other.Runs
	s.Calls += other.Calls
	s.States += other.States
	s.FailedStates += other.FailedStates
	s.Strays += other.Strays
	s.Incomplete += other.Incomplete
	s.LeftOutPoints += other.LeftOutPoints
	s.LeftOutStates += other.LeftOutStates
	s.LeftOutSubsets += other.LeftOutSubsets
	s.LeftOutFaults += other.LeftOutFaults
}

// MarshalJSON gives a command's history the keys "states" and "left_out", even where they are zero.
func (s Stats) MarshalJSON() ([]byte, error) {
	type plain Stats
	if s.Runs == 0 {
		return json.Marshal(plain(s))
	}
	return json.Marshal(struct {
		plain
		States  uint64 `json:"states"`
		LeftOut bool   `json:"left_out"`
	}{plain(s), s.States, s.Incomplete > 0})
}

// next hands an event to the front end or, from a command's first run on, to its judge.
func (j *judge) next(e *histories.Event) error {
	if j.command == nil {
		if !e.Type.OfCommand() {
			return j.frontEnd.next(e)
		}
		if e.Type != histories.Began || len(j.perObject.objects) > 0 || len(j.violations) > 0 {
			return fmt.Errorf("event %d: a store's history cannot have this %s", j.at+1, e.Type)
		}
		acked := cmp.Or(j.opts.Floors.Power, j.header.Floors.Power) == histories.Acked
		j.command = command.New(j.header.Commit == histories.CommitImmediate || acked, j.unmodelled)
	}
	j.at++
	err := j.command.Next(j.at, e)
	if err == nil {
		j.counts.Add(e, 0)
	}
	return err
}

// commandResult sums up a command's history that was readable.
func (j *judge) commandResult() Result {
	r := Result{Verdict: OK, Header: j.header, Stats: newStats(&j.counts)}
	if r.Violations, r.Reason = j.command.Finish(j.at); len(r.Violations) > 0 {
		r.Verdict = Violated
	} else if r.Reason != "" {
		r.Verdict = Inconclusive
	}
	left := cmp.Or(j.command.LeftOut, &histories.LeftOut{})
	r.Stats.CommandStats = CommandStats{
		Runs: j.counts.Runs, Calls: j.counts.Calls, States: j.counts.States, FailedStates: j.command.Failed, Strays: j.command.Strays,
		LeftOutPoints: left.Points, LeftOutStates: left.States, LeftOutSubsets: left.Subsets, LeftOutFaults: left.Faults,
	}
	if j.command.LeftOut == nil || left.Points > 0 || left.States > 0 || left.AfterFailure {
		r.Stats.Incomplete = 1
	}
	return r
}

// Locate returns the violation with the commands that replay it and fetch its files,
// for a history at path.
func Locate(v Violation, origin histories.Origin, path string) Violation {
	v.Explanation.Replay = histories.Printable(origin.ReplayCommand(path))
	if v.Explanation.Crash == nil {
		return v
	}
	crash, folder := *v.Explanation.Crash, histories.StateFolder(path, v.Position)
	if strings.HasPrefix(folder, "-") {
		folder = "./" + folder
	}
	crash.Export = ""
	if info, err := os.Lstat(folder); err == nil && info.IsDir() {
		crash.Export = words.Line(shellescape.QuoteCommand([]string{"cp", "-a", folder, "crashed"}))
	}
	v.Explanation.Crash = &crash
	return v
}
