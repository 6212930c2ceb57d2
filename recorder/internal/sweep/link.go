//go:build !windows

package sweep

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/powercut/powercut/histories/tooling/atomicfile"
	"github.com/powercut/powercut/histories/tooling/lastrun"
)

// LinkLatest points [lastrun.Latest] at a folder beside it.
func LinkLatest(dir string) error {
	temp := atomicfile.TempName(lastrun.Latest)
	if err := os.Symlink(filepath.Base(dir), temp); err != nil {
		return err
	}
	if err := os.Rename(temp, lastrun.Latest); err != nil {
		return errors.Join(err, os.Remove(temp))
	}
	return nil
}
