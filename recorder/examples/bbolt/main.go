// Command bbolt serves bbolt to record --exec.
//
// Its promise is --commit immediate: bbolt's README, under "Reading the Source",
// says that a commit syncs the data pages and then the meta page.
package main

import (
	"bytes"
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"

	bolt "go.etcd.io/bbolt"

	"github.com/powercut/powercut/fakedev/vfs"
	"github.com/powercut/powercut/recorder/kv"
)

const fileName = "bolt.db"

var (
	bucket = []byte("kv")

	safeCreate = flag.Bool("safe-create", false, "create the file under another name, rename it and sync the directory")
)

func main() {
	flag.Parse()
	kv.ServeDir(open)
}

type store struct{ *bolt.DB }

func open(dir string) (kv.Store, error) {
	if *safeCreate {
		if err := create(dir); err != nil {
			return nil, err
		}
	}
	db, err := bolt.Open(filepath.Join(dir, fileName), 0o644, nil)
	return store{db}, err
}

// create makes sure of a whole database file with a durable name, which bbolt
// does not.
func create(dir string) error {
	fsys, err := vfs.OS(dir)
	if err != nil {
		return err
	}
	defer fsys.Close()
	if _, err = fsys.Stat(fileName); errors.Is(err, fs.ErrNotExist) {
		err = createAside(filepath.Join(dir, fileName))
	}
	if err != nil {
		return err
	}
	return fsys.SyncDir(".")
}

func createAside(path string) error {
	temp := path + ".new"
	if err := os.RemoveAll(temp); err != nil {
		return err
	}
	db, err := bolt.Open(temp, 0o644, nil)
	if err != nil {
		return err
	}
	if err := db.Close(); err != nil {
		return err
	}
	return os.Rename(temp, path)
}

func (s store) Put(key string, value []byte, _ bool) error {
	return s.change(func(b *bolt.Bucket) error { return b.Put([]byte(key), value) })
}

func (s store) Delete(key string, _ bool) error {
	return s.change(func(b *bolt.Bucket) error { return b.Delete([]byte(key)) })
}

func (s store) change(apply func(*bolt.Bucket) error) error {
	return s.Update(func(tx *bolt.Tx) error {
		b, err := tx.CreateBucketIfNotExists(bucket)
		if err != nil {
			return err
		}
		return apply(b)
	})
}

func (s store) Get(key string) (value []byte, found bool, err error) {
	err = s.View(func(tx *bolt.Tx) error {
		if b := tx.Bucket(bucket); b != nil {
			value = bytes.Clone(b.Get([]byte(key)))
		}
		return nil
	})
	return value, value != nil, err
}
