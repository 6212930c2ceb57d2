package crashtest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/histories"
)

func TestTheReferenceStoresPass(t *testing.T) {
	for _, flags := range []string{
		"--seeds 1-24", "--seeds 1-48 --swarm --steps 2000", "--seeds 1-24 --per-object 4 --p-kill 2 --steps 2000",
		"--seeds 1-2 --objects 3000 --steps 3000",
		"--seeds 1-8 --target files", "--seeds 1-8 --target files --swarm --fs ext4",
		"--seeds 1-8 --target log --fs ext4", "--seeds 1-8 --target log --swarm",
	} {
		t.Run(flags, func(t *testing.T) {
			u := newUser(t)
			u.record(0, strings.Fields(flags)...)
			u.check(checker.OK, "runs/latest")
		})
	}
}

func TestALyingDiskFailsWhatReliesOnSyncs(t *testing.T) {
	u := newUser(t)
	u.record(0, "--lying-disk", "--seeds", "0-23", "--steps", "3000", "-o", "out")
	for config := range 24 {
		want := []checker.Verdict{checker.OK, checker.Violated}[config/3%2]
		u.check(want, fmt.Sprintf("out/seed-%d.msgpack", config))
	}
	for _, target := range []string{"files", "log"} {
		u.record(0, "--lying-disk", "--seeds", "1-2", "--target", target, "-o", target)
		u.check(checker.Violated, target)
	}
}

func TestASeedGivesTheSameBytes(t *testing.T) {
	for _, flags := range []string{"", "--swarm", "--target panic"} {
		t.Run(flags, func(t *testing.T) {
			u := newUser(t)
			for dir, how := range map[string]string{"a": "--seeds 9-16 -j 1", "b": "--seeds 9-16 -j 3", "c": "--seed 16 -v"} {
				u.record(0, strings.Fields(how+" --steps 2000 -o "+dir+" "+flags)...)
			}
			for _, path := range append(u.histories("b"), u.histories("c")...) {
				if name := filepath.Base(path); u.read("a", name) != u.read(filepath.Base(filepath.Dir(path)), name) {
					t.Errorf("%s differs from a/%s", path, name)
				}
			}
		})
	}
}

func TestAStoreThatBreaksDownEndsInAnAbort(t *testing.T) {
	for _, tc := range []struct {
		target string
		reason histories.AbortReason
		detail []string
		writes int // at least, before the abort
	}{
		{"panic", histories.Died, []string{"panic: out of order", "stores_test.go"}, badOperation},
		{"exit", histories.Died, []string{"exit status 0"}, badOperation},
		{"goexit", histories.Died, []string{"ended its goroutine"}, badOperation},
		{"overflow", histories.Died, []string{"stack overflow", "recurse"}, badOperation},
		{"spin", histories.Hang, []string{"kept control", "stuck: #", "stores_test.go"}, badOperation},
		{"deadlock", histories.Hang, []string{"did not complete", "stuck: #", "own diagnostics"}, badOperation},
		{"livelock", histories.Hang, []string{"in 1000000 events", "stuck: #"}, badOperation},
		{"restless", histories.NotIdle, []string{"did not go idle", "own diagnostics"}, badOperation},
		{"misuse", histories.DeviceMisuse, []string{"unknown device"}, badOperation},
		{"twice", histories.Died, []string{"twice"}, badOperation},
		{"never-ready", histories.NoStart, []string{"did not start"}, 0},
		{"put-panic", histories.Died, []string{"panic: in Put"}, badOperation},
		{"put-hang", histories.Hang, []string{"within 1s", "stuck: #", "stores_test.go"}, badOperation},
		{"background-panic", histories.Died, []string{"panic: in the background"}, badOperation},
		{"open-error", histories.NoStart, []string{"bad magic"}, 0},
		{"open-panic", histories.NoStart, []string{"panic: in Open"}, 0},
		{"open-hang", histories.NoStart, []string{"did not start within 1s"}, 0},
	} {
		t.Run(tc.target, func(t *testing.T) {
			u := newUser(t)
			output := u.record(0, "--target", tc.target, "--seeds", "1-2", "-o", "out", "--timeout", "1s", "-j", "2",
				"--p-crash", "0", "--p-kill", "0", "--p-restart", "2")
			u.wantText(output, "2 seeds ended in an abort: 1 2")
			if strings.Contains(output, "\x1b") {
				t.Errorf("an escape reached the terminal: %q", output)
			}
			u.check(checker.Violated, "out")
			for _, path := range u.histories("out") {
				events, writes := u.events(path), 0
				for _, e := range events {
					if e.Op == histories.Write || e.Op == histories.Put {
						writes++
					}
				}
				abort, end := events[len(events)-2], events[len(events)-1]
				if abort.Reason != tc.reason || end.Type != histories.End || writes < tc.writes {
					t.Errorf("%s has %d writes, and ends in %v, %v", path, writes, abort, end)
				}
				u.wantText(abort.Detail, tc.detail...)
			}
		})
	}
}

