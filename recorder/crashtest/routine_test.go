package crashtest_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/fakedev/vfs"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder"
	"github.com/powercut/powercut/recorder/crashtest"
)

// saving is a way to save a file. Each field leaves out one thing that a correct one does.
type saving struct{ noSync, noDirSync, inPlace, deaf, retries bool }

func (s saving) save(fsys vfs.FS, name, text string) error {
	temp := name + ".tmp"
	if s.inPlace {
		temp = name
	}
	file, err := fsys.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
	if err != nil {
		return err
	}
	if _, err = io.WriteString(file, text); s.deaf {
		err = nil
	}
	if err == nil && !s.noSync {
		if err = file.Sync(); err != nil && s.retries {
			err = file.Sync()
		}
	}
	if err = errors.Join(err, file.Close()); err == nil && !s.inPlace {
		err = fsys.Rename(temp, name)
	}
	if err == nil && !s.noDirSync {
		err = fsys.SyncDir(".")
	}
	return err
}

var (
	oldText = strings.Repeat("old ", 1500)
	newText = strings.Repeat("NEW!", 1500)
)

func (s saving) routine(name string) recorder.Routine {
	return recorder.Routine{
		Name: name, Commit: histories.CommitImmediate,
		Setup: func(fsys vfs.FS) error { return saving{}.save(fsys, "config", oldText) },
		Run:   func(fsys vfs.FS, _ io.Writer) error { return s.save(fsys, "config", newText) },
	}
}

// pair saves some data, and then a pointer to it. It acknowledges that.
func pair(name string, data saving) recorder.Routine {
	return recorder.Routine{
		Name: name,
		Setup: func(fsys vfs.FS) error {
			return errors.Join(saving{}.save(fsys, "v1", "1"), saving{}.save(fsys, "current", "v1"))
		},
		Run: func(fsys vfs.FS, out io.Writer) error {
			if err := data.save(fsys, "v2", "2"); err != nil {
				return err
			}
			if err := (saving{}).save(fsys, "current", "v2"); err != nil {
				return err
			}
			_, err := io.WriteString(out, "saved")
			return err
		},
		Verify: func(fsys vfs.FS, o recorder.Outage) error {
			current, _ := fsys.ReadFile("current")
			data, err := fsys.ReadFile(string(current))
			if err != nil || "v"+string(data) != string(current) || bytes.Contains(o.Output, []byte("saved")) && string(data) != "2" {
				return fmt.Errorf("current is %q, and that holds %q", current, data)
			}
			return nil
		},
	}
}

// loop replaces that many files, and forgets the sync of one.
func loop(name string, files, forgotten int) recorder.Routine {
	each := func(fsys vfs.FS, text string, forgotten int) error {
		for i := range files {
			if err := (saving{noSync: i == forgotten}).save(fsys, fmt.Sprint("file-", i), text); err != nil {
				return err
			}
		}
		return nil
	}
	return recorder.Routine{
		Name:  name,
		Setup: func(fsys vfs.FS) error { return each(fsys, "old", -1) },
		Run:   func(fsys vfs.FS, _ io.Writer) error { return each(fsys, "new", forgotten) },
		Verify: func(fsys vfs.FS, _ recorder.Outage) error {
			for _, i := range []int{0, files / 2} {
				if data, _ := fsys.ReadFile(fmt.Sprint("file-", i)); string(data) != "old" && string(data) != "new" {
					return fmt.Errorf("file %d holds %q", i, data)
				}
			}
			return nil
		},
	}
}

