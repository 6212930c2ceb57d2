// Package logstore is a reference key-value store that appends every change to
// one checksummed log, and keeps the current values in memory. A change
// survives a power cut once it is synced, and a kill once it has returned, unless
// a sync fails first.
//
// The log ends at its first record that is not whole. A power cut can only
// damage what follows the last sync, so nothing that was promised lies beyond.
// Damage of any other origin cannot be told from that, and ends the log too.
package logstore

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"github.com/powercut/powercut/fakedev/vfs"
)

// Store is an open store. It is safe for concurrent use.
type Store struct {
	fsys vfs.FS

	logMu   sync.Mutex // held for a whole change, sync or compaction
	file    vfs.File   // nil once the store is closed
	end     int64      // where the next record goes
	records int        // in the log, live or not
	// suspect is set from a failed write, sync or compaction, after which the
	// log's content or name is unknown, until a compaction has replaced it.
	suspect bool

	// values changes under both locks, so that a Get never waits for the disk.
	valuesMu sync.RWMutex
	values   map[string][]byte
}

// Get returns the value of key.
func (s *Store) Get(key string) (value []byte, found bool, err error) {
	s.valuesMu.RLock()
	defer s.valuesMu.RUnlock()
	value, found = s.values[key]
	return bytes.Clone(value), found, nil
}

// Put sets the value of key. The two may take 1 GiB together.
func (s *Store) Put(key string, value []byte, sync bool) error {
	return s.change(record{kindPut, key, value}, sync)
}

// Delete removes key, if it is there.
func (s *Store) Delete(key string, sync bool) error {
	return s.change(record{kind: kindDelete, key: key}, sync)
}

func (s *Store) change(r record, sync bool) error {
	if size := len(r.key) + len(r.value); size > maxChangeBytes {
		return fmt.Errorf("logstore: a change of %d bytes is over the limit of %d", size, maxChangeBytes)
	}
	s.logMu.Lock()
	defer s.logMu.Unlock()
	if err := s.prepareLog(); err != nil {
		return err
	}
	if _, err := s.file.WriteAt(r.appendTo(make([]byte, 0, r.size())), s.end); err != nil {
		s.suspect = true
		return err
	}
	s.apply(r)
	if sync {
		return s.syncLog()
	}
	return nil
}

// apply takes note of a record that lies at the log's end.
func (s *Store) apply(r record) {
	s.end += int64(r.size())
	s.records++
	s.valuesMu.Lock()
	defer s.valuesMu.Unlock()
	if r.kind == kindDelete {
		delete(s.values, r.key)
	} else {
		s.values[r.key] = bytes.Clone(r.value)
	}
}

// Sync makes durable every change so far.
func (s *Store) Sync() error {
	s.logMu.Lock()
	defer s.logMu.Unlock()
	if err := s.prepareLog(); err != nil {
		return err
	}
	return s.syncLog()
}

func (s *Store) syncLog() error {
	err := s.file.Sync()
	// A kernel may drop what it failed to write, and let the next sync succeed.
	s.suspect = err != nil
	return err
}

// Close syncs and closes the log. Later changes fail.
func (s *Store) Close() error {
	err := s.Sync()
	s.logMu.Lock()
	defer s.logMu.Unlock()
	if s.file == nil {
		return fs.ErrClosed
	}
	err = errors.Join(err, s.file.Close())
	s.file = nil
	return err
}
