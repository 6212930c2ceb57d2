package crashtest_test

import (
	"errors"
	"io"
	"log"
	"os"
	"strconv"
	"sync"

	"github.com/powercut/powercut/fakedev/vfs"
	"github.com/powercut/powercut/recorder/kv"
)

// slots is a correct store that overwrites in place, and exits at any error. Each
// key has a sector: a byte of length, and the value.
type slots struct {
	mu   sync.Mutex
	file vfs.File
}

const slotSize = 512

func openSlots(fsys vfs.FS) (kv.Store, error) {
	file, err := fsys.OpenFile("slots", os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	return &slots{file: file}, errors.Join(file.Truncate(64<<10), file.Sync(), fsys.SyncDir("."))
}

func (s *slots) transfer(key string, do func([]byte, int64) (int, error), slot []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n, _ := strconv.ParseInt(key[1:], 10, 64)
	if _, err := do(slot, n*4096); err != nil && !errors.Is(err, io.EOF) {
		log.Panic(err)
	}
}

func (s *slots) Put(key string, value []byte, sync bool) error {
	slot := make([]byte, slotSize)
	slot[0] = byte(copy(slot[1:], value))
	if s.transfer(key, s.file.WriteAt, slot); sync {
		return s.Sync()
	}
	return nil
}

func (s *slots) Get(key string) ([]byte, bool, error) {
	slot := make([]byte, slotSize)
	s.transfer(key, s.file.ReadAt, slot)
	return slot[1:][:slot[0]], slot[0] > 0, nil
}

func (s *slots) Delete(key string, sync bool) error { return s.Put(key, nil, sync) }
func (s *slots) Sync() error                        { return s.file.Sync() }
func (s *slots) Close() error                       { return s.file.Close() }
