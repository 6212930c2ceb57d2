package crashtest_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/fakedev/vfs"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder"
	"github.com/powercut/powercut/recorder/crashtest"
	"github.com/powercut/powercut/recorder/kv"
	"github.com/powercut/powercut/recorder/reference"
)

// licensed is a store that opens only beside a file, which it cannot make itself.
func licensed(target recorder.Files) recorder.Files {
	open := target.Open
	target.Name, target.Open = "licensed", func(fsys vfs.FS) (kv.Store, error) {
		if _, err := fsys.ReadFile("licence"); err != nil {
			return nil, err
		}
		return open(fsys)
	}
	return target
}

// licence makes a folder with the file that [licensed] needs.
func licence(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "licence"), []byte("granted"), 0o666); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestEachFilesystemIsAConfiguration(t *testing.T) {
	u := newUser(t)
	common := []string{"--target", "forgetful", "--fs", "posix,ext4", "--seeds", "1-2", "--steps", "300", "--p-large", "0"}
	u.wantText(u.record(0, append(common, "-o", "both")...), "seed 1 (ext4, commit", "seed 2 (posix, commit")
	u.wantText(u.record(0, append(common, "--config", "1", "-o", "second")...), "seed 1 (ext4, commit", "seed 2 (ext4, commit")
	u.wantText(u.record(0, "--replay", "both/seed-1.msgpack"), "seed 1 (ext4, commit")
	u.wantText(u.read("both", "seed-1.msgpack"), `"fs":"ext4"`)
	u.wantText(u.record(2, append(common, "--config", "2")...), "from 0 to 1")
}

func TestTheStartIsDurableEvenOnALyingDisk(t *testing.T) {
	u := newUser(t)
	u.record(0, "--target", "licensed", "--from", licence(t), "--fs", "posix,ext4", "--lying-disk", "--survival", "0", "--seeds", "1-2", "--steps", "500", "-o", "out")
	if text := u.check(checker.Violated, "out"); strings.Contains(text, "no-start") || !strings.Contains(text, "--from ") {
		t.Errorf("want a store that always starts, and a replay with --from:\n%s", text)
	}
}

func TestAStartThatHoldsAKeyIsRefused(t *testing.T) {
	u := newUser(t)
	// The probe reads only two keys, of seed 1.
	key := histories.Naming(0).Keys(4)[3]
	from := t.TempDir()
	fsys, err := vfs.OS(from)
	if err != nil {
		t.Fatal(err)
	}
	store, err := reference.Files().Open(fsys)
	if err == nil {
		err = store.Put(key, []byte("mine"), true)
	}
	if err != nil || store.Close() != nil {
		t.Fatal(err)
	}
	common := []string{"--target", "files", "--from", from, "--seeds", "1-2", "--steps", "500"}
	u.wantText(u.record(2, append(common, "--objects", "4", "-o", "held")...), `already has the key "k3"`)
	u.check(checker.Inconclusive, "held")
	u.record(0, append(common, "--objects", "3", "-o", "free")...)
	u.check(checker.OK, "free")
}

func TestAHeadersStartIsNotTrusted(t *testing.T) {
	u := newUser(t)
	u.record(0, "--target", "licensed", "--from", licence(t), "--lying-disk", "--seed", "9", "--steps", "300", "--p-large", "0", "-o", "out")
	history := u.firstFailure("out")
	u.wantText(u.record(2, "--replay", history), "on a file's word alone", "--from ")
	u.wantText(u.record(2, "--shrink", history), "on a file's word alone", "--from ")
	u.wantText(u.record(2, "--replay", history, "--from", licence(t), "--setup", "true"), "not recorded with --setup")
	u.wantText(u.record(0, "--replay", history, "--from", licence(t)), "now violation (lost-write)")
	u.wantText(u.record(0, "--shrink", history, "--from", licence(t)), "shrunk from")
}

func TestRunTakesAStart(t *testing.T) {
	if os.Getenv(roleVariable) == "user" {
		sound := licensed(reference.Log())
		sound.From = licence(t)
		crashtest.Run(t, sound, "--seeds=1-2", "--steps=500")
		crashtest.Run(t, licensed(forgetful()), "--from", licence(t), "--seeds=1-2", "--steps=500")
		return
	}
	u := newUser(t)
	output := u.failingTest(nil)
	replay := regexp.MustCompile(`env (POWERCUT_REPLAY=\S+) (POWERCUT_CALL=\S+:2)`).FindStringSubmatch(output)
	if replay == nil {
		t.Fatalf("no replay command for the second call in:\n%s", output)
	}
	u.wantText(u.failingTest(nil, replay[1:]...), "was violation (lost-write), now violation")
}
