package filemachine

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/recorder/internal/stack"
	"github.com/powercut/powercut/recorder/kv"
)

// incarnation is one instance of the store, from its open to an outage. It is the
// filesystem's hook, and so stands between the store's goroutines and the machine.
type incarnation struct {
	Instance
	store kv.Store // once it has opened
	// news carries work for the machine's goroutine. Nothing is sent once over is closed.
	news chan func()
	over chan struct{}
	hold func(heldCall) // runs on the machine's goroutine

	faulted    bool          // an error was injected; for the machine's goroutine only
	failing    time.Duration // spent waiting for failures since then; likewise
	goroutines int           // in the process, before the instance began
	stirred    atomic.Bool   // by any filesystem call

	// These are for a kernel filesystem, and for the machine's goroutine only.
	pace       int  // steps between two forced write-backs, on average; 0 for none
	commits    bool // whether they commit the journal
	writeBacks int  // that are under way

	holdReads atomic.Bool    // a read is to fail, so reads must wait too
	running   sync.WaitGroup // the goroutines inside the store
	closable  atomic.Bool    // Open has succeeded, and nothing has closed or broken the store
}

// heldCall is a filesystem call that waits for the machine.
type heldCall struct {
	faultfs.Call
	done    bool // it has taken effect, and only its return is held
	release chan faultfs.Fault
}

func newIncarnation(instance Instance, hold func(heldCall)) *incarnation {
	return &incarnation{Instance: instance, news: make(chan func(), 64), over: make(chan struct{}), hold: hold, goroutines: runtime.NumGoroutine()}
}

// tell has the machine run f, unless this incarnation ends first.
func (l *incarnation) tell(f func()) {
	select {
	case l.news <- f:
	case <-l.over:
	}
}

// Before holds each call that changes something.
func (l *incarnation) Before(call faultfs.Call) faultfs.Fault {
	l.stirred.Store(true)
	if call.Op.Mutates() || call.Op == faultfs.OpRead && l.holdReads.Load() {
		return l.wait(heldCall{Call: call})
	}
	return faultfs.Fault{}
}

// After holds a sync once more, so that other calls can come between its effect
// and its return. They are the ones that a group commit wrongly takes as covered.
func (l *incarnation) After(call faultfs.Call) {
	if call.Op.Syncs() {
		l.wait(heldCall{Call: call, done: true})
	}
}

func (l *incarnation) wait(call heldCall) faultfs.Fault {
	call.release = make(chan faultfs.Fault, 1)
	l.tell(func() { l.hold(call) })
	select {
	case fault := <-call.release:
		return fault
	case <-l.over:
	}
	select {
	case fault := <-call.release: // it was sent before the end
		return fault
	default:
		return faultfs.Fault{}
	}
}

// enter calls the store on a new goroutine. If that fails or panics, the machine
// runs died; otherwise it runs what the call returned.
func (l *incarnation) enter(call func() (then func(), err error), died func(detail string)) {
	l.running.Go(func() {
		fail := func(detail string) {
			l.closable.Store(false)
			l.tell(func() { died(detail) })
		}
		stack.Guard(func() {
			if then, err := call(); err != nil {
				fail(err.Error())
			} else {
				l.tell(then)
			}
		}, fail)
	})
}

// runDown lets go of the instance: its calls pass freely, and nothing more is
// heard from it. It waits until the instance has closed, so that two never share
// the process, and reports whether that happened in time.
func (l *incarnation) runDown(grace time.Duration) bool {
	close(l.over)
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		l.running.Wait()
		if l.closable.Load() {
			// The outage has happened, so what the store does now is no finding.
			stack.Guard(func() { _ = l.store.Close() }, func(string) {})
		}
	}()
	select {
	case <-finished:
		return true
	case <-time.After(grace):
		return false
	}
}

// awaitGoroutines is for an instance in this process that met an injected error. It may
// have left goroutines behind that are about to panic over that error, and they
// must do so before the outage, while the error still excuses it. It waits until
// they have gone or are quiet, and reports whether they have gone.
func (l *incarnation) awaitGoroutines(grace time.Duration) bool {
	const pause, quietPauses = time.Millisecond, 20
	runtime.Gosched()
	for quiet, deadline := 0, time.Now().Add(grace); runtime.NumGoroutine() > l.goroutines; quiet++ {
		if l.stirred.Swap(false) {
			quiet = 0
		}
		if quiet == quietPauses || time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}
