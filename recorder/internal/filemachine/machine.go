// Package filemachine runs a blocking key-value store on a volume.
//
// Each operation gets a goroutine. Each filesystem call that changes something
// is held, and one step lets a held call go, chosen by the seed. So the store's
// calls interleave as they would on a slow disk, background work advances only
// with the workload, and an outage can land between any two calls. On a kernel
// filesystem, the calls are the requests that reach its disk.
package filemachine

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/internal/drive"
	"github.com/powercut/powercut/recorder/internal/patience"
	"github.com/powercut/powercut/recorder/internal/protocol"
	"github.com/powercut/powercut/recorder/internal/stack"
	"github.com/powercut/powercut/recorder/internal/volume"
	"github.com/powercut/powercut/recorder/internal/workload"
	"github.com/powercut/powercut/recorder/kv"
)

// runDownGrace is how long an instance that an outage has left behind may take
// to finish. One that needs longer is abandoned.
const runDownGrace = 2 * time.Second

// slowFailure is how long a store may take in all to fail operations after an injected
// error. Some take seconds for each, and would hold a seed for many minutes.
const slowFailure = 500 * time.Millisecond

// Config describes a store and its filesystem.
type Config struct {
	Host   Host
	Volume volume.Volume // to begin with
	// Keys has each object's key.
	Keys []string
	// Patience is how long the store may owe an answer.
	Patience patience.Wait
	Trace    func(line string)
	// Evidence, if set, collects the files and calls around each outage.
	Evidence *Evidence
}

// Machine is a [drive.Machine] of goroutines. The seed fixes its own choices,
// but not how the store's goroutines or threads are scheduled.
type Machine struct {
	cfg      Config
	ctx      context.Context
	observer drive.Observer
	dice     workload.Dice
	volume   volume.Volume
	current  *incarnation // nil between an outage and the next boot

	held []heldCall
	owed int           // opens, operations and closes that have not returned
	wait patience.Wait // for the store, since it last returned from one
	// slow is set once the store has been slow to fail. It has then shown that an error
	// does not make it hang, and is not waited for again.
	slow   bool
	armed  workload.Faults
	spared int // reads that go through before an armed one fails
	// faulted is set if the last incarnation met an injected error.
	faulted bool
	calls   uint64
	leaked  bool
}

// New returns a machine that is yet to boot.
func New(ctx context.Context, cfg Config, observer drive.Observer, dice workload.Dice) *Machine {
	return &Machine{cfg: cfg, ctx: ctx, observer: observer, dice: dice, volume: cfg.Volume, wait: cfg.Patience}
}

// Volume returns a copy of the volume, as a kill would leave it.
func (m *Machine) Volume() volume.Volume { return m.volume.Kill() }

// call enters the store, which then owes an answer.
func (m *Machine) call(reason histories.AbortReason, doing string, f func(*incarnation) (then func(), err error)) {
	l := m.current
	m.owed++
	l.enter(func() (func(), error) {
		then, err := f(l)
		return func() {
			m.owed--
			then()
			m.wait.Reset()
		}, err
	}, func(detail string) { m.abort(reason, doing+detail) })
}

func (m *Machine) abort(reason histories.AbortReason, detail string) {
	if output := m.current.Output(); output != "" {
		detail += "\n" + output
	}
	if !m.ranOutOfSpace("", detail) {
		m.observer.Abort(reason, detail)
	}
}

// Boot opens the store on what the last outage left.
func (m *Machine) Boot() {
	instance, err := m.cfg.Host.Start(m.volume, m.faulted)
	if err != nil {
		m.observer.Broke(err)
		return
	}
	m.current = newIncarnation(instance, func(call heldCall) { m.held = append(m.held, call) })
	m.arm(m.armed)
	m.drawPace()
	m.cfg.Evidence.begin(m.volume)
	m.volume.Watch(m.current)
	m.call(histories.NoStart, "", func(l *incarnation) (func(), error) {
		store, err := l.Open()
		l.store = store
		l.closable.Store(err == nil)
		return m.observer.Opened, err
	})
}

