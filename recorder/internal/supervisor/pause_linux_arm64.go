package supervisor

import "golang.org/x/sys/unix"

func init() { pausedCalls[unix.SYS_RENAMEAT] = betweenDirs }
