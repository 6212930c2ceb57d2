package job

import (
	"github.com/powercut/powercut/fakedev/vfs"
	"github.com/powercut/powercut/recorder/kv"
)

// Serve makes this process a program that runs a Go file store. In a test binary, failed
// reports whether the store's adapter has failed the test, which then ends the program.
func (s Store) Serve(failed func() bool) {
	kv.Serve(func(fsys vfs.FS) (kv.Store, error) {
		store, err := s.openFiles(fsys)
		t := tested{store, failed}
		t.check()
		return t, err
	})
}

type tested struct {
	store  kv.Store
	failed func() bool
}

func (t tested) check() {
	if t.failed() {
		panic("the store's adapter has failed the test")
	}
}

func (t tested) Put(key string, value []byte, sync bool) error {
	defer t.check()
	return t.store.Put(key, value, sync)
}

func (t tested) Get(key string) ([]byte, bool, error) { defer t.check(); return t.store.Get(key) }
func (t tested) Delete(key string, sync bool) error {
	defer t.check()
	return t.store.Delete(key, sync)
}
func (t tested) Sync() error  { defer t.check(); return t.store.Sync() }
func (t tested) Close() error { defer t.check(); return t.store.Close() }
