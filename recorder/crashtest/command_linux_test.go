package crashtest_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"al.essio.dev/pkg/shellescape"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/fakedev/kernelfs"
)

// need skips a test if err says that the machine lacks something.
func need(t *testing.T, err error) {
	t.Helper()
	if err != nil && os.Getenv("POWERCUT_NO_SKIP") == "1" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
}

const (
	oneFile = "seq 2000 >f"
	// A pair is some data, and a file that names it.
	twoFiles   = "echo 1 >v1; echo v1 >current"
	verifyPair = `[ "v$(cat "$(cat current)")" = "$(cat current)" ] && { [ $POWERCUT_FINISHED = 0 ] || grep -q v2 current; }`
	// A log is good if it has each line that was acknowledged.
	verifyLog = `grep -qx start log && while read -r line; do grep -aqx "$line" log || exit 1; done <"$POWERCUT_OUTPUT"`
)

func python(program string) string {
	const helpers = `import mmap, os
def put(name, data=b"new" * 3000, flags=os.O_TRUNC):
    fd = os.open(name, os.O_RDWR | os.O_CREAT | flags)
    assert os.write(fd, data) == len(data)
    return fd
def sync(name): os.fsync(os.open(name, os.O_RDONLY))
`
	return "python3 -BSc " + shellescape.Quote(helpers+program)
}

// way is a way to save files. A broken one has some text that its report must have.
type way struct{ name, setup, run, verify, flags, failure string }

var ways = []way{
	{name: "sync of the file and the folder", setup: oneFile, run: "seq 3000 >t && sync t && mv t f && sync .", flags: "--commit immediate --faults"},
	{name: "atomic but not durable", setup: oneFile, run: "seq 3000 >t && sync t && mv t f"},
	{name: "sync of everything", setup: oneFile, run: "seq 3000 >t && sync && mv t f && sync -f .", flags: "--commit immediate"},
	{name: "a new file by a link", run: "seq 3000 | dd of=t conv=fsync status=none && ln t f && rm t && sync .", flags: "--commit immediate"},
	{name: "a symbolic link to a new folder", setup: "mkdir a; echo 1 >a/f; ln -s a now", verify: `grep -q '^[12]$' now/f`,
		run: "mkdir b && echo 2 >b/f && sync b/f b . && ln -s b next && mv -T next now && sync . && rm -r a"},
	{name: "two versions in turn", setup: oneFile, run: "for n in 1 2; do seq $n >t && sync t && mv t f; done"},
	{name: "data before its pointer", setup: twoFiles, verify: verifyPair, flags: "--faults",
		run: "echo 2 >v2 && sync v2 . && echo v2 >t && sync t && mv t current && sync . && rm v1"},
	{name: "python: fdatasync and replace", setup: oneFile, run: python(`os.fdatasync(put("t")); os.replace("t", "f"); sync(".")`), flags: "--commit immediate"},
	{name: "python: O_TMPFILE", flags: "--commit immediate", run: python(`fd = os.open(".", os.O_TMPFILE | os.O_RDWR); os.write(fd, b"new"); os.fsync(fd)
os.link(f"/proc/self/fd/{fd}", "f", dst_dir_fd=os.open(".", 0), follow_symlinks=True); sync(".")`)},
	{name: "python: a log with O_DSYNC", setup: "echo start >log", verify: verifyLog,
		run: python(`for line in "ab": put("log", line.encode() + b"\n", os.O_APPEND | os.O_DSYNC); print(line, flush=True)`)},

	{name: "sed", setup: oneFile, run: "sed -i s/1/x/ f", failure: "leave f empty"},
	{name: "overwrite", setup: oneFile, run: "seq 3000 >f && sync f", failure: "--verify"},
	{name: "remove first", setup: oneFile, run: "seq 3000 >t && sync t && rm f && mv t f && sync .", failure: "Killing the command"},
	{name: "sync too late", setup: oneFile, run: "seq 3000 >t && mv t f && sync f .", failure: "before: rename t -> f"},
	{name: "no sync of the folder", setup: oneFile, run: "seq 3000 >t && sync t && mv t f", flags: "--commit immediate", failure: "Lost: rename t -> f"},
	{name: "an error is ignored", setup: oneFile, run: "seq 3000 >t; sync t && mv t f", flags: "--faults enospc", failure: "ENOSPC"},
	{name: "the pointer's data has no name", setup: twoFiles, verify: verifyPair, failure: "Lost: create v2",
		run: "echo 2 >v2 && sync v2 && echo v2 >t && sync t && mv t current && sync ."},
	{name: "python: a torn overwrite", setup: "head -c 1024 /dev/zero >f", run: python(`os.fsync(put("f", b"x" * 1024, 0))`), failure: "Lost: f: bytes"},
	{name: "python: acknowledged before the sync", setup: "echo start >log", verify: verifyLog, failure: `printing "a"`,
		run: python(`fd = put("log", b"a\n", os.O_APPEND); print("a", flush=True); os.fsync(fd)`)},
	{name: "python: a mapping changes before its backup", setup: "echo old >f", verify: "grep -q old f || [ -e backup ]", failure: "backup: missing",
		run: python(`m = mmap.mmap(os.open("f", os.O_RDWR), 0); m[:3] = b"new"; os.fsync(put("backup", b"old")); sync("."); m.flush()`)},
}

