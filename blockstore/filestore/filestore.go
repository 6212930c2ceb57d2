// Package filestore is a reference key-value store that keeps each value in a
// file of its own. Every change is durable when it returns, whatever its sync
// flag says.
//
// A value is written to a temporary file, which is synced and then renamed over
// the old one. The rename is the instant at which a put takes effect, so the
// store needs no lock, and a crash leaves the old value or the new one.
//
// File names are made from keys, so keys that differ only in case need a
// filesystem that tells them apart.
package filestore

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"strings"
	"sync/atomic"

	"github.com/powercut/powercut/fakedev/vfs"
)

const (
	valueSuffix = ".value"
	tempSuffix  = ".tmp"
)

// Store is an open store. It is safe for concurrent use.
type Store struct {
	fsys  vfs.FS
	temps atomic.Uint64 // the number of the last temporary file
}

// Open creates a store in fsys, or recovers the one that is there.
func Open(fsys vfs.FS) (*Store, error) {
	entries, err := fsys.ReadDir(".")
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), tempSuffix) {
			continue
		}
		if err := fsys.Remove(entry.Name()); err != nil {
			return nil, err
		}
	}
	return &Store{fsys: fsys}, nil
}

func fileName(key string) string { return url.QueryEscape(key) + valueSuffix }

// Get returns the value of key.
func (s *Store) Get(key string) (value []byte, found bool, err error) {
	value, err = s.fsys.ReadFile(fileName(key))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	}
	return value, err == nil, err
}

// Put sets the value of key.
func (s *Store) Put(key string, value []byte, _ bool) error {
	temp := fmt.Sprint(s.temps.Add(1), tempSuffix)
	err := s.writeFile(temp, value)
	if err == nil {
		err = s.fsys.Rename(temp, fileName(key))
	}
	if err != nil {
		_ = s.fsys.Remove(temp) // or else the next Open does
		return err
	}
	// Without this, the name could go back to the old value.
	return s.Sync()
}

func (s *Store) writeFile(name string, value []byte) error {
	file, err := s.fsys.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	if _, err = file.Write(value); err == nil {
		// Without this, the rename could outlive the bytes that it names.
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// Delete removes key, if it is there.
func (s *Store) Delete(key string, _ bool) error {
	if err := s.fsys.Remove(fileName(key)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// Without this, the name could come back, even one that another call removed.
	return s.Sync()
}

// Sync makes durable every name in the store. Outside Put and Delete, only a
// change that failed or was killed half-way leaves one that is not.
func (s *Store) Sync() error { return s.fsys.SyncDir(".") }

// Close does nothing: the store keeps no file open.
func (s *Store) Close() error { return nil }
