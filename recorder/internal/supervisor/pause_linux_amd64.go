package supervisor

import "golang.org/x/sys/unix"

func init() {
	plain := pausedCall{changesName: true, from: &pathArgs{noArg, 0}, to: &pathArgs{noArg, 1}}
	pausedCalls[unix.SYS_RENAME], pausedCalls[unix.SYS_LINK] = plain, plain
	pausedCalls[unix.SYS_RENAMEAT], pausedCalls[unix.SYS_UNLINK] = betweenDirs, pausedCall{changesName: true}
}
