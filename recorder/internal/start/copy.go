package start

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// inode identifies a file, whatever its names.
type inode struct{ device, number uint64 }

// copy fills the empty folder with a copy of another.
func (f Files) copy(ctx context.Context, from string) error {
	named, err := filepath.Abs(from)
	if err != nil {
		return err
	}
	resolved, err := filepath.EvalSymlinks(named)
	if err != nil {
		return err
	}
	if err := measure(resolved); err != nil {
		return err
	}
	if err := copyTree(ctx, resolved, f.Dir); err != nil {
		return err
	}
	return confine(f.Dir, named, resolved)
}

// copyTree keeps modes, times, hard links, symbolic links, extended attributes and, for root, owners.
func copyTree(ctx context.Context, from, to string) error {
	source, err := os.OpenRoot(from)
	if err != nil {
		return err
	}
	defer source.Close()
	copies := map[inode]string{}
	var finish []func() error
	err = fs.WalkDir(source.FS(), ".", func(name string, _ fs.DirEntry, err error) error {
		if err = errors.Join(err, context.Cause(ctx)); err != nil {
			return err
		}
		info, err := source.Lstat(name)
		if err != nil {
			return err
		}
		path := filepath.Join(to, name)
		if id, shared := sharedInode(info); shared && copies[id] != "" {
			return os.Link(copies[id], path)
		} else if shared {
			copies[id] = path
		}
		finish = append(finish, func() error { return copyMetadata(filepath.Join(from, name), path, info) })
		return copyContent(source, name, path, info)
	})
	// A folder comes after all that is in it, since its mode may forbid changes.
	for _, step := range slices.Backward(finish) {
		if err == nil {
			err = step()
		}
	}
	return err
}

func copyContent(source *os.Root, name, path string, info fs.FileInfo) error {
	switch mode := info.Mode(); {
	case mode.IsDir():
		return os.MkdirAll(path, 0o700)
	case mode&fs.ModeSymlink != 0:
		target, err := source.Readlink(name)
		if err != nil {
			return err
		}
		return os.Symlink(target, path)
	case !mode.IsRegular():
		if err := checkType(name, mode); err != nil {
			return err
		}
		return makeSpecial(path, info)
	}
	in, err := source.Open(name)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, io.LimitReader(in, info.Size()))
	return errors.Join(err, out.Close())
}

// copyMetadata sets the owner first: a change of owner clears set-ID bits and capabilities.
func copyMetadata(from, to string, info fs.FileInfo) error {
	if err := errors.Join(copyOwner(to, info), copyAttributes(from, to)); err != nil || info.Mode()&fs.ModeSymlink != 0 {
		return err
	}
	return errors.Join(os.Chmod(to, info.Mode()), os.Chtimes(to, time.Time{}, info.ModTime()))
}
