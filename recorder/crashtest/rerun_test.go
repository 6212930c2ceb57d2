package crashtest_test

import (
	"path/filepath"
	"testing"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/checker/explain"
	"github.com/powercut/powercut/histories"
)

func TestReplay(t *testing.T) {
	u := newUser(t)
	u.record(0, "--seed", "5", "--swarm", "--steps", "2000", "--floor", "power=synced", "-o", "first")
	u.wantText(u.record(0, "--replay", "first/seed-5.msgpack", "-o", "again"), "came out the same")
	if u.read("first", "seed-5.msgpack") != u.read("again", "seed-5.msgpack") {
		t.Error("the replay has other bytes")
	}
	u.wantText(u.record(2, "--replay", "again/seed-5.msgpack", "--exec", "true"), "not recorded with --exec")
}

func TestReplaySaysWhereItDiffers(t *testing.T) {
	u := newUser(t)
	u.record(0, "--seed", "5", "--steps", "500", "-o", "first")
	whole := u.read("first", "seed-5.msgpack")
	u.write("cut.msgpack", whole[:len(whole)-3])
	u.wantText(u.record(0, "--replay", "cut.msgpack"), "differs from event", "(the file stops)", "was inconclusive, now ok")
}

func TestAHeadersCommandIsNotRun(t *testing.T) {
	u := newUser(t)
	u.write("h.jsonl", `{"type":"header","format":1,"commit":"sync","writes":"instant","run":{"seed":1,"exec":"touch ran"}}`+"\n")
	u.wantText(u.record(2, "--replay", "h.jsonl"), "--exec 'touch ran'")
	if ran, _ := filepath.Glob(u.path("ran")); len(ran) > 0 {
		t.Error("the command ran")
	}
}

func TestShrink(t *testing.T) {
	for name, tc := range map[string]struct{ flags, story []string }{
		"disk":  {[]string{"--lying-disk", "--config", "21"}, []string{"write obj 0", "outage power", "lost: "}},
		"files": {[]string{"--target", "forgetful"}, []string{"put obj 0", "outage power", "lost: ", "reproduces in 20 of 20"}},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.record(0, append(tc.flags, "--seeds", "1-3", "-o", "long")...)
			long := u.firstFailure("long")
			u.wantText(u.record(0, "--shrink", long, "-o", "short"), tc.story...)

			short := u.firstFailure("short")
			rule := func(path string) explain.Rule { return checker.CheckFile(path, checker.Options{}).Violations[0].Rule }
			operations := 0
			for _, e := range u.events(short) {
				if e.Type == histories.Invoke && e.Op != histories.Read {
					operations++
				}
			}
			if operations > 5 || rule(short) != rule(long) {
				t.Errorf("%s shrank to %s in %d operations", rule(long), rule(short), operations)
			}
			u.wantText(u.record(0, "--replay", short), "now violation")
		})
	}
}

func TestOnlyAViolationShrinks(t *testing.T) {
	u := newUser(t)
	u.record(0, "--seed", "1", "--steps", "500", "-o", "out")
	u.wantText(u.record(2, "--shrink", "out/seed-1.msgpack"), "this history is ok")
}
