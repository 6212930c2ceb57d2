package fusefs_test

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/fakedev/faultfs"
)

const nobody = 65534

// mountForOthers mounts where the folders above keep nobody out.
func mountForOthers(t *testing.T, fsys *faultfs.FS) string {
	if os.Geteuid() != 0 && os.Getenv("POWERCUT_NO_SKIP") != "1" {
		t.Skip("only root can become another user")
	}
	dir, _ := mount(t, fsys)
	must(t, os.Chmod(filepath.Dir(dir), 0o711))
	return dir
}

var dropToNobody = program("drop to another user", func() {
	check(errors.Join(os.WriteFile("private", nil, 0o600), os.WriteFile("public", []byte("x"), 0o644), os.Mkdir("data", 0o700)))
	check(errors.Join(os.Chown("data", nobody, 7), os.Chmod("data", 0o700|fs.ModeSetgid)))
	check(errors.Join(syscall.Setgid(nobody), syscall.Setuid(nobody)))
	_, err := os.ReadFile("private")
	wantErr(err, unix.EACCES)
	wantErr(os.Remove("public"), unix.EACCES)
	file := create("data/f", 0)
	check(file.Chmod(0o755 | fs.ModeSetuid))
	get(file.WriteString("x"))
})

func TestAServerCanDropToAnotherUser(t *testing.T) {
	fsys := faultfs.New()
	run(t, dropToNobody, mountForOthers(t, fsys))
	info := get(fsys.Stat("data/f"))
	if owner := info.Sys().(faultfs.Inode).Owner; owner != (faultfs.Owner{UID: nobody, GID: 7}) || info.Mode() != 0o755 {
		t.Errorf("its file has owner %v and mode %v", owner, info.Mode())
	}
}

func TestNoOtherUserGetsIn(t *testing.T) {
	fsys := faultfs.New()
	must(t, get(fsys.OpenFile("public", os.O_CREATE, 0o666)).Close())
	dir := mountForOthers(t, fsys)
	for script, admitted := range map[string]bool{
		`cat "$0/public"; ls "$0"`: true,
		// The reader waits until it is an orphan, which no longer descends from the server.
		`(while kill -0 $$ 2>/dev/null; do sleep 0.01; done; cat "$0/public"; ls "$0") &`: false,
	} {
		cmd := exec.Command("sh", "-c", script, dir)
		cmd.Env, cmd.SysProcAttr = []string{"PATH=" + os.Getenv("PATH")}, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		output := string(get(cmd.CombinedOutput()))
		if admitted && output != "public\n" || !admitted && strings.Count(output, "Permission denied") != 2 {
			t.Errorf("%s: %s", script, output)
		}
	}
}

var tryUnmodelled = program("calls that are not modelled", func() {
	wantErr(unix.Setxattr(".", "system.posix_acl_default", []byte("\x02\x00\x00\x00"+
		"\x01\x00\x07\x00\xff\xff\xff\xff\x04\x00\x05\x00\xff\xff\xff\xff\x20\x00\x05\x00\xff\xff\xff\xff"), 0), unix.EOPNOTSUPP)
	const noAccessTime = 0x80
	wantErr(unix.IoctlSetPointerInt(int(create("f", 0).Fd()), unix.FS_IOC_SETFLAGS, noAccessTime), unix.ENOTTY)
})

func TestCallsThatAreNotModelledAreNoted(t *testing.T) {
	fsys := faultfs.New()
	dir, _ := mount(t, fsys)
	run(t, tryUnmodelled, dir)
	var noted []string
	for _, call := range fsys.Calls() {
		if call.Op == faultfs.OpUnmodelled {
			noted = append(noted, call.Name)
		}
	}
	if len(noted) != 2 || !strings.Contains(noted[0], "access control list") || !strings.Contains(noted[1], "chattr") {
		t.Errorf("noted %q", noted)
	}
}