func routines() []recorder.Target {
	panics, hangs, chatty := pair("verify-panics", saving{noDirSync: true}), pair("verify-hangs", saving{noDirSync: true}), saving{}.routine("many-calls")
	verify := panics.Verify
	panics.Verify = func(fsys vfs.FS, o recorder.Outage) error {
		if err := verify(fsys, o); err != nil {
			panic(err)
		}
		return nil
	}
	hangs.Verify = func(fsys vfs.FS, o recorder.Outage) error {
		if verify(fsys, o) != nil {
			select {}
		}
		return nil
	}
	chatty.Run = func(fsys vfs.FS, _ io.Writer) (err error) {
		for i := 0; i < 12_000 && err == nil; i++ {
			err = saving{noSync: i == 11_000}.save(fsys, "config", fmt.Sprint(i))
		}
		return err
	}
	return []recorder.Target{
		saving{}.routine("save"), saving{noSync: true}.routine("save-no-sync"), saving{noDirSync: true}.routine("save-no-dir-sync"),
		saving{inPlace: true}.routine("save-in-place"), saving{deaf: true}.routine("save-deaf"), saving{retries: true}.routine("save-retries"),
		pair("pair", saving{}), pair("pair-unordered", saving{noDirSync: true}), loop("loop", 1000, -1), loop("loop-one-sync", 1000, 500),
		panics, hangs, chatty,
	}
}

// tryRoutine records a routine, and wants a report with that text, or with "" a pass.
func tryRoutine(t *testing.T, flags, failure string) string {
	u := newUser(t)
	u.record(0, slices.Concat([]string{"-o", "out", "--target"}, strings.Fields(flags))...)
	if failure == "" {
		return u.check(checker.OK, "out")
	}
	report := u.check(checker.Violated, "out")
	u.wantText(report, failure)
	return report
}

func TestWaysToSaveInGo(t *testing.T) {
	for flags, failure := range map[string]string{
		"save --fs posix,ext4 --faults": "",
		"pair --faults -j 2":            "",
		"pair-unordered --fs ext4":      "", // there, names land in order
		"save-deaf":                     "",
		"save-retries":                  "",

		"save-no-sync":                "leave config empty",
		"save-no-dir-sync":            "rename config.tmp -> config",
		"save-in-place":               "--verify",
		"save-deaf --faults enospc":   "ENOSPC",
		"save-retries --faults fsync": "fails with EIO",
		"pair-unordered":              `current is "v2", and that holds ""`,
		"save --lying-disk":           "config",
	} {
		t.Run(flags, func(t *testing.T) { tryRoutine(t, flags, failure) })
	}
}

func TestOneMissingSyncInALoopIsFoundOnASmallBudget(t *testing.T) {
	for flags, failure := range map[string]string{"loop --states 100": "", "loop-one-sync --states 100": "file 500 holds"} {
		t.Run(flags, func(t *testing.T) {
			if report := tryRoutine(t, flags, failure); !strings.Contains(report, "some left out") {
				t.Errorf("the report does not say what was left out:\n%s", report)
			}
		})
	}
}

func TestALongRunKeepsThePointsThatAreUnlikeTheRest(t *testing.T) {
	tryRoutine(t, "many-calls --states 500", "leave config empty")
}

func TestAVerifyThatPanicsOrHangsIsReported(t *testing.T) {
	for flags, failure := range map[string]string{"verify-panics": "panic: current is", "verify-hangs --timeout 300ms": "hang"} {
		t.Run(flags, func(t *testing.T) { tryRoutine(t, flags, failure) })
	}
}

func TestShardsShareARoutinesStates(t *testing.T) {
	u := newUser(t)
	for _, shard := range []string{"0", "1"} {
		u.record(0, "--target", "pair", "--fs", "posix,ext4", "--faults", "--shard", shard+"/2", "-o", shard)
	}
	u.check(checker.Inconclusive, "0")
	u.wantText(u.check(checker.OK, "0", "1"), "4 histories", "none left out")
}

func TestARoutinesFailureIsExportedAndReplays(t *testing.T) {
	u := newUser(t)
	u.record(0, "--target", "save-no-sync", "-o", "out")
	_, command, _ := strings.Cut(u.check(checker.Violated, "out"), "cp -a ")
	if data, err := os.ReadFile(strings.Fields(command)[0] + "/config"); err != nil || len(data) > 0 {
		t.Errorf("the exported file holds %d bytes: %v", len(data), err)
	}
	u.wantText(u.record(0, "--replay", u.histories("out")[0]), "came out the same", "now violation")
	u.wantText(u.record(2, "--shrink", u.histories("out")[0]), "nothing to shrink")
}

func TestRunTakesARoutine(t *testing.T) { crashtest.Run(t, pair("pair", saving{}), "--faults") }
