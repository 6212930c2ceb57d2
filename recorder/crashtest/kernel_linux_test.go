package crashtest_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/fakedev/kernelfs"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/crashtest"
	"github.com/powercut/powercut/recorder/reference"
)

func needKernel(t *testing.T, types ...kernelfs.Type) {
	for _, fs := range append(types, kernelfs.Ext4) {
		need(t, kernelfs.Available(fs))
	}
}

// newRoot returns a user who can mount ext4 and those types.
func newRoot(t *testing.T, types ...kernelfs.Type) user {
	needKernel(t, types...)
	return newMountingUser(t)
}

// onKernel records one short seed on ext4 into "out", unless the flags say otherwise.
func (u user) onKernel(status int, flags string, more ...string) string {
	u.Helper()
	const usual = "--fs kernel:ext4 --seeds 1 --steps 300 --objects 2 --value-size 256 --p-large 0 --p-fault 0 -j 1 -o out "
	return u.record(status, append(strings.Fields(usual+flags), more...)...)
}

// findOnKernel records one seed after another until one fails, and returns its folder.
func (u user) findOnKernel(flags string) string {
	u.Helper()
	for seed := range 30 {
		dir := "seed-" + strconv.Itoa(seed)
		u.onKernel(0, "--steps 1500 --p-crash 30 --p-kill 0 --p-restart 0 --p-recovery-cut 0 --p-aftershock 0 "+flags, "--seeds", strconv.Itoa(seed), "-o", dir)
		if checker.CheckFile(u.histories(dir)[0], checker.Options{}).Verdict == checker.Violated {
			return dir
		}
	}
	u.Fatal("no seed fails")
	return ""
}

func TestAStorePassesOnEveryFilesystemOfAList(t *testing.T) {
	u := newRoot(t, kernelfs.Types()...)
	output := u.onKernel(0, "--target log --fs ext4,kernel:ext4,kernel:xfs,kernel:btrfs --mount-options noatime --seeds 1-4 --p-crash 8 --p-fault 3")
	u.wantText(output, "(ext4, ", "(kernel:ext4 noatime, ", "(kernel:xfs noatime, ", "(kernel:btrfs noatime, ")
	u.check(checker.OK, "out")
}

func TestRunOnTheKernel(t *testing.T) {
	needKernel(t)
	crashtest.Run(t, reference.Files(), "--fs=kernel:ext4", "--seeds=1", "--steps=400", "--p-large=0")
}

func TestCutsLeaveStatesBetweenAllAndNothing(t *testing.T) {
	for _, fs := range kernelfs.Types() {
		t.Run(string(fs), func(t *testing.T) {
			u := newRoot(t, fs)
			dir := u.findOnKernel("--target expects-order --p-synced 0 --p-sync 0 --fs kernel:" + string(fs))
			u.wantText(u.check(checker.Violated, dir), "the second file is ahead")
			files, _ := filepath.Glob(u.path(dir, "*", "files"))
			if len(files) != 1 {
				t.Fatalf("the evidence is in %v", files)
			}
			evidence, _ := filepath.Rel(u.dir, files[0])
			if first, second := u.read(evidence, "first"), u.read(evidence, "second"); second <= first {
				t.Errorf("the evidence has %q and %q", first, second)
			}
			u.wantText(u.read(evidence, "../calls.txt"), "write back second", "\nfsync\n", "write of ")
		})
	}
}

func TestACommitOvertakesAnAppend(t *testing.T) {
	u := newRoot(t)
	u.wantText(u.check(checker.Violated, u.findOnKernel("--target expects-no-zeros --p-synced 0")), "an append has left zeros")
}

func TestARetriedFsyncWritesNothing(t *testing.T) {
	u := newRoot(t)
	u.wantText(u.check(checker.Violated, u.findOnKernel("--target retries-fsync --faults fsync --p-fault 20")), "has lost its bytes")
}

func TestAKillKeepsThePageCacheUnlessTheDiskHasFailed(t *testing.T) {
	u := newRoot(t)
	u.onKernel(0, "--target log --floor kill=acked --steps 1000 --p-crash 0 --p-kill 12 --p-fault 4")
	u.check(checker.OK, "out")
	faulted, kinds := false, make(map[histories.OutageKind]int)
	for _, e := range u.events(u.histories("out")[0]) {
		if e.Type == histories.Fault && !strings.HasPrefix(e.Failed.Kind.String(), "disk-") {
			t.Errorf("the fault is in %v", e.Failed)
		}
		if e.Type == histories.Outage {
			if kinds[e.Kind]++; faulted != (e.Kind == histories.Power) {
				t.Errorf("%v, and a fault before it: %v", e.Kind, faulted)
			}
		}
		faulted = e.Type == histories.Fault || faulted && e.Type != histories.Outage
	}
	if kinds[histories.Power] == 0 || kinds[histories.Kill] == 0 {
		t.Errorf("the outages were %v", kinds)
	}
}

