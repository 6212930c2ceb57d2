package crashtest

import (
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/checker/report"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder"
	"github.com/powercut/powercut/recorder/internal/cli"
	"github.com/powercut/powercut/recorder/internal/job"
	"github.com/powercut/powercut/recorder/internal/worker"
)

// The environment variables that steer [Run].
const (
	flagsVariable  = "POWERCUT_FLAGS"  // more flags, separated by spaces
	replayVariable = "POWERCUT_REPLAY" // a history to run again, in the place of the sweep
	shrinkVariable = "POWERCUT_SHRINK" // a history to cut down, likewise
	callVariable   = "POWERCUT_CALL"   // the call of Run that a worker or a replay is for
)

// Run records seeds 1 to 48 of a target and checks them. Unless all pass, it fails
// the test with the explanation, where the histories are kept, and the command
// that replays one. Flags are record's, as in "--swarm", "--seeds=1-500".
//
// The seeds run in worker processes, which are the test binary started again for
// this one test, with its own flags. So what the test does before Run happens in
// each of them too, and the test does not see the store's effects on its variables.
// A worker that fails its copy of the test, or meets a data race, fails this one.
func Run(t *testing.T, target recorder.Target, flags ...string) {
	t.Helper()
	call := nameCall(t)
	if !isWanted(t, call) {
		return
	}
	stores, err := job.NewStores([]recorder.Target{target})
	if err != nil {
		t.Fatal(err)
	}
	if worker.IsWorker() {
		if err := worker.Serve(stores, cli.Judge{}, t.Failed); err != nil {
			t.Fatal(err)
		}
		t.SkipNow()
	}

	dir, err := os.MkdirTemp("", "powercut-histories-")
	if err != nil {
		t.Fatal(err)
	}
	app := testApp(t, stores, call)
	for _, variable := range []string{replayVariable, shrinkVariable} {
		if path := os.Getenv(variable); path != "" {
			mode := strings.ToLower(strings.TrimPrefix(variable, "POWERCUT_"))
			flags = append(startFlags(flags), "--"+mode, path)
			app.Stdout = t.Output()
		}
	}
	var text strings.Builder
	var verdict checker.Verdict
	written, err := app.Run(t.Context(), slices.Concat([]string{"-o", dir}, flags, strings.Fields(os.Getenv(flagsVariable))))
	if err == nil {
		verdict, err = report.Run(&text, written)
	}
	if err != nil || verdict == checker.OK {
		defer os.RemoveAll(dir)
	} else {
		defer os.Remove(dir) // it is empty if the flags named another
	}
	switch {
	case err != nil:
		t.Fatalf("powercut: %s", cli.Harmless(err.Error()))
	case verdict != checker.OK:
		t.Fatalf("powercut: %v\n%s\nThe histories are kept in %s", verdict, &text, written)
	}
	t.Logf("powercut:\n%s", &text)
}

// startFlags picks out --from and --setup, which a replay does not take from a history.
func startFlags(flags []string) (picked []string) {
	for i, word := range flags {
		if name, _, hasValue := strings.Cut(word, "="); name != "--from" && name != "--setup" {
			continue
		} else if !hasValue && i+1 < len(flags) {
			word += "=" + flags[i+1]
		}
		picked = append(picked, word)
	}
	return picked
}

// wantedRan is set once the call that a replay is for has been reached.
var wantedRan atomic.Bool

// isWanted reports whether a call of Run is to go ahead. A worker or a replay is for
// one call alone, and a replay that never reaches its call must not pass.
func isWanted(t *testing.T, call string) bool {
	wanted := os.Getenv(callVariable)
	rerun := os.Getenv(replayVariable) != "" || os.Getenv(shrinkVariable) != ""
	switch {
	case wanted == call:
		wantedRan.Store(true)
		return true
	case worker.IsWorker():
		return false
	case wanted == "" || !rerun:
		return true
	}
	t.Cleanup(func() {
		if !wantedRan.Load() && !t.Failed() {
			t.Errorf("powercut: nothing ran: %s=%s names no call of crashtest.Run in this test, whose calls are named like %s", callVariable, wanted, call)
		}
	})
	return false
}

func testApp(t *testing.T, stores job.Stores, call string) *cli.App {
	levels := strings.Split(t.Name(), "/")
	for i, level := range levels {
		levels[i] = "^" + regexp.QuoteMeta(level) + "$"
	}
	pattern, pkg := strings.Join(levels, "/"), "."
	if info, ok := debug.ReadBuildInfo(); ok {
		pkg = strings.TrimSuffix(info.Path, ".test")
	}
	ownFlags := withoutTestFlags(os.Args[1:])
	app := &cli.App{
		Name: "record", Stores: stores, InTest: true, Stdout: io.Discard, Stderr: io.Discard,
		Launch: worker.Launch{
			Args: append([]string{"-test.run=" + pattern, fmt.Sprint("-test.short=", testing.Short())}, ownFlags...),
			Env:  []string{callVariable + "=" + call},
		},
		Replay: func([]string) []string { // the test gives its own flags again
			env := []string{"env", replayVariable + "=" + histories.PathWord, callVariable + "=" + call}
			if added := startFlags(strings.Fields(os.Getenv(flagsVariable))); added != nil {
				env = append(env, flagsVariable+"="+strings.Join(added, " "))
			}
			return slices.Concat(env, []string{"go", "test", "-count=1", "-v", "-run", pattern, pkg}, ownFlags)
		},
	}
	if testing.Verbose() {
		app.Stdout = t.Output()
	}
	return app
}

// withoutTestFlags returns the test binary's own arguments, which may configure its
// store, and so must reach the workers and a replay.
func withoutTestFlags(args []string) (own []string) {
	for i := 0; i < len(args); i++ {
		name, _, hasValue := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		f := flag.Lookup(name)
		if f == nil || !strings.HasPrefix(name, "test.") {
			own = append(own, args[i])
		} else if _, isSwitch := f.Value.(interface{ IsBoolFlag() bool }); !isSwitch && !hasValue {
			i++
		}
	}
	return own
}

// calls counts each running test's calls of Run.
var calls = struct {
	sync.Mutex
	of map[*testing.T]int
}{of: map[*testing.T]int{}}

// nameCall names this call of Run in a way that holds in a worker too.
func nameCall(t *testing.T) string {
	calls.Lock()
	defer calls.Unlock()
	if calls.of[t]++; calls.of[t] == 1 {
		t.Cleanup(func() {
			calls.Lock()
			defer calls.Unlock()
			delete(calls.of, t)
		})
	}
	return fmt.Sprintf("%s:%d", t.Name(), calls.of[t])
}
