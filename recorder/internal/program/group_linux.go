package program

import (
	"errors"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// ownGroup gives the program a process group of its own, and has it die with
// this process. Its orphans become this process's children, to be waited for.
func ownGroup(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // fails only before Linux 3.4
}

func killGroup(leader *os.Process) {
	_ = unix.Kill(-leader.Pid, unix.SIGKILL) // fails only if the group is empty
}

// reapGroup waits for the rest of a killed group. Until then one of them may
// hold a lock, or mapped pages that the kernel has yet to write back.
func reapGroup(leader *os.Process) {
	for {
		if _, err := unix.Wait4(-leader.Pid, nil, 0, nil); err != nil && !errors.Is(err, unix.EINTR) {
			return
		}
	}
}
