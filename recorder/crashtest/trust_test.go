package crashtest_test

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/histories"
)

// These tests are about runs that could not have failed, which must not pass.

func TestAStoreThatIgnoresItsDeviceIsRefused(t *testing.T) {
	for _, target := range []string{"elsewhere", "pointing", "remembering"} {
		t.Run(target, func(t *testing.T) {
			u := newUser(t)
			u.wantText(u.record(2, "--target", target, "--seed", "1", "-o", "out"), "keeps data outside")
			u.check(checker.Inconclusive, "out")
		})
	}
}

func TestAStoreThatStopsWorkingIsUnavailable(t *testing.T) {
	for target, want := range map[string]string{
		"refuses":   "refused every change for 200ms",
		"bricked":   "refused every change for 200ms",
		"seizes":    "refused every change for 200ms",
		"unsyncing": "unavailable: left idle, it failed every sync",
		"full":      "refused every change in 256 attempts",
	} {
		t.Run(target, func(t *testing.T) {
			u := newUser(t)
			u.record(0, "--target", target, "--seeds", "1-2", "--timeout", "200ms", "-o", "out")
			u.wantText(u.check(checker.Violated, "out"), want, "2 violation")
		})
	}
}

func TestRefusalsThatEndAreLegal(t *testing.T) {
	for _, target := range []string{"warms-up", "pressed"} {
		t.Run(target, func(t *testing.T) {
			u := newUser(t)
			u.record(0, "--target", target, "--seeds", "1-2", "--steps", "400", "--p-large", "0", "-o", "out")
			u.wantText(u.check(checker.OK, "out"), " refusals")
		})
	}
}

func TestSurvivingKillsProvesNothingOfPowerCuts(t *testing.T) {
	u := newUser(t)
	u.record(0, "--target", "unsyncing", "--seeds", "1-3", "--p-sync", "0", "--p-synced", "0", "--p-delete", "0", "-o", "out")
	u.wantText(u.check(checker.Inconclusive, "out"), "power cuts but never read a promised change back")
}

func TestAStoreThatIsSlowToFailIsStartedAgain(t *testing.T) {
	u := newUser(t)
	u.record(0, "--target", "sulking", "--seeds", "1-1", "--steps", "400", "--p-large", "0", "--max-inflight", "1",
		"--faults", "write", "--p-fault", "6", "--p-crash", "0", "--p-kill", "0", "--p-restart", "0", "--p-recovery-cut", "0", "-o", "out")
	u.check(checker.OK, "out")
	failures, faults, kills := 0, 0, 0
	for _, e := range u.events(u.path("out", "seed-1.msgpack")) {
		switch {
		case e.Status == "EIO":
			failures++
		case e.Type == histories.Fault:
			faults++
		case e.Kind == histories.Kill:
			kills++
		}
	}
	// A failure belongs to its fault, but for the first slow one.
	if kills < 2 || failures > faults+1 {
		t.Errorf("%d failures and %d kills after %d faults", failures, kills, faults)
	}
}

func TestEvidenceOutlivesALongRun(t *testing.T) {
	u := newUser(t)
	u.record(0, "--target", "forgets-late", "--seeds", "1-1", "--p-large", "0", "--steps", "50000", "--p-crash", "30", "--survival", "0", "-o", "out")
	path := u.firstFailure("out")
	result, outages := checker.CheckFile(path, checker.Options{}), 0
	for _, e := range u.events(path)[:result.Violations[0].Position] {
		if e.Type == histories.Outage {
			outages++
		}
	}
	if later := int(result.Stats.Outages()) - outages; outages < 900 || later < 1500 {
		t.Fatalf("the failure has %d outages before it and %d after: too few to thin the evidence out", outages, later)
	}
	calls := u.read("out", "seed-1.evidence", "calls.txt")
	u.wantText(calls, "== files/ is the filesystem at this point\n== open number "+strconv.Itoa(outages+1)+"\n", "lost: ")
	if files, _ := filepath.Glob(u.path("out", "seed-1.evidence", "files", "*.value")); len(files) == 0 || strings.Count(calls, "== open") > 11 {
		t.Errorf("the evidence has the files %v, and the calls\n%s", files, calls)
	}
}
