package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

// asProgram makes the test binary act as check, so that tests can kill it.
const asProgram = "POWERCUT_TEST_AS_CHECK"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	os.Exit(m.Run())
}

const (
	putThenPowerCut = `{"type":"header","format":1,"commit":"sync","writes":"instant"}
{"type":"invoke","id":1,"op":"put","obj":0,"seq":1,"length":32,"sync":%v}
{"type":"complete","id":1,"status":"ok"}
{"type":"outage","kind":"power","detail":%q}
{"type":"invoke","id":2,"op":"read","obj":0}
{"type":"complete","id":2,"status":"ENOENT"}
`
	end = `{"type":"end"}` + "\n"
)

var (
	passing = fmt.Sprintf(putThenPowerCut, false, "a") + end
	failing = fmt.Sprintf(putThenPowerCut, true, "a") + end
)

// inFolderWith changes to a new folder that holds the given files.
func inFolderWith(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for path, content := range files {
		must(t, os.MkdirAll(filepath.Dir(path), 0o777))
		must(t, os.WriteFile(path, []byte(content), 0o666))
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantCheck runs check, looks for a phrase in all that it prints, and returns its stdout.
func wantCheck(t *testing.T, env map[string]string, args string, status int, phrase string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	got := app{&stdout, &stderr, func(name string) string { return env[name] }}.run(strings.Fields(args))
	if all := stdout.String() + stderr.String(); got != status || !strings.Contains(all, phrase) || strings.Contains(all, "\x1b") {
		t.Errorf("check %s: exit %d, want %d and %q\n%s", args, got, status, phrase, all)
	}
	return stdout.String()
}

func TestExitStatus(t *testing.T) {
	inFolderWith(t, map[string]string{
		"ok.jsonl": passing, "lost.jsonl": failing, "short.jsonl": strings.TrimSuffix(passing, end), "junk.jsonl": "junk", "empty/notes": "",
	})
	for _, c := range []struct {
		args   string
		status int
		phrase string
	}{
		{"ok.jsonl", 0, "PASS: 1 history"},
		{"ok.jsonl -v -j 1", 0, "ok.jsonl: 1 write"},
		{"ok.jsonl --floor power=acked", 1, "with power=acked"},
		{"ok.jsonl short.jsonl", 3, "INCONCLUSIVE"},
		{"ok.jsonl short.jsonl junk.jsonl", 2, "line 1"},
		{".", 1, "4 histories"},
		{"lost.jsonl nowhere", 1, "nowhere"},
		{"", 2, "Run record first"},
		{"empty", 2, "no history found"},
		{"nowhere", 2, "nowhere"},
		{"--help", 0, "Examples:"},
		{"--version", 0, "model"},
		{"--flor x", 2, "unknown flag"},
		{"--floor power=always", 2, "durable, synced or acked"},
		{"-j 0", 2, "1 or more"},
		{"ok.jsonl --baseline=", 2, "not empty"},
		{"ok.jsonl --html --json", 2, "looks like a flag"},
		{"--junit lost.jsonl ok.jsonl", 2, "the name of a history"},
		{"ok.jsonl --baseline nowhere", 2, "baseline nowhere"},
		{"ok.jsonl --dump --json", 2, "does not go with --json"},
		{"--dump junk.jsonl", 2, "junk.jsonl: line 1"},
		{"ok.jsonl --junit ok.jsonl/j.xml", 2, "--junit"},
		{"ok.jsonl --html ok.jsonl", 2, "--html"},
		{"lost.jsonl --archive ok.jsonl", 2, "--archive"},
	} {
		wantCheck(t, nil, c.args, c.status, c.phrase)
	}
}

func TestADashIsTheStandardInput(t *testing.T) {
	inFolderWith(t, map[string]string{"lost.jsonl": failing, "-": passing})
	defer func(stdin *os.File) { os.Stdin = stdin }(os.Stdin)
	for _, args := range []string{"-", "- --dump"} {
		file, err := os.Open("lost.jsonl")
		must(t, err)
		os.Stdin = file
		if args == "-" {
			wantCheck(t, nil, args, 1, "lost-write")
		} else {
			wantCheck(t, nil, args, 0, `"sync":true`)
		}
		must(t, file.Close())
	}
}

func TestFromARedCheckToChangedVerdicts(t *testing.T) {
	inFolderWith(t, map[string]string{"runs/latest/ok.jsonl": passing, "runs/latest/lost.jsonl": failing})
	github := map[string]string{"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": "summary.md"}
	results := wantCheck(t, github, "--json --archive kept --html out --junit out/junit.xml", 1, "::error title=violation")
	for line := range strings.Lines(results) {
		if !json.Valid([]byte(line)) {
			t.Errorf("--json printed %q", line)
		}
	}
	if want := `"verdict":"violation","violations":[{"rule":"lost-write","obj":0,"id":2`; !strings.Contains(results, want) {
		t.Errorf("no %s in\n%s", want, results)
	}
	for _, path := range []string{"summary.md", "out/index.html", "out/lost.html", "out/junit.xml"} {
		if data, err := os.ReadFile(path); !bytes.Contains(data, []byte("lost-write")) {
			t.Errorf("%s does not name the rule: %v", path, err)
		}
	}
	if dump := wantCheck(t, nil, "--dump kept", 0, ""); dump != failing {
		t.Errorf("the archived history is\n%s", dump)
	}

	must(t, os.Rename("runs/latest", "moved"))
	must(t, os.WriteFile("moved/before.jsonl", []byte(results), 0o666))
	wantCheck(t, nil, "moved --baseline moved/before.jsonl", 0, "PASS: 0 changed, 2 unchanged")
	wantCheck(t, nil, "kept moved/ok.jsonl --baseline moved/before.jsonl", 0, "2 unchanged")
	wantCheck(t, nil, "moved --baseline moved/before.jsonl --floor power=acked", 1, "ok -> violation (lost-write)")
}

// manyFailures changes to a folder whose runs/latest holds failures with long details.
func manyFailures(t *testing.T) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("needs a POSIX shell")
	}
	files := map[string]string{}
	for i := range 12 {
		files[fmt.Sprintf("runs/latest/h%d.jsonl", i)] = fmt.Sprintf(putThenPowerCut, true, strings.Repeat("x", 1<<i*20)) + end
	}
	inFolderWith(t, files)
}

