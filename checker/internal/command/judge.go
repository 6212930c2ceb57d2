// Package command judges the history of a command: each state that an outage could have
// left, by what the user's verification returned or else by the rule "old or new". It sorts
// the states that fail into findings, one a cause. docs/model.md has the rules.
package command

import (
	"cmp"
	"fmt"
	"hash/maphash"

	"github.com/powercut/powercut/checker/explain"
	"github.com/powercut/powercut/histories"
)

// Judge takes in a history an event at a time. It keeps no calls, a bounded number of
// states, and a hash of each version of a file.
type Judge struct {
	Failed, Strays uint64 // states
	// LeftOut is nil until the coverage has been read.
	LeftOut *histories.LeftOut

	immediate bool // a command that has finished has promised its work
	seed      maphash.Seed
	versions  map[uint64]histories.Role // by identity; After outranks the others
	run       run
	findings  findings

	states, verified uint64
	controls         [histories.Garbled + 1]histories.Status
	ended, onDisk    bool
	// Why no failure counts, and why the history cannot pass.
	void, doubt string
	// unmodelled is a call of the first run that the device could not model. The other runs
	// are compared with that one, so it holds for them too.
	unmodelled explain.Step
}

// run is what matters of the current run of the command.
type run struct {
	number     uint64 // from 1
	lastCall   uint64
	fault      *histories.FailedCall
	unmodelled explain.Step
}

// New returns the judge of one history. If immediate, a finished command's work must be durable.
func New(immediate bool, unmodelled explain.Step) *Judge {
	return &Judge{
		immediate: immediate, unmodelled: unmodelled,
		seed: maphash.MakeSeed(), versions: map[uint64]histories.Role{}, findings: findings{byCause: map[cause]*finding{}, named: map[cause]int{}},
	}
}

// Next takes in an event, and keeps no reference to it.
func (j *Judge) Next(at explain.Position, e *histories.Event) error {
	if e.Seen == nil && e.Type.IsObserved() {
		return fmt.Errorf("event %d: this %s has no observation", at, e.Type)
	}
	switch e.Type {
	case histories.Invoke, histories.Complete, histories.Outage:
		return fmt.Errorf("event %d: a command's history cannot have this %s", at, e.Type)
	case histories.Began:
		j.findings.endRun()
		j.run = run{number: j.run.number + 1, unmodelled: j.unmodelled}
	case histories.Called:
		call := &e.Seen.Call
		j.run.lastCall, j.onDisk = call.Number, call.Kind == histories.CallDiskWrite || call.Kind == histories.CallDiskSync
	case histories.Fault:
		if j.run.fault == nil {
			j.run.fault = new(*cmp.Or(e.Failed, &histories.FailedCall{}))
			j.run.fault.Dropped = nil
		}
	case histories.Unmodelled:
		if j.run.unmodelled = cmp.Or(j.run.unmodelled, explain.Unmodelled(e, at)); j.run.number == 1 {
			j.unmodelled = j.run.unmodelled
		}
	case histories.Exited:
		j.exit(at, e)
	case histories.Held:
		id := j.identity(&e.Seen.File)
		j.versions[id] = max(j.versions[id], e.Seen.Role)
	case histories.State:
		j.state(at, e)
	case histories.Coverage:
		j.LeftOut = new(e.Seen.LeftOut)
	case histories.Abort:
		j.doubt = cmp.Or(j.doubt, "the recording broke off: "+e.String())
	case histories.End:
		j.ended = true
	case histories.Printed:
	}
	return nil
}

// identity is the same for two files that have the same name and content.
func (j *Judge) identity(f *histories.NamedFile) uint64 {
	file := *f
	file.Head = ""
	return maphash.Comparable(j.seed, file)
}

func (j *Judge) exit(at explain.Position, e *histories.Event) {
	if j.run.number == 1 && j.run.fault == nil && e.Status != histories.OK {
		j.void = "the command failed with no injected error, so there is nothing to compare with: " + e.String()
	} else if rule := ruleOf(e.Status); rule == explain.Hang || rule == explain.Flood {
		j.fail(at, rule, explain.NewCrash(e, nil))
	}
}

