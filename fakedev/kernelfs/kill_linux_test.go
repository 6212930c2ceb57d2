package kernelfs_test

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/fakedev/disk"
	"github.com/powercut/powercut/fakedev/kernelfs"
)

const victimVar = "KERNELFS_TEST_VICTIM"

func TestMain(m *testing.M) {
	if fs := os.Getenv(victimVar); fs != "" {
		cutForEver(kernelfs.Type(fs), os.Args[1])
	}
	os.Exit(m.Run())
}

// cutForEver prints how its disks are named. It always has a thread that waits for a
// held request, and another at some point of mounting, writing or unmounting.
func cutForEver(fs kernelfs.Type, dir string) {
	image := get(kernelfs.Format(fs, kernelfs.DefaultSize))
	held := filepath.Join(dir, "held")
	d := image.Disk(kernelfs.Config{Overlap: rand.N(2) == 0})
	m := get(d.Mount(held, ""))
	file := get(os.ReadFile(filepath.Join("/sys/block", filepath.Base(mountsAt(held)[0].Source), "loop/backing_file")))
	d.Watch(func(disk.Request) bool {
		fmt.Println(strings.TrimRight(string(file), "0123456789\n"))
		select {}
	})
	go func() { _ = write(m, "f", "held", os.O_SYNC) }()
	for {
		d := image.Disk(kernelfs.Config{Overlap: rand.N(2) == 0})
		m := get(d.Mount(filepath.Join(dir, "busy"), ""))
		check(write(m, "f", "data", os.O_SYNC))
		image = durable(d)
		check(m.Unmount())
	}
}

// victim is a process in cutForEver.
type victim struct {
	*exec.Cmd
	dir, disks string
}

func startVictim(t *testing.T, fs kernelfs.Type) victim {
	empty(t, fs)
	v := victim{dir: t.TempDir()}
	check(os.Mkdir(filepath.Join(v.dir, "held"), 0o700))
	check(os.Mkdir(filepath.Join(v.dir, "busy"), 0o700))
	v.Cmd = exec.Command(os.Args[0], v.dir)
	v.Env = append(os.Environ(), victimVar+"="+string(fs))
	output := bufio.NewReader(get(v.StdoutPipe()))
	check(v.Start())
	v.disks = strings.Trim(get(output.ReadString('\n')), "/\n")
	time.Sleep(rand.N(50 * time.Millisecond))
	return v
}

// mentions lists the files that match a pattern and name the victim's disks.
func (v victim) mentions(pattern string) (found []string) {
	for _, name := range get(filepath.Glob(pattern)) {
		if text, _ := os.ReadFile(name); strings.Contains(string(text), v.disks) {
			found = append(found, name)
		}
	}
	return found
}

func (v victim) helpers() []string { return v.mentions("/proc/[0-9]*/cmdline") }
func (v victim) loops() []string   { return v.mentions("/sys/block/loop*/loop/backing_file") }

func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !happened(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never happened that " + what)
		}
	}
}

func (v victim) kill(t *testing.T) {
	check(v.Process.Kill())
	eventually(t, "the process died", func() bool { return get(unix.Wait4(v.Process.Pid, nil, unix.WNOHANG, nil)) != 0 })
}

func TestAKillLeavesNothing(t *testing.T) {
	for _, fs := range kernelfs.Types() {
		t.Run(string(fs), func(t *testing.T) {
			v := startVictim(t, fs)
			if len(v.loops()) == 0 || len(v.helpers()) == 0 {
				t.Errorf("the test sees loop devices %v and helpers %v", v.loops(), v.helpers())
			}
			v.kill(t)
			eventually(t, "all was gone", func() bool { return len(mountsAt(v.dir))+len(v.loops())+len(v.helpers()) == 0 })
		})
	}
}

// This is how a container or a CI job ends.
func TestAKillOfTheRelayTooLeavesNoProcessStuck(t *testing.T) {
	v := startVictim(t, kernelfs.Ext4)
	relay := get(strconv.Atoi(filepath.Base(filepath.Dir(v.helpers()[0]))))
	check(unix.Kill(relay, unix.SIGSTOP))
	check(v.Process.Kill())
	check(unix.Kill(relay, unix.SIGKILL))
	v.kill(t)
	for _, name := range []string{"held", "busy", "missing"} {
		check(kernelfs.Detach(filepath.Join(v.dir, name)))
	}
	eventually(t, "all was gone", func() bool { return len(mountsAt(v.dir))+len(v.loops()) == 0 })
}

func TestDetachLeavesOtherMounts(t *testing.T) {
	empty(t, kernelfs.Ext4)
	dir := t.TempDir()
	check(unix.Mount("other", dir, "tmpfs", 0, ""))
	check(kernelfs.Detach(dir))
	if err := unix.Unmount(dir, 0); err != nil {
		t.Errorf("it was no longer mounted: %v", err)
	}
}