// Submit starts an operation on a goroutine of its own.
func (m *Machine) Submit(r *drive.Request) {
	m.call(histories.Died, "", func(l *incarnation) (func(), error) {
		value, found, err := apply(l.store, &r.Event, m.cfg.Keys[r.Obj])
		if _, gone := errors.AsType[protocol.Gone](err); gone {
			return nil, err
		}
		answer := drive.Answer{Data: value}
		answer.Status, answer.Detail = protocol.Outcome(found, err)
		return func() {
			if m.ranOutOfSpace(answer.Status, answer.Detail) {
				return
			}
			m.observer.Complete(r, answer)
			if l.faulted && answer.Status != histories.OK && answer.Status != histories.NotFound {
				if l.failing += m.wait.Waited(); l.failing >= slowFailure {
					m.slow = true
					m.observer.Faltered()
				}
			}
		}, nil
	})
}

// apply calls the store's method for an invocation.
func apply(store kv.Store, e *histories.Event, key string) (value []byte, found bool, err error) {
	switch e.Op {
	case histories.Put:
		value := make([]byte, e.Length) // never reused: the store may keep it
		histories.Fill(value, e.Seq, e.Version, e.Obj, 0)
		err = store.Put(key, value, e.Sync)
	case histories.Read:
		return store.Get(key)
	case histories.Delete:
		err = store.Delete(key, e.Sync)
	case histories.Sync:
		err = store.Sync()
	case histories.Write, histories.Stabilize, histories.Rollback:
		panic("a key-value store was asked for a " + e.Op.String())
	}
	return nil, true, err
}

// Shutdown closes the store.
func (m *Machine) Shutdown() {
	m.current.closable.Store(false)
	m.call(histories.Died, "a clean close failed: ", func(l *incarnation) (func(), error) { return m.observer.Closed, l.store.Close() })
}

// Step hears what the store has done, and lets one held call go. With nothing to
// hear or let go, it waits for a store that owes an answer.
func (m *Machine) Step() bool {
	m.maybeWriteBack()
	heard := m.hear()
	switch {
	case len(m.held) > 0:
		m.release(m.dice.IntN(len(m.held)))
		m.hear()
	case heard:
	case m.owed > 0:
		m.awaitAnswer()
	default:
		return false
	}
	return true
}

// hear gives the store's goroutines a turn, and takes in their news.
func (m *Machine) hear() (heard bool) {
	// Twice, because now and then the scheduler resumes a yielding goroutine first.
	runtime.Gosched()
	runtime.Gosched()
	for {
		select {
		case news := <-m.current.news:
			news()
			heard = true
		default:
			return heard
		}
	}
}

// listen waits for news, and returns nil if there is none in that time.
func (m *Machine) listen(longest time.Duration) (news func()) {
	select {
	case news = <-m.current.news:
	case <-time.After(longest):
	case <-m.ctx.Done():
		news = func() { m.observer.Broke(context.Cause(m.ctx)) }
	}
	return news
}

// Sleep waits for a filesystem call that no operation asked for.
func (m *Machine) Sleep(longest time.Duration) bool {
	news := m.listen(longest)
	if news != nil {
		news()
	}
	return news != nil
}

// awaitAnswer waits for news from a store that owes an answer.
func (m *Machine) awaitAnswer() {
	for timedOut := false; !timedOut; {
		if m.slow && m.current.faulted && m.wait.Waited() >= slowFailure {
			m.observer.Faltered()
			return
		}
		start := time.Now()
		news := m.listen(min(m.wait.Slice(), slowFailure))
		if timedOut = m.wait.Charge(time.Since(start)); news != nil {
			// News that is no answer does not put the time-out off.
			if news(); !timedOut || m.wait.Waited() == 0 {
				return
			}
		}
	}
	state := m.current.Output()
	if !m.cfg.Host.Killable() {
		state = stack.All()
	}
	m.observer.Stalled(fmt.Sprintf("within %v (--timeout)", m.wait.Limit), state)
}

// release lets a held call go, failing it if an error of its kind is armed.
func (m *Machine) release(i int) {
	call := m.held[i]
	m.held = slices.Delete(m.held, i, i+1)
	var fault faultfs.Fault
	if !call.done {
		if m.current.writeBacks == 0 {
			fault = m.faultFor(call.Call)
		}
		m.note(call.Call, fault)
	}
	if fault.Err != nil {
		m.current.faulted = true
		m.observer.Fault(failure(call.Call, fault))
	}
	if call.Op == faultfs.OpUnmodelled {
		m.observer.Unmodelled(call.Name)
	}
	// Linux may write a mapped page at any time, but left alone it would wait for a sync.
	if _, kernel := m.kernel(); m.cfg.Host.Killable() && !kernel && !call.Mapped && m.calls%7 == 0 {
		m.current.WriteBack()
	}
	call.release <- fault
}

