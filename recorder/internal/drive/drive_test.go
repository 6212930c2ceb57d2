package drive

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/internal/workload"
)

// fakeMachine is a store that takes one event to open, to close, or to answer. Its
// behave says what it does with a request, and answers ok if it returns "".
type fakeMachine struct {
	Machine
	Observer
	due    []func()
	armed  bool
	behave func(m *fakeMachine, r *Request) histories.Status
}

// silence is what behave returns to give no answer.
const silence histories.Status = "silence"

func (m *fakeMachine) Boot()                  { m.due = append(m.due, m.Opened) }
func (m *fakeMachine) Shutdown()              { m.due = append(m.due, m.Closed) }
func (m *fakeMachine) Inject(workload.Faults) { m.armed = true }
func (m *fakeMachine) Heal()                  { m.armed = false }

func (*fakeMachine) Sleep(time.Duration) bool { return false }
func (*fakeMachine) Diagnostics() string      { return "" }
func (*fakeMachine) Now() time.Duration       { return 0 }
func (*fakeMachine) DeviceCalls() uint64      { return 0 }
func (*fakeMachine) Close() error             { return nil }

func (m *fakeMachine) Outage(histories.OutageKind, workload.Cut) Losses {
	m.due = nil
	return Losses{}
}

func (m *fakeMachine) Submit(r *Request) {
	m.due = append(m.due, func() {
		status := histories.OK
		if m.armed {
			m.armed = false
			m.Fault(histories.FailedCall{})
		}
		if r.Op == histories.Read {
			status = histories.NotFound
		} else if m.behave != nil {
			status = m.behave(m, r)
		}
		if status != silence {
			m.Complete(r, Answer{Status: status})
		}
	})
}

func (m *fakeMachine) Step() bool {
	if len(m.due) == 0 {
		return false
	}
	next := m.due[0]
	m.due = m.due[1:]
	next()
	return true
}

// transcript names each event in a word or two, and leaves out the answers that are usual.
type transcript []string

func (t *transcript) Write(e *histories.Event) error {
	words := map[histories.Type]string{ //nolint:exhaustive // the driver's machine here gives no others
		histories.Invoke: e.Op.String(), histories.Complete: string(e.Status), histories.Outage: e.Kind.String(),
		histories.Abort: e.Reason.String(), histories.Fault: "fault", histories.End: "end",
	}
	if e.Status != histories.OK && e.Status != histories.NotFound {
		*t = append(*t, words[e.Type])
	}
	return nil
}

func play(t *testing.T, behave func(*fakeMachine, *Request) histories.Status, verifier Verifier, actions ...workload.Action) transcript {
	t.Helper()
	plan := Plan{Traits: workload.Traits{Data: workload.Keys}, VirtualTime: true, Verifier: verifier, Script: []workload.Step{}}
	plan.Workload = workload.Choices{Knobs: map[string]int{"objects": 1, "p-large": 0}}.Workload(plan.Traits, 1)
	for _, action := range actions {
		s := workload.Step{Action: action, Waits: 1}
		if action == workload.Write {
			s.Objs, s.Length = []int{0}, 32
		}
		plan.Script = append(plan.Script, s)
	}
	plan.NewMachine = func(o Observer, _ workload.Dice) Machine { return &fakeMachine{Observer: o, behave: behave} }
	var got transcript
	if _, err := Run(t.Context(), plan, &got); err != nil {
		t.Fatal(err)
	}
	return got
}

func TestWhatTheDriverWritesDown(t *testing.T) {
	const write, fault, crash, restart = workload.Write, workload.Fault, workload.Crash, workload.Restart
	dies := func(m *fakeMachine, _ *Request) histories.Status {
		m.Abort(histories.Died, "")
		return silence
	}
	refusals := 0
	for name, c := range map[string]struct {
		behave  func(*fakeMachine, *Request) histories.Status
		actions []workload.Action
		want    string
	}{
		"it verifies after each open, and at the end": {nil, []workload.Action{write, crash}, "read put power read read end"},
		"it verifies before a clean close too":        {nil, []workload.Action{write, restart}, "read put read restart read read end"},
		"a death ends the run":                        {dies, []workload.Action{write, write}, "read put died end"},
		"unless an error excuses it":                  {dies, []workload.Action{fault, write, workload.Wait}, "read put fault died kill read read end"},
		"the last reads have no error to excuse them": {nil, []workload.Action{fault, write, workload.Wait}, "read put fault kill read read end"},
		"an answer that never comes is a hang": {
			func(*fakeMachine, *Request) histories.Status { return silence }, []workload.Action{write}, "read put hang end",
		},
		"a refusal is followed up until a change succeeds": {
			func(_ *fakeMachine, r *Request) histories.Status {
				if r.Op == histories.Put && refusals < 2 {
					refusals++
					return histories.Refused
				}
				return histories.OK
			}, []workload.Action{write, crash}, "read put EAGAIN sync put EAGAIN sync put power read read end",
		},
	} {
		if got := strings.Join(play(t, c.behave, ReadAll(1), c.actions...), " "); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestEndlessRefusalsAreUnavailableUnlessAnErrorExcusesThem(t *testing.T) {
	refuses := func(*fakeMachine, *Request) histories.Status { return histories.Refused }
	if got := play(t, refuses, ReadAll(1), workload.Write); got[len(got)-2] != "unavailable" {
		t.Errorf("it ends in %v", got[len(got)-2:])
	}
	if got := play(t, refuses, ReadAll(1), workload.Fault, workload.Write, workload.Wait); slices.Contains(got, "unavailable") {
		t.Errorf("after an error: %v", got)
	}
}

func TestTheVerifierCanBeSwapped(t *testing.T) {
	syncTwice := func(i int) (workload.Step, bool) { return workload.Step{Action: workload.Sync}, i < 2 }
	if got := strings.Join(play(t, nil, syncTwice), " "); got != "sync sync sync sync end" {
		t.Errorf("got %s", got)
	}
}
