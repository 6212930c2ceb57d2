// Package block is the interface through which an asynchronous object store on
// the simulated disk is crash-tested. The store and all its callbacks run on one
// goroutine, in virtual time, so a seed fixes the whole run.
package block

import (
	"github.com/powercut/powercut/fakedev/device"
	"github.com/powercut/powercut/histories"
)

// Config is one way to set a store up, with what it then promises.
type Config struct {
	Name   string
	Commit histories.Commit     // the default is [histories.CommitSync]
	Writes histories.WriteStyle // the default is [histories.Instant]
	// NoCache gives the store a disk on which a completed write is durable.
	// By default it is durable only after an fsync.
	NoCache bool
}

// Env is all that a store has after an outage. It must keep nothing else.
type Env struct {
	Queue  device.Queue
	Device device.Info
	Config int // an index into the target's configurations

	// The workload uses objects 0 to Objects-1, each of ObjectSize bytes.
	Objects, ObjectSize int
	// LogSize, in bytes, and SpareBlocks, in objects, ask the store to run in
	// little space, so that it soon has to reuse some. CompactAfter asks it to
	// start background work after that many changes. Each is 0 for the store's
	// usual setting, and a store may ignore them.
	LogSize, SpareBlocks, CompactAfter int

	// Ready reports the end of recovery: nil, or why the store cannot start.
	Ready func(error)
	// Fatal reports that the store has stopped, as after a failed write.
	Fatal func(error)
}

// Store is an open store. There is no clean shutdown: at a restart the recorder
// waits until the disk is idle, and drops the store.
//
// A store that also implements [io.Closer] is closed once it has been dropped,
// to free its memory. By then its queue is dead.
type Store interface {
	// Submit starts an operation. Op.Done may run before Submit returns.
	Submit(Op)
}

// Inspector is a [Store] that says what it is doing.
type Inspector interface {
	// Diagnostics is a line or two for the report on an outage or a hang.
	Diagnostics() string
	// Background reports whether work such as compaction is in flight. Harsh
	// workloads favour those moments for their power cuts.
	Background() bool
}

// Op is one operation: a write, delete, read, sync, stabilize or rollback.
type Op struct {
	Kind    histories.Op
	Obj     uint64
	Version uint64 // of a write or delete; 0 for a store without versions
	Offset  uint64 // a multiple of [device.SectorSize], as len(Data) is
	// Data is what to write, or the buffer that a read must fill, with zeros for
	// holes. It belongs to the store until Done runs.
	Data    []byte
	Bitmap  []byte            // opaque bytes to keep with a write: a bit a sector
	Entries []histories.Entry // what to stabilize, or to roll back to
	Done    func(Result)      // must run exactly once
}

// Result is the answer to an [Op].
type Result struct {
	// Status is [histories.OK], [histories.NotFound] from a read,
	// [histories.Refused] from a change that had no effect, or an error's name.
	Status histories.Status
	Detail string
	// Version and Bitmap are those of the version that a read returned.
	Version uint64
	Bitmap  []byte
}
