//go:build 386 || arm

package supervisor

import "golang.org/x/sys/unix"

const mmapCall = unix.SYS_MMAP2