// ruleOf returns the rule that a verification's status breaks, or "".
func ruleOf(status histories.Status) explain.Rule {
	switch status {
	case histories.OK:
		return ""
	case histories.TimedOut:
		return explain.Hang
	case histories.Flooded:
		return explain.Flood
	}
	return explain.Rejected
}

func (j *Judge) state(at explain.Position, e *histories.Event) {
	seen := e.Seen
	if seen.Strays {
		j.Strays++
	}
	if seen.Origin == histories.Emptied || seen.Origin == histories.Garbled {
		j.controls[seen.Origin] = e.Status
		return
	}
	j.states++
	rule, files := ruleOf(e.Status), seen.Files
	if e.Status != "" {
		j.verified++
	} else if rule, files = j.oldOrNew(seen); rule == "" && seen.MoreFiles > 0 && j.doubt == "" {
		j.doubt = fmt.Sprintf("the state at event %d has more changed files than a history lists, so it was not judged in full: give --verify", at)
	}
	if rule != "" {
		j.Failed++
		j.fail(at, rule, explain.NewCrash(e, files))
	} else if len(e.Lost) == 0 && e.MoreLost == 0 {
		j.findings.killPassed(seen.Point, seen.Finished)
	}
}

// oldOrNew returns the built-in rule that a state breaks, or "", and the files that break it.
func (j *Judge) oldOrNew(state *histories.Observation) (explain.Rule, []histories.NamedFile) {
	var neither, old []histories.NamedFile
	for i := range state.Files {
		if role := j.versions[j.identity(&state.Files[i])]; role == 0 {
			neither = append(neither, state.Files[i])
		} else if role != histories.After && state.Finished && j.immediate {
			old = append(old, state.Files[i])
		}
	}
	switch {
	case len(neither) > 0:
		return explain.OldOrNew, neither
	case len(old) > 0:
		return explain.LostWrite, old
	}
	return "", nil
}

func (j *Judge) fail(at explain.Position, rule explain.Rule, crash *explain.Crash) {
	crash.Run, crash.Fault, crash.OnDisk = j.run.number, j.run.fault, j.onDisk
	if crash.OfRun {
		crash.Point = j.run.lastCall
	}
	crash.Exited = crash.Finished || crash.Point >= j.run.lastCall
	if call := j.run.unmodelled; call.Position == 0 {
		j.findings.add(failure{at, rule, crash})
	} else if j.doubt == "" {
		j.doubt = fmt.Sprintf("the simulated device cannot model %s (event %d), so this failure at event %d may not be the command's: %s",
			call.Text, call.Position, at, crash.Summary(rule))
	}
}

// Finish returns the findings of a history whose last event was at. If there are
// none, it returns why the history cannot pass, or "" if it does.
func (j *Judge) Finish(at explain.Position) ([]explain.Violation, string) {
	if j.void != "" {
		return nil, j.void
	}
	if violations := j.findings.violations(j.states); len(violations) > 0 {
		return violations, ""
	}
	switch emptied, garbled := j.controls[histories.Emptied], j.controls[histories.Garbled]; {
	case j.doubt != "":
		return nil, j.doubt
	case !j.ended:
		return nil, fmt.Sprintf("the history stops after event %d, without an end", at)
	case j.LeftOut == nil:
		return nil, "the history has no coverage, so nobody knows what was left untried"
	case j.states == 0:
		return nil, "no crash state was tried, so nothing was verified"
	case emptied == histories.OK && garbled == histories.OK:
		return nil, "the verification cannot fail: it accepts an empty folder, and garbled files too"
	case j.verified > 0 && (emptied == "" || garbled == ""):
		return nil, "the verification was not tried on both an empty folder and garbled files, so it may be unable to fail"
	}
	return nil, ""
}
