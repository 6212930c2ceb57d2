package program

import (
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"
)

// newNamespace returns a thread with a mount namespace of its own. What it mounts is there
// only for the processes that it starts, and goes with the last of them.
func newNamespace() (*namespace, error) {
	n := &namespace{work: make(chan func())}
	go n.serve()
	err := n.run(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
			return err
		}
		return unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, "")
	})
	if err != nil {
		n.close()
		return nil, fmt.Errorf("making a mount namespace for the program: %w", err)
	}
	return n, nil
}

// serve locks its thread for good, so that the thread ends with it.
func (n *namespace) serve() {
	runtime.LockOSThread()
	if unix.Gettid() == unix.Getpid() { // that one cannot end, so keep it only while another takes over
		defer runtime.UnlockOSThread()
		done := make(chan struct{})
		go func() { n.serve(); close(done) }()
		<-done
		return
	}
	for f := range n.work {
		f()
	}
}
