package worker

import (
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"unsafe"

	"github.com/edsrzf/mmap-go"

	"github.com/powercut/powercut/histories"
)

// spool is memory that a worker shares with its parent. It holds the events that
// the history's file still lacks, so that they outlive the worker at the price of
// a copy, rather than of a system call for each.
//
// It is one word, the file's length shifted above the tail's, and then the tail.
// The word changes last and at once, so it is right whenever the worker dies.
type spool struct {
	memory mmap.MMap
	word   *atomic.Uint64
}

const (
	wordSize   = 8
	lengthBits = 20
)

func spoolPath(scratch string) string { return filepath.Join(scratch, "spool") }

func createSpool(scratch string) (*spool, error) {
	// Real zeros, not a hole: on a full disk, a store into a hole would be SIGBUS.
	if err := os.WriteFile(spoolPath(scratch), make([]byte, wordSize+histories.MaxTail), 0o600); err != nil {
		return nil, err
	}
	return openSpool(scratch)
}

func openSpool(scratch string) (*spool, error) {
	file, err := os.OpenFile(spoolPath(scratch), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	memory, err := mmap.Map(file, mmap.RDWR, 0)
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	return &spool{memory, (*atomic.Uint64)(unsafe.Pointer(&memory[0]))}, nil
}

func (s *spool) close() error { return s.memory.Unmap() }

func (s *spool) clear() { s.word.Store(0) }

// tail returns what was last mirrored. Its Offset is 0 if nothing was.
func (s *spool) tail() histories.Tail {
	word := s.word.Load()
	return histories.Tail{Offset: int64(word >> lengthBits), Body: s.memory[wordSize:][:word&(1<<lengthBits-1)]}
}

func (s *spool) mirror(t histories.Tail) {
	known := s.tail()
	if known.Offset != t.Offset { // the old tail is in the file now
		s.word.Store(uint64(t.Offset) << lengthBits)
		known.Body = nil
	}
	copy(s.memory[wordSize+len(known.Body):], t.Body[len(known.Body):])
	s.word.Store(uint64(t.Offset)<<lengthBits | uint64(len(t.Body)))
}
