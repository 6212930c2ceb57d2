// Package recorder names the stores that can be crash-tested. Every kind of
// [Target] gets the same workload generator, histories and checker.
//
// To run one, see package crashtest.
package recorder

import (
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/block"
	"github.com/powercut/powercut/recorder/kv"
)

// Target is a store with its promises: a [Files], a [Block] or a [Program].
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

func (Files) isTarget()   {}
func (Program) isTarget() {}
func (Block) isTarget()   {}
