// Command goleveldb serves goleveldb to record --exec.
//
// Its promise is --commit immediate. goleveldb has no call that syncs earlier
// writes, so every write sets Sync, which [opt.WriteOptions] describes as a
// write followed by an fsync.
package main

import (
	"errors"

	"github.com/syndtr/goleveldb/leveldb"
	"github.com/syndtr/goleveldb/leveldb/opt"

	"github.com/powercut/powercut/recorder/kv"
)

var synced = &opt.WriteOptions{Sync: true}

func main() { kv.ServeDir(open) }

type store struct{ *leveldb.DB }

func open(dir string) (kv.Store, error) {
	// Small enough that a short run flushes and compacts.
	db, err := leveldb.OpenFile(dir, &opt.Options{WriteBuffer: 32 << 10, CompactionL0Trigger: 2})
	return store{db}, err
}

func (s store) Put(key string, value []byte, _ bool) error {
	return s.DB.Put([]byte(key), value, synced)
}

func (s store) Delete(key string, _ bool) error { return s.DB.Delete([]byte(key), synced) }

func (s store) Get(key string) ([]byte, bool, error) {
	value, err := s.DB.Get([]byte(key), nil)
	if errors.Is(err, leveldb.ErrNotFound) {
		return nil, false, nil
	}
	return value, err == nil, err
}

func (store) Sync() error { return nil }
