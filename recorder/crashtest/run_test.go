package crashtest_test

import (
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/powercut/powercut/recorder/crashtest"
	"github.com/powercut/powercut/recorder/reference"
)

func TestRun(t *testing.T) {
	crashtest.Run(t, reference.Log(), "--seeds=1-4")
	t.Run("a name (with) [odd] parts", func(t *testing.T) {
		crashtest.Run(t, reference.Files(), "--seeds=1-2")
		crashtest.Run(t, reference.Blockstore(), "--seeds=1-2", "--swarm")
	})
}

// TestRunFails runs itself again as a user's failing test.
func TestRunFails(t *testing.T) {
	if os.Getenv(roleVariable) == "user" {
		crashtest.Run(t, reference.Files(), "--seeds=1-2")
		crashtest.Run(t, forgetful(), "--seeds=1-4")
		return
	}
	u := newUser(t)
	goTest := func(env ...string) string {
		cmd := exec.Command(self(), "-test.run=^TestRunFails$")
		cmd.Env = append(append(os.Environ(), roleVariable+"=user", "TMPDIR="+u.dir), env...)
		output, err := cmd.CombinedOutput()
		if err == nil {
			t.Fatalf("the test passed:\n%s", output)
		}
		return string(output)
	}
	output := goTest()
	u.wantText(output, "lost-write", "The histories are kept in", "go test -count=1 -v -run '^TestRunFails$' github.com/")
	replay := regexp.MustCompile(`env POWERCUT_REPLAY=(\S+) (POWERCUT_CALL=\S+)`).FindStringSubmatch(output)
	if replay == nil {
		t.Fatalf("no replay command in:\n%s", output)
	}
	u.wantText(goTest("POWERCUT_REPLAY="+replay[1], replay[2]), "was violation (lost-write), now violation")
	u.wantText(goTest("POWERCUT_SHRINK="+replay[1], replay[2]), "shrunk from")
}
