package sweep

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"

	"github.com/powercut/powercut/histories/tooling/lastrun"
)

// LinkLatest points [lastrun.Latest] at a folder beside it. It makes a junction, because
// a symbolic link needs a privilege that most users lack.
func LinkLatest(dir string) error {
	if err := os.Remove(lastrun.Latest); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if output, err := exec.Command("cmd", "/c", "mklink", "/J", lastrun.Latest, dir).CombinedOutput(); err != nil {
		return fmt.Errorf("linking %s: %w: %s", lastrun.Latest, err, output)
	}
	return nil
}
