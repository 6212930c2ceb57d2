package filemachine

import (
	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/recorder/internal/protocol"
	"github.com/powercut/powercut/recorder/kv"
)

// Host runs a key-value store, in this process or in another.
type Host interface {
	// Start prepares an instance of the store on a filesystem. Its error is the
	// host's own. afterFault says that the last instance met an injected error.
	Start(fsys *faultfs.FS, afterFault bool) (Instance, error)
	// Killable reports whether Instance.Kill really stops an instance. If not, it
	// runs down on the old filesystem while its successor gets a copy.
	Killable() bool
	Close() error
}

// Instance is one life of a store. Open, Do and Close block, and an error from
// one of them means that the store is dead.
type Instance interface {
	Open() error
	Do(protocol.Request) (protocol.Reply, error)
	Close() error
	// Kill stops the instance without warning, and does not wait. It returns an
	// error if the instance had already died.
	Kill() error
	// Output is the end of what the instance has printed.
	Output() string
}

// InProcess hosts a Go store on goroutines of this process.
type InProcess kv.Opener

// Start returns an instance that is yet to be opened.
func (h InProcess) Start(fsys *faultfs.FS, _ bool) (Instance, error) {
	return &local{open: kv.Opener(h), fsys: fsys}, nil
}

// Killable is false: Go cannot stop a goroutine.
func (InProcess) Killable() bool { return false }

// Close has nothing to free.
func (InProcess) Close() error { return nil }

type local struct {
	open  kv.Opener
	fsys  *faultfs.FS
	store kv.Store
}

func (l *local) Open() (err error) {
	l.store, err = l.open(l.fsys)
	return err
}

func (l *local) Do(r protocol.Request) (protocol.Reply, error) {
	return protocol.Apply(l.store, r), nil
}

func (l *local) Close() error   { return l.store.Close() }
func (l *local) Kill() error    { return nil }
func (l *local) Output() string { return "" }
