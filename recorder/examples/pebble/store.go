package main

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/powercut/powercut/fakedev/vfs"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder"
	"github.com/powercut/powercut/recorder/kv"
)

// target declares what [pebble.WriteOptions] documents: a write without Sync
// waits in the process, so even a kill may lose it.
var target = recorder.Files{Name: "pebble", Commit: histories.CommitSync, Open: open}

type store struct{ *pebble.DB }

func open(fsys vfs.FS) (kv.Store, error) {
	db, err := pebble.Open("db", &pebble.Options{
		FS:                 filesystem{fsys},
		Logger:             logger{},
		FormatMajorVersion: pebble.FormatNewest,
		// Small enough that a short run flushes, compacts and replaces its manifest.
		MemTableSize:          32 << 10,
		L0CompactionThreshold: 2,
		MaxManifestFileSize:   1 << 10,
	})
	return store{db}, err
}

func (s store) Put(key string, value []byte, sync bool) error {
	return s.Set([]byte(key), value, &pebble.WriteOptions{Sync: sync})
}

func (s store) Get(key string) ([]byte, bool, error) {
	value, closer, err := s.DB.Get([]byte(key))
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, err
	}
	return bytes.Clone(value), true, closer.Close()
}

func (s store) Delete(key string, sync bool) error {
	return s.DB.Delete([]byte(key), &pebble.WriteOptions{Sync: sync})
}

// Sync adds an empty record to the write-ahead log, and syncs the log.
func (s store) Sync() error { return s.LogData(nil, pebble.Sync) }

// logger is silent, and panics where Pebble's own would exit.
type logger struct{}

func (logger) Infof(string, ...any)              {}
func (logger) Errorf(string, ...any)             {}
func (logger) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
