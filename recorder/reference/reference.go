// Package reference plugs powercut's own stores into the recorder. They are the
// stores of cmd/record, and models for adapters of your own.
package reference

import (
	"github.com/powercut/powercut/blockstore/filestore"
	"github.com/powercut/powercut/blockstore/logstore"
	"github.com/powercut/powercut/fakedev/vfs"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder"
	"github.com/powercut/powercut/recorder/kv"
)

// Files is the store that keeps a file a key, and syncs every change.
func Files() recorder.Files {
	return recorder.Files{
		Name:        "files",
		Commit:      histories.CommitImmediate,
		EmptyValues: true,
		Open:        func(fsys vfs.FS) (kv.Store, error) { return filestore.Open(fsys) },
	}
}

// Log is the store that appends to a log. It has no buffer of its own, so a kill
// or a restart takes nothing that it has acknowledged.
func Log() recorder.Files {
	return recorder.Files{
		Name:        "log",
		Commit:      histories.CommitSync,
		Floors:      histories.Floors{Kill: histories.Acked, Restart: histories.Acked},
		EmptyValues: true,
		Open:        func(fsys vfs.FS) (kv.Store, error) { return logstore.Open(fsys) },
	}
}
