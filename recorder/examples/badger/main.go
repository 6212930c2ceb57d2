// Command badger serves Badger to record --exec.
//
// Its promise is --commit immediate: [badger.Options.WithSyncWrites] says that
// writes then survive a hard reboot.
package main

import (
	"errors"
	"flag"
	"os"
	"path/filepath"

	"github.com/dgraph-io/badger/v4"

	"github.com/powercut/powercut/recorder/kv"
)

var removeEmpty = flag.Bool("remove-empty", false, "before each open, remove the empty log files that Badger refuses")

func main() {
	flag.Parse()
	kv.ServeDir(open)
}

type store struct{ *badger.DB }

func open(dir string) (kv.Store, error) {
	if *removeEmpty {
		if err := removeEmptyLogs(dir); err != nil {
			return nil, err
		}
	}
	db, err := badger.Open(badger.DefaultOptions(dir).
		WithSyncWrites(true).
		WithLoggingLevel(badger.WARNING).
		WithBlockCacheSize(1 << 20).
		// Small enough that a short run flushes, compacts and starts new value logs.
		WithMemTableSize(16 << 10).
		WithNumLevelZeroTables(2).
		WithValueThreshold(2 << 10).
		WithValueLogFileSize(1 << 20).
		WithValueLogMaxEntries(16))
	return store{db}, err
}

func removeEmptyLogs(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if ext := filepath.Ext(entry.Name()); ext != ".mem" && ext != ".vlog" {
			continue
		}
		info, err := entry.Info()
		if err == nil && info.Size() == 0 {
			err = os.Remove(filepath.Join(dir, entry.Name()))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s store) Put(key string, value []byte, _ bool) error {
	return s.Update(func(txn *badger.Txn) error { return txn.Set([]byte(key), value) })
}

func (s store) Delete(key string, _ bool) error {
	return s.Update(func(txn *badger.Txn) error { return txn.Delete([]byte(key)) })
}

func (s store) Get(key string) (value []byte, found bool, err error) {
	err = s.View(func(txn *badger.Txn) error {
		item, err := txn.Get([]byte(key))
		if err == nil {
			value, err = item.ValueCopy(nil)
		}
		return err
	})
	if errors.Is(err, badger.ErrKeyNotFound) {
		return nil, false, nil
	}
	return value, err == nil, err
}