func program(t *testing.T, script string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	cmd := exec.Command("sh", "-c", script, self)
	cmd.Env = []string{asProgram + "=1"}
	return cmd
}

// wantWholeArchive checks that every file in the archive is whole, and that a
// repeat completes it.
func wantWholeArchive(t *testing.T) {
	t.Helper()
	must(t, os.MkdirAll("kept", 0o777))
	must(t, os.Rename("kept", "interrupted"))
	wantCheck(t, nil, "--archive kept", 1, "archived")
	files, _ := filepath.Glob("interrupted/h*")
	for _, path := range files {
		got, _ := os.ReadFile(path)
		if want, err := os.ReadFile(filepath.Join("kept", filepath.Base(path))); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s is not whole: %v", path, err)
		}
	}
	wantCheck(t, nil, "--archive interrupted", 1, "archived")
	wantCheck(t, nil, "interrupted", 1, "12 histories, 12 violation")
}

func TestKilledWhileArchiving(t *testing.T) {
	manyFailures(t)
	for files := 1; files < 36; files += 5 {
		cmd := program(t, `exec "$0" --archive kept`)
		must(t, cmd.Start())
		for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(100 * time.Microsecond) {
			if present, _ := os.ReadDir("kept"); len(present) >= files {
				break
			}
		}
		_ = cmd.Process.Kill() // it may have finished
		_ = cmd.Wait()
	}
	wantWholeArchive(t)
}

func TestFullDisk(t *testing.T) {
	manyFailures(t)
	cmd := program(t, `ulimit -f 8 && exec "$0" --archive kept --html pages --junit junit.xml`)
	out, _ := cmd.CombinedOutput()
	for _, flag := range []string{"--archive", "--html", "--junit"} {
		if cmd.ProcessState.ExitCode() != exitError || !bytes.Contains(out, []byte("check: "+flag)) {
			t.Errorf("exit %d, and no word on %s", cmd.ProcessState.ExitCode(), flag)
		}
	}
	for _, pattern := range []string{"junit.xml", "pages/*", "kept/.*", ".*"} {
		if partial, _ := filepath.Glob(pattern); len(partial) > 0 {
			t.Errorf("left behind: %v", partial)
		}
	}
	wantWholeArchive(t)
}
