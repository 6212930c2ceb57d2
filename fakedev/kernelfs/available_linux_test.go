package kernelfs

import (
	"strings"
	"testing"

	"github.com/powercut/powercut/fakedev/internal/fusemount"
)

func TestAvailableNamesWhatIsMissing(t *testing.T) {
	folders, privileged := mkfsFolders, fusemount.Privileged
	defer func() { mkfsFolders, fusemount.Privileged = folders, privileged }()
	mkfsFolders, fusemount.Privileged = []string{t.TempDir()}, func() bool { return false }
	for fs, wants := range map[string][]string{"xfs": {"mkfs.xfs", "xfsprogs", "root"}, "zfs": {"unknown", "btrfs"}} {
		for _, want := range wants {
			if err := Available(Type(fs)); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want a word of %s", fs, err, want)
			}
		}
	}
}