func TestALyingDiskFailsAndFailsAgain(t *testing.T) {
	u := newRoot(t)
	u.onKernel(0, "--target log --lying-disk --survival 0 --steps 20 --max-inflight 1 --p-synced 100 --p-wait 0 --p-crash 25 --p-recovery-cut 0 --p-aftershock 0")
	u.wantText(u.check(checker.Violated, "out"), "lost-write", "cached write of")
	u.wantText(u.record(0, "--replay", u.firstFailure("out"), "-o", "again"), "kernel:ext4", "now violation")
	u.record(0, "--shrink", u.firstFailure("out"), "--duration", "300ms", "-j", "1", "-o", "small")
	u.firstFailure("small")
}

func TestOnlyTheProgramSeesItsStartingFiles(t *testing.T) {
	u := newRoot(t)
	const look = `cd "$POWERCUT_DIR"; stat -c '%n %u %a' . secret >"$OLDPWD/seen"; grep -c "$PWD" /proc/self/mounts /proc/1/mounts >>"$OLDPWD/seen"; `
	u.onKernel(0, "--steps 1", "--setup", "touch secret; chown 123 . secret; chmod 4750 secret; chmod 701 .", "--exec", look+program("log"))
	u.wantText(u.read("seen"), ". 123 701\nsecret 123 4750\n/proc/self/mounts:1\n/proc/1/mounts:0\n")
}

func TestWhatIsNotTheStoresFaultIsNoVerdict(t *testing.T) {
	for flags, want := range map[string]string{
		"--target log --mount-options nonsense":       "could not be mounted: mounting ext4: option nonsense",
		"--target log --mount-options journal_path=x": "names another device",
		"--target log --faults eio,enospc":            "enospc needs --fs posix or ext4",
		"--target log --fs ext4 --mount-options sync": "need a kernel filesystem",
		"--target log --fs kernel:zfs":                "unknown filesystem",
		"--target log --disk-gib 2000":                "from 1 to",
		"--target finds-no-space":                     "raise --disk-gib: ENOSPC",
		"--target remembering":                        "runs on a block device",
	} {
		t.Run(flags, func(t *testing.T) {
			u := newRoot(t)
			u.wantText(u.onKernel(2, flags), want)
		})
	}
	t.Run("data outside", func(t *testing.T) {
		u := newRoot(t)
		u.wantText(u.onKernel(2, "", "--exec", "POWERCUT_DIR=. "+program("log")), "keeps data outside")
	})
	t.Run("a full disk", func(t *testing.T) {
		u := newRoot(t)
		u.wantText(u.onKernel(2, "--disk-gib 1", "--exec", `fallocate -l 850M "$POWERCUT_DIR/big" && `+program("log")), "raise --disk-gib: it is nearly full")
	})
}

func TestAKilledWorkerLeavesNoDisk(t *testing.T) {
	u := newRoot(t)
	// The program's parent is its reaper, whose parent is the worker.
	const tell = `[ -e found ] || { cat /sys/dev/block/$(mountpoint -d "$POWERCUT_DIR")/loop/backing_file; cut -d' ' -f4 /proc/$PPID/stat; } >found; `
	cmd := u.command("--fs", "kernel:ext4", "--seeds", "1", "--steps", "1000000", "-o", "out", "--exec", `[ -e out/.powercut-*.tmp ] && { `+tell+`}; `+program("log"))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = cmd.Process.Kill() }() // as a rule it has ended
	await := func(what string, done func() bool) {
		for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("waited in vain for " + what)
			}
		}
	}
	var found []string
	await("the program", func() bool {
		text, _ := os.ReadFile(u.path("found"))
		found = strings.Fields(string(text))
		return len(found) == 2
	})
	worker, err := strconv.Atoi(found[1])
	if err != nil || syscall.Kill(worker, syscall.SIGKILL) != nil || cmd.Wait() == nil {
		t.Fatalf("record did not fail at the death of worker %s", found[1])
	}
	await("the loop devices to go", func() bool {
		loops, _ := filepath.Glob("/sys/block/loop*/loop/backing_file")
		for _, loop := range loops {
			if file, _ := os.ReadFile(loop); strings.HasPrefix(string(file), strings.TrimRight(found[0], "0123456789")) {
				return false
			}
		}
		return true
	})
}
