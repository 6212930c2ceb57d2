package faultfs

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Op is a kind of filesystem call.
type Op int

// The calls that rules and hooks see.
const (
	OpOpen     Op = iota // OpenFile with neither O_CREATE nor O_TRUNC
	OpRead               // Read, ReadAt and ReadFile
	OpReadDir            // ReadDir
	OpStat               // Stat, by name or of an open file
	OpClose              // Close of a file
	OpCreate             // OpenFile with O_CREATE or O_TRUNC
	OpWrite              // Write and WriteAt
	OpTruncate           // Truncate
	OpAllocate           // Allocate
	OpSync               // Sync, Datasync and SyncRange of a file, also after each write with O_SYNC
	OpSyncDir            // SyncDir, and Sync of an open directory
	OpMkdir              // MkdirAll
	OpRemove             // Remove
	OpRename             // Rename
	OpLink               // Link
	OpSymlink            // Symlink
	OpMknod              // a new socket or FIFO
	OpExchange           // Exchange
	OpPunch              // Punch
	OpSetAttr            // a change of mode, owner or extended attributes
	OpSyncAll            // SyncAll
	// OpUnmodelled is a call that was refused, though a disk filesystem takes it. Its Name describes it.
	OpUnmodelled
)

var opNames = []string{
	OpOpen: "open", OpRead: "read", OpReadDir: "readdir", OpStat: "stat", OpClose: "close",
	OpCreate: "create", OpWrite: "write", OpTruncate: "truncate", OpAllocate: "allocate",
	OpSync: "sync", OpSyncDir: "syncdir", OpMkdir: "mkdir", OpRemove: "remove",
	OpRename: "rename", OpLink: "link", OpSymlink: "symlink", OpMknod: "mknod", OpExchange: "exchange",
	OpPunch: "punch", OpSetAttr: "setattr", OpSyncAll: "syncfs", OpUnmodelled: "unmodelled",
}

func (op Op) String() string { return nameOf(opNames, int(op), "Op") }

// Mutates reports whether such a call can change or sync anything.
func (op Op) Mutates() bool { return op >= OpCreate }

// Syncs reports whether such a call makes something durable.
func (op Op) Syncs() bool { return op == OpSync || op == OpSyncDir || op == OpSyncAll }

// Range is Length bytes of a file, from Offset.
type Range struct{ Offset, Length int64 }

// Call is one call of the filesystem.
type Call struct {
	// Number counts calls from 1, in the order that they began. A copy of the
	// filesystem goes on from where the original was.
	Number uint64
	Op     Op
	// Name is the cleaned path. An open file keeps the one that it was opened by.
	Name string
	// To is the new name of a rename or link.
	To string
	// Offset and Length are the range of a call that has one; ReadFile and a sync of a
	// whole file have none. Length is also the size that a truncation asks for.
	Offset, Length int64
	// DataOnly says that a sync is an fdatasync.
	DataOnly bool
	// Mapped says that a write is the kernel's own, of what was stored to a mapping.
	Mapped bool
	// Unallocated is the first stretch of a write or allocation that needs new blocks, which
	// is where a full disk would stop it. Only rules and hooks are told.
	Unallocated Range
}

// String gives the call on one line, such as "write log: 100 bytes at 4096".
func (c Call) String() string {
	switch {
	case c.To != "":
		return fmt.Sprintf("%s %s -> %s", c.Op, c.Name, c.To)
	case c.Op == OpTruncate:
		return fmt.Sprintf("%s %s to %d bytes", c.Op, c.Name, c.Length)
	case c.DataOnly && c.Length == 0:
		return "datasync " + c.Name
	case c.Length > 0:
		return fmt.Sprintf("%s %s: %d bytes at %d", c.Op, c.Name, c.Length, c.Offset)
	}
	return fmt.Sprintf("%s %s", c.Op, c.Name)
}

func (c Call) cleaned() Call {
	c.Name = path.Clean(c.Name)
	if c.To != "" {
		c.To = path.Clean(c.To)
	}
	return c
}

// Fault makes a call fail. The zero value lets it through.
type Fault struct {
	// Err is returned, as it is, in place of the call's effect. A file's sync that fails
	// leaves its pages clean but unwritten, unless the error is EINTR: see [FS.Evict].
	Err error
	// Keep is how many bytes a write stores before it fails with Err.
	Keep int
}

// Hook sees every call, after the rules. Its methods run in the caller's
// goroutine and hold no lock, so they may block, and may crash the filesystem.
type Hook interface {
	// Before runs ahead of the call's effect. A rule's error outranks its fault.
	Before(Call) Fault
	// After runs once the call has had its effect or has failed, before it returns.
	After(Call)
}

// Rule fails or holds calls. Its functions run with no lock held.
type Rule struct {
	Op Op
	// Match narrows the rule to some calls of Op. Nil takes them all.
	Match func(Call) bool
	// Err, if set, is returned in place of the call's effect.
	Err error
	// Keep is how many bytes a write stores before it fails with Err.
	Keep int
	// Before, if set, runs ahead of the call, and holds it for as long as it blocks.
	Before func(Call)
	// Times is how many calls the rule applies to. Zero is no limit.
	Times int

	used *atomic.Int64
}

