// Package kv is the interface through which an ordinary key-value store is
// crash-tested, in the recorder's own process or as a program of its own.
package kv

import "github.com/powercut/powercut/fakedev/vfs"

// Store is a blocking key-value store. Its methods are called from several
// goroutines at once, also for one key; Close is called last, and alone.
//
// Keys are up to 64 letters and digits. Values have any length up to 1 MiB, and are
// empty only if the target asks for that. A Put or Delete with sync set must be synced
// before it returns. One that returns an error wrapping [syscall.EAGAIN] is a refusal,
// and must have had no effect.
type Store interface {
	Put(key string, value []byte, sync bool) error
	Get(key string) (value []byte, found bool, err error)
	Delete(key string, sync bool) error
	// Sync makes durable every change that returned before it was called, and
	// all that the store found when it was opened.
	Sync() error
	Close() error
}

// Opener creates a store in an empty filesystem, or recovers the one that is there.
type Opener func(fsys vfs.FS) (Store, error)