func TestADeadWorkerLosesNoEventAndIsReplaced(t *testing.T) {
	u := newUser(t)
	for _, target := range []string{"exit", "panic"} {
		u.record(0, "--target", target, "--seeds", "1-4", "-j", "1", "-o", target, "--p-write", "2", "--p-crash", "0", "--p-restart", "0", "--p-read", "400")
	}
	for seed := 1; seed <= 4; seed++ {
		name := fmt.Sprintf("seed-%d.msgpack", seed)
		salvaged, whole := u.events(u.path("exit", name)), u.events(u.path("panic", name))
		if last := len(whole) - 3; len(salvaged) != len(whole) || salvaged[last].String() != whole[last].String() {
			t.Errorf("seed %d: %d events after an exit, and %d after a panic at the same point", seed, len(salvaged), len(whole))
		}
	}
}

// The panic is no finding, but nobody can read what the store left.
func TestALatePanicOverAnInjectedErrorIsInconclusive(t *testing.T) {
	u := newUser(t)
	u.wantText(u.record(0, "--target", "touchy", "--seeds", "1-8", "--p-fault", "10", "--p-recovery-cut", "80", "-o", "out"), "abort died: panic: input/output error")
	u.wantText(u.check(checker.Inconclusive, "out"), "what it left was never read", "--exec")
}

func TestReadErrorsReachPastTheFirstReadOfARecovery(t *testing.T) {
	u := newUser(t)
	u.record(0, "--target", "deaf", "--seeds", "1-8", "--faults", "read", "--p-fault", "10", "-o", "out")
	u.wantText(u.check(checker.Violated, "out"), "fault: read second")
}

func TestAReadThatFillsNothingCannotPass(t *testing.T) {
	u := newUser(t)
	u.record(0, "--target", "unfilled", "--seed", "1", "--steps", "300", "-o", "out")
	u.wantText(u.check(checker.Violated, "out"), "a5a5")
}

func TestAFailingFileStoreLeavesEvidence(t *testing.T) {
	u := newUser(t)
	u.record(0, "--target", "forgetful", "--seeds", "1-3", "-o", "bad")
	evidence := strings.TrimSuffix(u.firstFailure("bad"), ".msgpack") + histories.EvidenceSuffix
	u.wantText(u.read("bad", filepath.Base(evidence), "calls.txt"), "rename ", "== outage: power", "lost: ", "== files/ is")
	if info, err := os.Stat(filepath.Join(evidence, "files")); err != nil || !info.IsDir() {
		t.Errorf("no crashed files: %v", err)
	}
	u.record(0, "--target", "files", "--seeds", "1-3", "-o", "good")
	if entries, _ := os.ReadDir(u.path("good")); len(entries) != 4 {
		t.Errorf("a passing sweep left %v, want three histories and a manifest", entries)
	}
}

