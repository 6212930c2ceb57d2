// Package lastrun is how a bare check finds the sweep that record was last asked for
// in the working directory. It is not for users.
//
// That is runs/latest, unless a note beside it says otherwise. record leaves the note
// before it even reads its flags, so a record that fails, or writes elsewhere, cannot
// leave an older sweep to pass in its place.
package lastrun

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/powercut/powercut/histories/tooling/atomicfile"
)

// Runs holds the runs that were given no folder.
const Runs = "runs"

var (
	// Latest is the link to the newest sweep among them.
	Latest = filepath.Join(Runs, "latest")
	// note holds the folder of a later sweep, or nothing if that has not begun.
	note = filepath.Join(Runs, ".superseded")
)

// Ask notes that a sweep has been asked for.
func Ask() error { return supersede("") }

// Begin notes that the sweep has its manifest in dir.
func Begin(dir string) error {
	latest, latestErr := os.Stat(Latest)
	if info, err := os.Stat(dir); err != nil || latestErr != nil || !os.SameFile(info, latest) {
		return supersede(dir)
	}
	if err := os.Remove(note); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func supersede(dir string) error {
	_, latestErr := os.Lstat(Latest)
	if _, noteErr := os.Lstat(note); latestErr != nil && noteErr != nil {
		return nil //nolint:nilerr // there is nothing that check could find
	}
	if err := atomicfile.Replace(note, []byte(dir)); err != nil {
		return fmt.Errorf("cannot note that %s is out of date: %w", Latest, err)
	}
	return nil
}

// Find returns the folder of the last sweep. The link is resolved, so that the commands
// in a report still work after the next recording.
func Find() (string, error) {
	switch dir, err := os.ReadFile(note); {
	case len(dir) > 0:
		return string(dir), nil
	case err == nil:
		return "", fmt.Errorf("the last record here stopped before it began its sweep, and %s is an older one. Run record again, or name a file or folder", Latest)
	case !errors.Is(err, fs.ErrNotExist):
		return "", err
	}
	dir, err := filepath.EvalSymlinks(Latest)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("no history found: there is no %s here. Run record first, or name a file or folder", Latest)
	}
	return dir, err
}
