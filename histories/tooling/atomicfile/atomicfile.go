// Package atomicfile makes files appear whole or not at all, whenever the
// process is killed, the disk fills or the power fails. It is not for users.
package atomicfile

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// ErrDiffers reports that a name is taken by a file with other content.
var ErrDiffers = errors.New("a different file already has that name")

// TempName returns a fresh name beside final that is hidden, and that no search
// takes for a history.
func TempName(final string) string {
	return filepath.Join(filepath.Dir(final), ".powercut-"+rand.Text()+".tmp")
}

// CreateTemp creates an empty file under a [TempName], open for reading and
// writing, with the permissions that os.Create would give it.
func CreateTemp(final string) (*os.File, error) {
	file, err := os.OpenFile(TempName(final), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	return file, about(final, err)
}

// Publish syncs the file named temp and gives it the name final instead. It
// never overwrites: if final exists with the same content all is well, and
// otherwise the error wraps [ErrDiffers]. After any error temp is the caller's
// to remove or to publish under another name.
func Publish(temp, final string) error {
	if err := SyncFile(temp); err != nil {
		return about(final, err)
	}
	err := os.Link(temp, final)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		err = renameIfFree(temp, final)
	}
	if errors.Is(err, fs.ErrExist) {
		err = compare(temp, final)
	}
	if err != nil {
		return about(final, err)
	}
	if err := os.Remove(temp); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return SyncDir(filepath.Dir(final))
}

// renameIfFree serves filesystems that have no hard links. There, two writers
// of one name at the same instant can both find it free.
func renameIfFree(temp, final string) error {
	if _, err := os.Lstat(final); err == nil {
		return fs.ErrExist
	}
	return os.Rename(temp, final)
}

// Write publishes data under the name final, as [Publish] does.
func Write(final string, data []byte) error { return writeThen(final, data, Publish) }

// Replace puts data under the name final, in the place of any file that has it.
func Replace(final string, data []byte) error {
	return writeThen(final, data, func(temp, final string) error {
		if err := SyncFile(temp); err != nil {
			return about(final, err)
		}
		if err := os.Rename(temp, final); err != nil {
			return about(final, err)
		}
		return SyncDir(filepath.Dir(final))
	})
}

func writeThen(final string, data []byte, publish func(temp, final string) error) error {
	file, err := CreateTemp(final)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	if err != nil {
		return about(final, err)
	}
	return publish(file.Name(), final)
}

// SyncFile makes a file's content durable.
func SyncFile(path string) error { return syncPath(path, os.O_RDWR) }

// SyncDir makes the names in a folder durable, where the system has a way to.
func SyncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	err := syncPath(dir, os.O_RDONLY)
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) {
		return nil
	}
	return err
}

func syncPath(path string, mode int) error {
	file, err := os.OpenFile(path, mode, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}

func compare(a, b string) error {
	sumA, errA := digest(a)
	sumB, errB := digest(b)
	if err := errors.Join(errA, errB); err != nil || bytes.Equal(sumA, sumB) {
		return err
	}
	return ErrDiffers
}

func digest(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hash.Sum(nil), err
}

// about words an error in terms of the name that the user knows, not the temporary one.
func about(final string, err error) error {
	if err == nil {
		return nil
	}
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return fmt.Errorf("write %s: %w", final, err)
}
