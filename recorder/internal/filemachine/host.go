package filemachine

import (
	"github.com/powercut/powercut/fakedev/vfs"
	"github.com/powercut/powercut/recorder/internal/volume"
	"github.com/powercut/powercut/recorder/kv"
)

// Host runs a key-value store, in this process or in another.
type Host interface {
	// Start prepares an instance of the store on a volume. Its error is the
	// host's own. afterFault says that the last instance met an injected error.
	Start(v volume.Volume, afterFault bool) (Instance, error)
	// Killable reports whether Instance.Kill really stops an instance. If not, it
	// runs down on the old volume while its successor gets a copy.
	Killable() bool
	Close() error
}

// Instance is a store from one open to the next outage.
type Instance interface {
	// Open blocks until the store is ready. The store is dead after an error from Open
	// or Close, or a [protocol.Gone] from another method.
	Open() (kv.Store, error)
	// Kill stops the instance without warning, and does not wait. It returns an
	// error if the instance had already died.
	Kill() error
	// Wait returns once an instance that was killed has gone, with all that it had mapped.
	Wait() error
	// WriteBack has the kernel begin to send what the instance has stored to its mappings.
	WriteBack()
	// Output is the end of what the instance has printed.
	Output() string
}

// InProcess hosts a Go store on goroutines of this process.
type InProcess kv.Opener

// Start returns an instance that is yet to be opened.
func (h InProcess) Start(v volume.Volume, _ bool) (Instance, error) { return local{h, v.FS()}, nil }

// Killable is false: Go cannot stop a goroutine.
func (InProcess) Killable() bool { return false }

// Close has nothing to free.
func (InProcess) Close() error { return nil }

type local struct {
	open InProcess
	fsys vfs.FS
}

func (l local) Open() (kv.Store, error) { return l.open(l.fsys) }
func (local) Kill() error               { return nil }
func (local) Wait() error               { return nil }
func (local) WriteBack()                {}
func (local) Output() string            { return "" }