func (r *Rule) claims(c Call) bool {
	return r.Op == c.Op && (r.Match == nil || r.Match(c)) &&
		(r.Times == 0 || r.used.Add(1) <= int64(r.Times))
}

// watchers is replaced, never changed, so that calls read it without a lock.
type watchers struct {
	rules []Rule
	hook  Hook
}

func (f *FS) watch(change func(*watchers)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	w := new(watchers)
	if old := f.watchers.Load(); old != nil {
		*w = *old
	}
	if change(w); len(w.rules) == 0 && w.hook == nil && f.noCallLog {
		w = nil
	}
	f.watchers.Store(w)
}

// Add appends a rule, and returns f. The first rule that matches a call, and is
// not used up, decides it.
func (f *FS) Add(r Rule) *FS {
	r.used = new(atomic.Int64)
	f.watch(func(w *watchers) { w.rules = append(slices.Clip(w.rules), r) })
	return f
}

// Reset removes the rules. Files, recorded calls and the hook stay.
func (f *FS) Reset() { f.watch(func(w *watchers) { w.rules = nil }) }

// SetHook replaces the hook; nil removes it. A call that has begun keeps its own.
func (f *FS) SetHook(h Hook) { f.watch(func(w *watchers) { w.hook = h }) }

// NoteUnmodelled shows rules and the hook an [OpUnmodelled]. It changes nothing.
func (f *FS) NoteUnmodelled(call string) {
	_ = f.call(&Call{Op: OpUnmodelled, Name: call}, func() error { return nil }) // it has failed already
}

// Calls returns the calls so far, failed ones too, in the order that they began.
func (f *FS) Calls() []Call {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.calls)
}

// call runs effect under the lock, unless a rule or the hook fails the call.
func (f *FS) call(c *Call, effect func() error) error { return f.callOr(c, effect, func() {}) }

// callOr is call, and runs failed under the lock if the call was tried and failed.
func (f *FS) callOr(c *Call, effect func() error, failed func()) error {
	if w := f.watchers.Load(); w != nil {
		return f.watched(w, *c, func(fault Fault) error {
			if fault.Err == nil {
				return effect()
			}
			if !errors.Is(fault.Err, syscall.EINTR) {
				failed()
			}
			return fault.Err
		})
	}
	f.mu.Lock()
	f.lastCall++
	if c.Op.Mutates() && c.Op != OpSync {
		f.current = *c
		f.current.Number = f.lastCall
	}
	err := effect()
	f.mu.Unlock()
	return err
}

// watched shows a call to w, and runs effect under the lock with w's verdict.
func (f *FS) watched(w *watchers, c Call, effect func(Fault) error) error {
	c = c.cleaned()
	f.mu.Lock()
	f.lastCall++
	c.Number = f.lastCall
	logged := c
	if logged.Unallocated = (Range{}); !f.noCallLog {
		f.calls = append(f.calls, logged)
	}
	f.mu.Unlock()
	fault := w.applyRules(c)
	if w.hook != nil {
		if hooked := w.hook.Before(c); fault.Err == nil {
			fault = hooked
		}
		defer w.hook.After(c)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.current, f.clock = logged, max(f.clock, time.Now().UnixNano())
	return effect(fault)
}

func (w *watchers) applyRules(c Call) Fault {
	for i := range w.rules {
		if r := &w.rules[i]; r.claims(c) {
			if r.Before != nil {
				r.Before(c)
			}
			return Fault{Err: r.Err, Keep: r.Keep}
		}
	}
	return Fault{}
}

// Gate holds calls until a test releases them, so that the test can crash the
// filesystem, or make calls of its own, at an exact point. Make one with [NewGate].
type Gate struct {
	mu       sync.Mutex
	changed  sync.Cond
	arrived  []Call // not yet returned by Await
	released bool
}

// NewGate returns a closed gate.
func NewGate() *Gate {
	g := new(Gate)
	g.changed.L = &g.mu
	return g
}

// Rule returns the rule that brings calls to the gate, for [FS.Add]. A nil match
// takes every call of op.
func (g *Gate) Rule(op Op, match func(Call) bool) Rule {
	return Rule{Op: op, Match: match, Before: g.hold}
}

func (g *Gate) hold(c Call) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.arrived = append(g.arrived, c)
	g.changed.Broadcast()
	for !g.released {
		g.changed.Wait()
	}
}

// Await returns the next call to reach the gate, waiting for one if need be.
// The call has had no effect yet, and stays held.
func (g *Gate) Await() Call {
	g.mu.Lock()
	defer g.mu.Unlock()
	for len(g.arrived) == 0 {
		g.changed.Wait()
	}
	c := g.arrived[0]
	g.arrived = g.arrived[1:]
	return c
}

// Release opens the gate for good, to the calls it holds and to later ones.
func (g *Gate) Release() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.released = true
	g.changed.Broadcast()
}
