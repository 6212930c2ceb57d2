// Package recorder names what can be crash-tested. Every kind of store gets the same
// workload generator, and every [Target] the same histories and checker.
//
// To run one, see package crashtest.
package recorder

import (
	"io"

	"github.com/powercut/powercut/fakedev/vfs"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/block"
	"github.com/powercut/powercut/recorder/kv"
)

// Target is a store with its promises, a [Files], a [Block] or a [Program]; or a [Routine].
type Target interface{ isTarget() }

// Files is a key-value store that runs in this process, on the fault filesystem.
type Files struct {
	Name string
	// Commit says when a change is synced. The default is [histories.CommitSync].
	Commit histories.Commit
	// Floors changes how far back an outage may go. By default every outage
	// keeps what was synced.
	Floors histories.Floors
	// EmptyValues says that the store takes an empty value, and tells it from an absent key.
	EmptyValues bool
	// From is a folder whose files the store starts on. It is never changed.
	From string
	// Setup is a command for sh -c that runs once for a sweep, inside a copy of From or
	// an empty folder. The store starts on what it leaves. It needs Linux.
	Setup string
	Open  kv.Opener
}

// Program is a key-value store that runs as another process, on the fault
// filesystem mounted through FUSE. It speaks the protocol of [kv.Serve].
type Program struct {
	Command     string // for sh -c
	Commit      histories.Commit
	Floors      histories.Floors
	EmptyValues bool
	From, Setup string // as in [Files]
}

// Block is an asynchronous object store on the simulated disk.
type Block struct {
	Name string
	// Configs are the ways in which the store can be set up. A seed runs number
	// seed % len(Configs). Without any, there is one zero Config.
	Configs []block.Config
	// Versioned says that the store keeps a version number and a bitmap with each
	// write, returns them with a read, and applies changes in submission order.
	// Two-phase writes need it.
	Versioned bool
	Floors    histories.Floors
	// Open starts to format or recover the store, and calls env.Ready when it is done.
	Open func(env block.Env) block.Store
}

// Routine is code that changes some files once, such as a function that saves settings. It
// runs in this process, and every state that an outage could leave of it is verified.
type Routine struct {
	Name string
	// From is a folder whose files it starts on. It is never changed.
	From string
	// Setup, if set, runs once before. All that it leaves is durable.
	Setup func(vfs.FS) error
	// Run is the code under test. What it writes to out is its acknowledgement.
	Run func(fsys vfs.FS, out io.Writer) error
	// Verify returns an error for a bad state. It may recover and write. Without it, each file
	// must be as it was before Run, as it is after, or as Run renamed it into place.
	// With the flag -j it is called from that many goroutines.
	Verify func(vfs.FS, Outage) error
	// Commit is for a routine without Verify. With [histories.CommitImmediate], each file
	// must be as after once Run has returned.
	Commit histories.Commit
}

// Outage is what had happened by the time of an outage.
type Outage struct {
	Output   []byte // what Run had written to out; it must not be changed
	Finished bool   // Run had returned nil
}

func (Routine) isTarget() {}
func (Files) isTarget()   {}
func (Program) isTarget() {}
func (Block) isTarget()   {}
