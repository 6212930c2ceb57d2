package fusefs

import "testing"

// ForgoPrivileges makes the package act as for an ordinary user during a test.
func ForgoPrivileges(t *testing.T) {
	was := privileged
	privileged = func() bool { return false }
	t.Cleanup(func() { privileged = was })
}