func TestShardsPassOnlyTogether(t *testing.T) {
	u := newUser(t)
	for _, shard := range []string{"0", "1", "2"} {
		u.record(0, "--shard", shard+"/3", "--seeds", "1-4", "--random", "5", "--steps", "1000", "-o", shard)
	}
	u.wantText(u.check(checker.OK, "0", "1", "2"), "9 histories")
	u.check(checker.Inconclusive, "0", "2")
	if err := os.Remove(u.histories("1")[0]); err != nil {
		t.Fatal(err)
	}
	u.check(checker.Inconclusive, "0", "1", "2")
}

func TestATimeBudgetEndsInAWholeSweep(t *testing.T) {
	u := newUser(t)
	u.record(0, "--duration", "200ms", "-o", "out")
	u.wantText(u.check(checker.OK, "out"), fmt.Sprint(len(u.histories("out")), " histor"))
}

func TestAHistoryIsNeverOverwritten(t *testing.T) {
	u := newUser(t)
	args := []string{"--seeds", "1-2", "--steps", "2000", "-o", "out"}
	u.record(0, args...)
	before := u.read("out", "seed-1.msgpack")
	u.record(0, args...)
	u.wantText(u.record(2, append(args, "--p-delete", "0")...), "seed-1.msgpack is a different history")
	if u.read("out", "seed-1.msgpack") != before {
		t.Error("the history changed")
	}
	u.record(0, "--seeds", "3-4", "--steps", "2000", "-o", "out")
	u.wantText(u.check(checker.OK, "out"), "4 histories")
}

func TestTraceShowsEverything(t *testing.T) {
	u := newUser(t)
	u.wantText(u.record(0, "--seed", "15", "-v"), " write obj ", " stabilize ", "fsync, latency ", "power loss: disk #", "cached write", "in-flight write", "disk ops")
	u.wantText(u.record(0, "--seeds", "1-2", "-v", "--target", "files"), " put obj ", "fs rename ", "power loss: lost ")
}

func TestWrongUsage(t *testing.T) {
	u := newUser(t)
	u.write("file", "text")
	for flags, want := range map[string]string{
		"--max-inflight 0":             "must be from 1 to",
		"--steps many":                 "want a whole number",
		"--p-write -1":                 "must be from 0 to",
		"--p-full-read 101":            "must be from 0 to 100",
		"--object-size 20000":          "multiple of 4096",
		"--config 24":                  "must be from 0 to 23",
		"--seeds 9-3":                  "above the last",
		"--seeds 1-99999999999":        "at most",
		"--shard 4/4":                  "counts from 0",
		"--seed 1 --seeds 1-2":         "does not go with",
		"-j 0":                         "--jobs",
		"--target none":                `no store named "none"`,
		"--commit immediate":           "is for --exec",
		"--floor power=all":            "all",
		"--fs ext4":                    "block device",
		"--target log --p-stabilize 1": "does not apply",
		"--setup true":                 "block device",
		"--target log --fs ext4,ext4":  "named twice",
		"--target log --fs ext4,":      "unknown filesystem",
		"--target log --from missing":  "missing",
		"--target log --from file":     "not a folder",
		"--target log --from . -o a/b": "the histories would go into it",
		"--faults enospc":              "no such error",
		"--faults fire":                "not one of",
		"--replay file --steps 5":      "from the history's header",
		"--replay file":                "file: ",
		"--shrink missing":             "missing: ",
		"-o --swarm":                   "looks like a flag",
		"--output=":                    "not empty",
		"-o file/sub":                  "file",
		"out":                          "unexpected argument",
		"--p-wait 0 --p-write 0 --p-delete 0 --p-read 0 --p-sync 0 --p-stabilize 0 --p-rollback 0 --p-restart 0 --p-crash 0": "every --p-* weight is 0",
	} {
		u.wantText(u.record(2, strings.Fields(flags)...), want)
	}
	if entries, _ := os.ReadDir(u.dir); len(entries) != 1 {
		t.Errorf("wrong usage left %v", entries)
	}
	u.wantText(u.record(0, "--help"), "Examples:", "--p-rollback N")
	u.wantText(u.record(0, "--version"), "history format 2")
}
