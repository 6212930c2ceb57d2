package fusefs

import (
	"testing"

	"github.com/powercut/powercut/fakedev/internal/fusemount"
)

// ForgoPrivileges makes the package act as for an ordinary user during a test.
func ForgoPrivileges(t *testing.T) {
	was := fusemount.Privileged
	fusemount.Privileged = func() bool { return false }
	t.Cleanup(func() { fusemount.Privileged = was })
}
