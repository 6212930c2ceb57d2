// Command buntdb serves BuntDB to record --exec.
//
// Its promise is --commit immediate: BuntDB's README, under "Durability and
// fsync", says that the policy Always syncs after every write.
package main

import (
	"errors"
	"flag"
	"path/filepath"
	"sync/atomic"

	"github.com/tidwall/buntdb"

	"github.com/powercut/powercut/recorder/kv"
)

// BuntDB looks once a second whether to shrink its file, and few instances live
// that long between outages.
var shrinkEvery = flag.Int64("shrink-every", 32, "shrink the file after every `N` changes, or never if 0")

func main() {
	flag.Parse()
	kv.ServeDir(open)
}

type store struct {
	*buntdb.DB
	changes atomic.Int64
}

func open(dir string) (kv.Store, error) {
	db, err := buntdb.Open(filepath.Join(dir, "bunt.db"))
	if err != nil {
		return nil, err
	}
	return &store{DB: db}, db.SetConfig(buntdb.Config{SyncPolicy: buntdb.Always, AutoShrinkDisabled: true})
}

func (s *store) Put(key string, value []byte, _ bool) error {
	return s.change(func(tx *buntdb.Tx) error {
		_, _, err := tx.Set(key, string(value), nil)
		return err
	})
}

func (s *store) Delete(key string, _ bool) error {
	return s.change(func(tx *buntdb.Tx) error {
		if _, err := tx.Delete(key); !errors.Is(err, buntdb.ErrNotFound) {
			return err
		}
		return nil
	})
}

func (s *store) change(apply func(*buntdb.Tx) error) error {
	if err := s.Update(apply); err != nil {
		return err
	}
	if *shrinkEvery <= 0 || s.changes.Add(1)%*shrinkEvery != 0 {
		return nil
	}
	if err := s.Shrink(); !errors.Is(err, buntdb.ErrShrinkInProcess) {
		return err
	}
	return nil
}

func (s *store) Get(key string) ([]byte, bool, error) {
	var value string
	err := s.View(func(tx *buntdb.Tx) (err error) {
		value, err = tx.Get(key)
		return err
	})
	if errors.Is(err, buntdb.ErrNotFound) {
		return nil, false, nil
	}
	return []byte(value), err == nil, err
}

func (*store) Sync() error { return nil }
