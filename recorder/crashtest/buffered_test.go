package crashtest_test

import (
	"sync"

	"github.com/powercut/powercut/fakedev/vfs"
	"github.com/powercut/powercut/recorder/kv"
	"github.com/powercut/powercut/recorder/reference"
)

// buffered keeps its changes in memory until a sync or a clean close.
type buffered struct {
	kv.Store
	mu      sync.Mutex
	pending map[string][]byte // nil is a delete
}

func openBuffered(fsys vfs.FS) (kv.Store, error) {
	store, err := reference.Log().Open(fsys)
	return &buffered{Store: store, pending: map[string][]byte{}}, err
}

func (b *buffered) Get(key string) ([]byte, bool, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if value, ok := b.pending[key]; ok {
		return value, value != nil, nil
	}
	return b.Store.Get(key)
}

func (b *buffered) Put(key string, value []byte, sync bool) error {
	b.mu.Lock()
	b.pending[key] = value
	b.mu.Unlock()
	if sync {
		return b.Sync()
	}
	return nil
}

func (b *buffered) Delete(key string, sync bool) error { return b.Put(key, nil, sync) }

func (b *buffered) Sync() (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for key, value := range b.pending {
		if value == nil {
			err = b.Store.Delete(key, false)
		} else {
			err = b.Store.Put(key, value, false)
		}
		if err != nil {
			return err
		}
		delete(b.pending, key)
	}
	return b.Store.Sync()
}

func (b *buffered) Close() error { return b.Sync() }
