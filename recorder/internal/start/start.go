// Package start makes the files that a store finds when it is first opened: a copy of
// the user's folder, as the user's setup command has left it.
//
// They are made once, in a private folder on the host, from which each worker loads
// them. That folder is within the size limit, and no link in it leads outside.
package start

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Recipe says how the starting files are made. With the zero Recipe there are none.
type Recipe struct {
	From  string `json:"from,omitempty"`  // a folder, which is only read
	Setup string `json:"setup,omitempty"` // a command, for sh -c
}

// Flags returns the words of a command line that give the recipe.
func (r Recipe) Flags() (words []string) {
	if r.From != "" {
		words = append(words, "--from", r.From)
	}
	if r.Setup != "" {
		words = append(words, "--setup", r.Setup)
	}
	return words
}

// Check says why From cannot be used by a run that writes its histories to output.
func (r Recipe) Check(output string) error {
	if r.From == "" {
		return nil
	}
	from, err := os.Stat(r.From)
	switch {
	case err != nil:
		return fmt.Errorf("--from: %w", err)
	case !from.IsDir():
		return fmt.Errorf("--from %s: not a folder", r.From)
	case holds(from, output):
		return fmt.Errorf("--from %s must not change, but the histories would go into it: choose another folder with -o", r.From)
	case holds(from, os.TempDir()):
		return fmt.Errorf("--from %s must not change, but it holds the temporary folder: choose another with TMPDIR", r.From)
	}
	return nil
}

// holds reports whether a path, which need not exist yet, is in a folder.
func holds(folder fs.FileInfo, path string) bool {
	path, _ = filepath.Abs(path) // without a working directory, nothing is written either
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			path = resolved
		}
		if info, err := os.Stat(path); err == nil && os.SameFile(info, folder) {
			return true
		}
	}
	return false
}

// Files is the starting files on the host. Its zero value is none.
type Files struct {
	Dir     string
	scratch string
	place   string // where the setup command sees them
}

// Place returns the path under which the setup command saw the files, for other commands to
// see them there too. Nothing is there now, and any user who knows it can reach it.
func (f Files) Place() (string, error) {
	if f.scratch == "" {
		return "", nil
	}
	return f.place, os.Chmod(f.scratch, 0o711)
}

// Make carries out a recipe that has passed [Recipe.Check].
func Make(ctx context.Context, r Recipe) (_ Files, err error) {
	if r == (Recipe{}) {
		return Files{}, nil
	}
	temp, err := filepath.Abs(os.TempDir())
	if err == nil {
		temp, err = filepath.EvalSymlinks(temp)
	}
	if err != nil {
		return Files{}, err
	}
	scratch, err := os.MkdirTemp(temp, "powercut-start-")
	if err != nil {
		return Files{}, err
	}
	f := Files{Dir: filepath.Join(scratch, rand.Text()), scratch: scratch, place: filepath.Join(scratch, rand.Text())}
	defer func() {
		if err != nil {
			err = errors.Join(err, f.Remove())
		}
	}()
	if err := errors.Join(os.Mkdir(f.Dir, 0o700), os.Chmod(f.Dir, 0o755)); err != nil { // whatever the umask
		return Files{}, err
	}
	if r.From != "" {
		if err := f.copy(ctx, r.From); err != nil {
			return Files{}, fmt.Errorf("--from %s: %w", r.From, err)
		}
	}
	if strings.TrimSpace(r.Setup) != "" {
		if err := f.setUp(ctx, r.Setup); err != nil {
			return Files{}, fmt.Errorf("--setup: %w", err)
		}
	}
	return f, nil
}

// Remove deletes the files.
func (f Files) Remove() error {
	if f.scratch == "" || os.RemoveAll(f.scratch) == nil {
		return nil
	}
	// Only root can empty a folder that is read-only. RemoveAll reports what this misses.
	_ = filepath.WalkDir(f.scratch, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(f.scratch)
}
