package logstore

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/powercut/powercut/fakedev/vfs"
)

const (
	nextLogName = "log.next"
	// minDeadRecords is small so that crash tests meet compactions often.
	minDeadRecords = 24
)

// prepareLog compacts the log if it is suspect or mostly dead.
func (s *Store) prepareLog() error {
	if s.file == nil {
		return fs.ErrClosed
	}
	live := len(s.values)
	if !s.suspect && s.records-live < max(live, minDeadRecords) {
		return nil
	}
	err := s.compact()
	s.suspect = err != nil
	return err
}

// compact replaces the log with one that holds only the current values.
func (s *Store) compact() error {
	var log []byte
	for _, key := range slices.Sorted(maps.Keys(s.values)) {
		log = record{kindPut, key, s.values[key]}.appendTo(log)
	}
	next, err := s.fsys.OpenFile(nextLogName, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o644)
	if err != nil {
		return err
	}
	if err := s.install(next, log); err != nil {
		return errors.Join(err, next.Close())
	}
	old := s.file
	s.file, s.end, s.records = next, int64(len(log)), len(s.values)
	return old.Close()
}

// install fills next with log, and makes it the store's log for good.
func (s *Store) install(next vfs.File, log []byte) error {
	if _, err := next.Write(log); err != nil {
		return err
	}
	// Without this, the rename could outlive the bytes that it names.
	if err := next.Sync(); err != nil {
		return err
	}
	if err := s.fsys.Rename(nextLogName, logName); err != nil {
		return err
	}
	// Without this, the old log could come back, without the changes that follow.
	return s.fsys.SyncDir(".")
}
