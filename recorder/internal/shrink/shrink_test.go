package shrink

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/internal/drive"
	"github.com/powercut/powercut/recorder/internal/job"
	"github.com/powercut/powercut/recorder/internal/workload"
)

// fakeStore is both runner and judge. A script fails if fails says so.
type fakeStore struct {
	job.Judge
	original []workload.Step
	fails    func(script []workload.Step) job.Finding
	// extra is how many operations a run has beyond its steps.
	extra func(script []workload.Step) uint64
	last  job.Finding
	runs  int
}

func (f *fakeStore) Run(_ context.Context, j job.Job, listener job.Listener) (job.Result, error) {
	script := j.Spec.Script
	if script == nil {
		script = f.original
	}
	var result job.Result
	for i, s := range script {
		if listener.Capture != nil {
			listener.Capture(drive.Captured{Index: i, Step: s})
		}
		if result.Counts.Events++; s.Action.IsOperation() {
			result.Counts.Ops[histories.Put].Invoked++
		}
	}
	if f.runs, f.last = f.runs+1, f.fails(script); f.extra != nil {
		result.Counts.Ops[histories.Put].Invoked += f.extra(script)
	}
	return result, nil
}

func (*fakeStore) Close() error              { return nil }
func (f *fakeStore) File(string) job.Finding { return f.last }

var lost = job.Finding{Rule: "lost-write", Cause: "after a power cut"}

// deleteThenCrash is the failure of a store that loses a delete. Any other script breaks
// the same rule in another way.
func deleteThenCrash(script []workload.Step) job.Finding {
	deleted := slices.IndexFunc(script, func(s workload.Step) bool { return s.Action == workload.Delete })
	switch {
	case deleted >= 0 && slices.ContainsFunc(script[deleted:], func(s workload.Step) bool { return s.Action == workload.Crash }):
		return lost
	case len(script) > 0:
		return job.Finding{Rule: lost.Rule, Cause: "another"}
	}
	return job.Finding{}
}

func (f *fakeStore) shrink(t *testing.T, repeatable bool) (Result, error) {
	const objects = 100
	for i := range 300 {
		action := []workload.Action{workload.Write, workload.Write, workload.Delete, workload.Write, workload.Crash}[i%5]
		f.original = append(f.original, workload.Step{Action: action, Objs: []int{i % objects}, Length: 32})
	}
	var spec job.Spec
	spec.Seed, spec.Workload = new(uint64(1)), workload.Workload{Objects: objects, Steps: 1000}
	return Run(t.Context(), Config{
		Spec: spec, Repeatable: repeatable, Want: lost, Runner: f, Judge: f,
		Final: filepath.Join(t.TempDir(), "h.msgpack"), Budget: time.Hour, Progress: func(job.Counts) {},
	})
}

func TestItKeepsWhatTheSameFailureNeeds(t *testing.T) {
	for repeatable, wantReruns := range map[bool]int{true: 1, false: reruns} {
		got, err := (&fakeStore{fails: deleteThenCrash}).shrink(t, repeatable)
		if err != nil || got.Before.Events != 300 || got.After.Events != 2 || got.Reruns != wantReruns || got.Reproduced != wantReruns {
			t.Errorf("repeatable %v: %+v, %v", repeatable, got, err)
		}
	}
}

func TestAFailureThatDoesNotComeAgainIsAnError(t *testing.T) {
	f := &fakeStore{fails: func([]workload.Step) job.Finding { return job.Finding{} }}
	if _, err := f.shrink(t, false); err == nil || !strings.Contains(err.Error(), "did not break the rule lost-write again") || f.runs != 2*reruns {
		t.Errorf("%v, after %d runs", err, f.runs)
	}
}

// Where scheduling varies, a shorter script can make a longer run by failing later.
func TestTheResultNeverGrows(t *testing.T) {
	f := &fakeStore{fails: deleteThenCrash, extra: func(script []workload.Step) uint64 {
		if len(script) < 20 {
			return 1000
		}
		return 0
	}}
	if got, err := f.shrink(t, false); err != nil || got.After.Operations() > got.Before.Operations() {
		t.Errorf("%+v, %v", got, err)
	}
}