// note records a call that is let go.
func (m *Machine) note(call faultfs.Call, fault faultfs.Fault) {
	m.calls++
	m.cfg.Evidence.note(call, fault)
	if m.cfg.Trace != nil {
		m.cfg.Trace("fs " + describe(call, fault))
	}
}

// Outage takes the filesystem from under the store.
//
// The order matters. Answers are recorded only up to the moment before the copy
// is taken, so the copy has all that they promised. The old instance then runs
// down on the old filesystem, where nothing that it does or says can count. But a
// program on FUSE is killed first, because only then does the kernel send what it has
// stored to its mappings, any of which may have reached the disk.
func (m *Machine) Outage(kind histories.OutageKind, cut workload.Cut) (lost drive.Losses) {
	m.hear()
	if k, ok := m.kernel(); ok {
		lost = m.kernelOutage(k, kind, cut)
	} else {
		lost = m.simulatedOutage(kind, cut)
	}
	if lost.Remounted {
		kind = histories.Power
	}
	m.cfg.Evidence.end(kind, lost.Facts)
	for _, loss := range lost.Facts {
		if m.cfg.Trace != nil {
			m.cfg.Trace("power loss: lost " + loss.String())
		}
	}
	return lost
}

func (m *Machine) simulatedOutage(kind histories.OutageKind, cut workload.Cut) (lost drive.Losses) {
	if m.cfg.Host.Killable() {
		instance := m.current
		m.end(kind)
		if err := instance.Wait(); err != nil {
			m.observer.Broke(err)
		}
	}
	next := m.volume
	switch {
	case kind == histories.Power:
		next, lost = m.volume.Cut(cut, m.dice.Uint64())
	case m.dice.IntN(2) == 0:
		next = m.volume.Evict()
	}
	if m.current != nil {
		if next == m.volume {
			next = m.volume.Kill()
		}
		m.end(kind)
	}
	m.volume = next
	return lost
}

func (m *Machine) end(kind histories.OutageKind) {
	if err := m.current.Kill(); err != nil {
		m.abort(histories.Died, err.Error())
	}
	if m.cfg.Host.Killable() {
		// The outage lands just before the held calls, but for the kernel's own writes of
		// mapped pages. Where its cache lives on, that has the bytes of any other write too.
		for _, call := range m.held {
			if call.Op != faultfs.OpWrite || kind == histories.Power && !call.Mapped {
				call.release <- faultfs.Fault{Err: syscall.EINTR}
			} else {
				m.note(call.Call, faultfs.Fault{})
			}
		}
	}
	if !m.current.runDown(runDownGrace) || m.current.faulted && !m.cfg.Host.Killable() && !m.current.awaitGoroutines(runDownGrace) {
		m.leaked = true
	}
	m.faulted = m.current.faulted
	m.current, m.held, m.owed = nil, nil, 0
	m.wait.Reset()
}

// Background reports a moment of the kind that stores get wrong: a call that no
// operation waits for, or a change of names or lengths.
func (m *Machine) Background() bool {
	return slices.ContainsFunc(m.held, func(call heldCall) bool {
		return m.owed == 0 || call.Op != faultfs.OpWrite && call.Op != faultfs.OpSync
	})
}

// Diagnostics is empty: a key-value store has none to give.
func (m *Machine) Diagnostics() string { return "" }

// Now is 0. Real time would only make equal runs look different.
func (m *Machine) Now() time.Duration { return 0 }

// DeviceCalls counts the filesystem calls that were held.
func (m *Machine) DeviceCalls() uint64 { return m.calls }

// Leaked reports whether an old instance may still be running.
func (m *Machine) Leaked() bool { return m.leaked }

// Close stops the store and its host.
func (m *Machine) Close() error {
	if m.current != nil {
		m.end(histories.Kill)
	}
	return m.cfg.Host.Close()
}