func (w way) try(t *testing.T, flags ...string) string {
	u := newMountingUser(t)
	if strings.HasPrefix(w.run, "python3") {
		_, err := exec.LookPath("python3")
		need(t, err)
	}
	args := slices.Concat([]string{"-o", "out", "--run", w.run}, flags, strings.Fields(w.flags))
	for flag, command := range map[string]string{"--setup": w.setup, "--verify": w.verify} {
		if command != "" {
			args = append([]string{flag, command}, args...)
		}
	}
	if u.record(0, args...); w.failure == "" {
		return u.check(checker.OK, "out")
	}
	report := u.check(checker.Violated, "out")
	u.wantText(report, w.failure)
	return report
}

func TestWaysToSave(t *testing.T) {
	for _, w := range ways {
		t.Run(w.name, func(t *testing.T) {
			if report := w.try(t); w.failure == "" && !strings.Contains(report, "none left out") {
				t.Errorf("states were left out:\n%s", report)
			}
		})
	}
}

func TestCommandsRunOnKernelFilesystems(t *testing.T) {
	for _, c := range []struct {
		fs kernelfs.Type
		way
	}{
		{kernelfs.XFS, way{name: "sed", setup: oneFile, run: "sed -i s/1/x/ f", failure: "leave f empty"}},
		{kernelfs.Ext4, way{name: "not durable", setup: oneFile, run: "seq 9 >t && sync t && mv t f", flags: "--commit immediate", failure: "as before"}},
		{kernelfs.Ext4, way{name: "two versions", setup: oneFile, run: "for n in 1 2; do seq $n >t && sync t && mv t f; done"}},
		{kernelfs.Btrfs, way{name: "a pair", setup: twoFiles, verify: verifyPair, run: "echo 2 >v2 && echo v2 >t && sync v2 t && mv t current && sync ."}},
	} {
		t.Run(c.name, func(t *testing.T) {
			need(t, kernelfs.Available(c.fs))
			c.try(t, "--fs", "kernel:"+string(c.fs), "--states", "6")
		})
	}
}

func TestACommandThatTestsNothingIsRefused(t *testing.T) {
	for name, c := range map[string]struct{ run, verify, flags, want string }{
		"it fails":                 {run: "echo x >f; echo oops; exit 3", want: "exit status 3, with no fault injected\nits output:\noops"},
		"it changes nothing":       {run: "cat f; touch t; rm t; sync .", want: "changed nothing"},
		"it changes only a mode":   {run: "chmod 600 f", want: "only --verify could judge"},
		"it hangs":                 {run: "sleep 60", flags: "--timeout 300ms", want: "stopped after --timeout"},
		"it floods":                {run: "yes", want: "printing too much"},
		"the end is rejected":      {run: "echo x >f", verify: "echo bad; false", want: "must accept what --run leaves"},
		"it is never the same":     {run: "date +%N >t; sync t; mv t f", flags: "--faults", want: "other bytes in f each time"},
		"it has a workload's flag": {run: "echo x >f", flags: "--swarm", want: "--swarm is for a store's workload"},
	} {
		t.Run(name, func(t *testing.T) {
			u, args := newMountingUser(t), append([]string{"--setup", oneFile, "--run", c.run}, strings.Fields(c.flags)...)
			if c.verify != "" {
				args = append(args, "--verify", c.verify)
			}
			u.wantText(u.record(2, args...), c.want)
		})
	}
}

func TestAVerifyThatCannotFailIsInconclusive(t *testing.T) {
	u := newMountingUser(t)
	u.record(0, "--run", "echo x >f", "--verify", "cat f; true", "-o", "out")
	u.wantText(u.check(checker.Inconclusive, "out"), "cannot fail")
}

func TestAVerifyThatMisbehavesIsEndedAndReported(t *testing.T) {
	const good = `grep -qx -e 2000 -e x f || `
	for _, w := range []way{
		{name: "it hangs", verify: good + "sleep 60", flags: "--timeout 500ms", failure: "hang"},
		{name: "it floods", verify: good + "yes", failure: "print"},
	} {
		w.setup, w.run = oneFile, "echo x >f"
		t.Run(w.name, func(t *testing.T) { w.try(t) })
	}
	t.Run("it leaves children", func(t *testing.T) {
		marker := filepath.Join(t.TempDir(), "alive")
		report := way{setup: oneFile, run: "echo x >t; sync t; mv t f", verify: "setsid flock " + marker + " sleep 60 & " + good + "false"}.try(t)
		if !strings.Contains(report, "processes behind") || exec.Command("flock", "-n", marker, "true").Run() != nil {
			t.Errorf("a child lives on, or is not reported:\n%s", report)
		}
	})
}

func TestAllCommandsSeeOnePathAndAFreshState(t *testing.T) {
	way{
		setup: "pwd -P >path", run: `[ "$(pwd -P)" = "$(cat path)" ] && for n in 1 2 3; do echo $n >f$n; done`, flags: "-j 3",
		verify: `[ "$(pwd -P)" = "$(cat path)" ] && [ "$POWERCUT_DIR" = "$(cat path)" ] && [ ! -e mine ] && mkdir mine && rm path`,
	}.try(t)
}

func TestAHeadersCommandsAreNotRun(t *testing.T) {
	u := newMountingUser(t)
	flags := []string{"--run", "echo x >f", "--verify", "grep -q x f"}
	u.record(0, append(flags, "-o", "out")...)
	replay := []string{"--replay", u.histories("out")[0]}
	u.wantText(u.record(2, replay...), "--run 'echo x >f' --verify 'grep -q x f'")
	u.wantText(u.record(2, append(replay, flags[:2]...)...), "--verify 'grep -q x f'")
	u.wantText(u.record(0, append(replay, flags...)...), "was violation (rejected), now violation")
}
