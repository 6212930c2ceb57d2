package logstore

import (
	"errors"
	"io"
	"os"

	"github.com/powercut/powercut/fakedev/vfs"
)

const logName = "log"

// Open creates a store in fsys, or recovers the one that is there. All that it
// finds is durable when it returns.
func Open(fsys vfs.FS) (*Store, error) {
	file, err := fsys.OpenFile(logName, os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return nil, err
	}
	s := &Store{fsys: fsys, file: file, values: map[string][]byte{}}
	if err := s.recoverLog(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return s, nil
}

func (s *Store) recoverLog() error {
	log, err := io.ReadAll(s.file)
	if err != nil {
		return err
	}
	if tail := s.replay(log); len(tail) > 0 {
		// Whole records can follow a torn one. Left there, they would come back
		// as soon as new ones had filled the gap.
		if err := s.file.Truncate(s.end); err != nil {
			return err
		}
	}
	// A sync may have failed before the last process ended. What it was to write is then
	// only in the kernel's cache, marked clean, and no sync writes it unless this does.
	if _, err := s.file.WriteAt(log[:s.end], 0); err != nil {
		return err
	}
	// Without this, a power cut could undo the truncation.
	if err := s.file.Sync(); err != nil {
		return err
	}
	// The log may be new, or renamed by a compaction that was killed before its end.
	return s.fsys.SyncDir(".")
}

// replay applies the whole records that log starts with, and returns the rest.
func (s *Store) replay(log []byte) (tail []byte) {
	for {
		r, whole := decode(log)
		if !whole {
			return log
		}
		s.apply(r)
		log = log[r.size():]
	}
}
