package program

// namespace is where a host mounts, and starts its programs. A nil one is this process's own.
//
// A kernel filesystem gets one to itself. It must be open to any user that a server may
// drop to, and unlike FUSE it cannot tell that server from a stranger.
type namespace struct{ work chan func() }

func (n *namespace) run(f func() error) error {
	if n == nil {
		return f()
	}
	result := make(chan error)
	n.work <- func() { result <- f() }
	return <-result
}

func (n *namespace) close() {
	if n != nil {
		close(n.work)
	}
}
