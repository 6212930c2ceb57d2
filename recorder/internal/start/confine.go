package start

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// confine makes sure that nothing in a folder leads out of it. An absolute link into one
// of the paths under which the folder has been known becomes relative.
func confine(dir string, knownAs ...string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	var links []link
	err = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.Type() != fs.ModeSymlink {
			return checkType(name, entry.Type())
		}
		l := link{name: name}
		if l.target, err = root.Readlink(name); err == nil && filepath.IsAbs(l.target) {
			err = l.makeRelative(root, knownAs)
		}
		links = append(links, l)
		return err
	})
	// One link may lead through another, so all are relative before any is checked.
	for _, l := range links {
		if err == nil {
			err = l.check(root)
		}
	}
	return err
}

func checkType(name string, mode fs.FileMode) error {
	if mode&(fs.ModeDevice|fs.ModeIrregular) != 0 {
		return fmt.Errorf("%s is a device, which no outage would reach", name)
	}
	return nil
}

type link struct{ name, target string }

func (l *link) outside() error {
	return fmt.Errorf("the link %s -> %s leads outside the folder, where no outage would reach", l.name, l.target)
}

func (l *link) makeRelative(root *os.Root, knownAs []string) error {
	const slash = string(filepath.Separator)
	for _, dir := range knownAs {
		if rest, inside := strings.CutPrefix(l.target+slash, dir+slash); inside {
			// It is not cleaned: "a/.." is not "." if a is a link.
			up := strings.Repeat(".."+slash, strings.Count(l.name, "/"))
			if l.target = strings.Trim(up+rest, slash); l.target == "" {
				l.target = "."
			}
			return l.rewrite(root)
		}
	}
	return l.outside()
}

// rewrite gives the link its new target, in a read-only folder too.
func (l *link) rewrite(root *os.Root) error {
	dir := filepath.Dir(l.name)
	parent, parentErr := root.Lstat(dir)
	old, err := root.Lstat(l.name)
	if err = errors.Join(parentErr, err); err != nil {
		return err
	}
	return errors.Join(
		root.Chmod(dir, parent.Mode()|0o700), root.Remove(l.name), root.Symlink(l.target, l.name),
		copyOwner(filepath.Join(root.Name(), l.name), old), root.Chmod(dir, parent.Mode()),
	)
}

// check resolves the link as the kernel would, but through [os.Root], which refuses to
// step outside. A link to nothing is judged by its text.
func (l *link) check(root *os.Root) error {
	_, err := root.Stat(l.name)
	dangling := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
	if err == nil || dangling && filepath.IsLocal(filepath.Join(filepath.Dir(l.name), l.target)) {
		return nil
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok && !dangling {
		return fmt.Errorf("cannot tell where the link %s -> %s leads: %w", l.name, l.target, errno)
	}
	return l.outside()
}
