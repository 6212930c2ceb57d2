package crashtest_test

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/fakedev/vfs"
	"github.com/powercut/powercut/recorder/kv"
	"github.com/powercut/powercut/recorder/reference"
)

// mapped is a store that only stores into a mapped file. Unless its sync does something, it
// keeps everything over a kill, and nothing for sure over a power cut. Each key
// has two slots of a page, and a word that says which one counts and how much of it.
type mapped struct {
	mu     sync.Mutex
	memory []byte
	sync   func()
}

func serveOnLinux(role string) {
	switch role {
	case "mapped":
		serveMapped(func() {})
	case "mapped-sync":
		serveMapped(unix.Sync)
	default:
		kv.Serve(func(fsys vfs.FS) (kv.Store, error) { return reference.Files().Open(syncingAll{fsys}) })
	}
}

// syncingAll is a filesystem on which a store calls syncfs for a directory's sync.
type syncingAll struct{ vfs.FS }

func (syncingAll) SyncDir(string) error {
	dir, err := os.Open(os.Getenv("POWERCUT_DIR"))
	if err != nil {
		return err
	}
	defer dir.Close()
	return unix.Syncfs(int(dir.Fd()))
}

const (
	page       = 4096
	mappedKeys = 8
)

func serveMapped(sync func()) {
	kv.ServeDir(func(dir string) (kv.Store, error) {
		file, err := os.OpenFile(filepath.Join(dir, "data"), os.O_RDWR|os.O_CREATE, 0o666)
		if err == nil {
			err = file.Truncate(3 * page * mappedKeys)
		}
		if err != nil {
			return nil, err
		}
		sync() // of what it recovers
		memory, err := unix.Mmap(int(file.Fd()), 0, 3*page*mappedKeys, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		return &mapped{memory: memory, sync: sync}, err
	})
}

func (m *mapped) pages(key string) (pages []byte, slot, length uint32) {
	n, _ := strconv.Atoi(key[1:])
	pages = m.memory[3*page*n:]
	word := binary.NativeEndian.Uint32(pages)
	return pages, word & 1, word >> 1
}

func (m *mapped) Put(key string, value []byte, _ bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	pages, slot, _ := m.pages(key)
	copy(pages[page*(2-slot):], value)
	m.sync()
	atomic.StoreUint32((*uint32)(unsafe.Pointer(&pages[0])), uint32(len(value))<<1|(1-slot))
	m.sync()
	return nil
}

func (m *mapped) Get(key string) ([]byte, bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	pages, slot, length := m.pages(key)
	return bytes.Clone(pages[page*(1+slot):][:length]), length > 0, nil
}

func (m *mapped) Delete(key string, sync bool) error { return m.Put(key, nil, sync) }
func (*mapped) Sync() error                          { return nil }
func (*mapped) Close() error                         { return nil }
