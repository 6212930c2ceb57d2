// Package worker runs seeds in child processes, so that a store which exits,
// overflows its stack or spins takes no more than its own seed with it.
//
// A worker is this same program, started again. It runs one seed after another
// while they end well, and is replaced after any other.
package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/powercut/powercut/recorder/internal/drive"
	"github.com/powercut/powercut/recorder/internal/job"
)

// scratchVariable makes a process a worker, and names its scratch folder.
const scratchVariable = "POWERCUT_WORKER"

// marker begins each message on a worker's stdout, which a store may print to too.
const marker = "\x00powercut "

// maxStack makes endless recursion fail within milliseconds, and long before it
// has taken Go's default of 1 GB.
const maxStack = 32 << 20

// order is a message to a worker: a job or, during one, the answer to Overdue.
type order struct {
	Job                     job.Job `json:",omitzero"`
	Trace, Capture, Referee bool
	Upheld                  bool
}

// message is one from a worker. A Result or an Error ends a job.
type message struct {
	Trace   string          `json:",omitempty"`
	Capture *drive.Captured `json:",omitempty"`
	Overdue bool            `json:",omitempty"`
	Resumed bool            `json:",omitempty"`
	Result  *job.Result     `json:",omitempty"`
	Error   string          `json:",omitempty"`
	Failed  bool            `json:",omitempty"` // with a Result: the worker's own test has failed
}

// parent is the sweep's referee, as a worker reaches it.
type parent struct {
	send   func(message)
	orders <-chan order
}

func (p parent) Resumed() { p.send(message{Resumed: true}) }

func (p parent) Overdue() bool {
	p.send(message{Overdue: true})
	return (<-p.orders).Upheld
}

// IsWorker reports whether this process was started as a worker, or by [Launch.Program].
func IsWorker() bool { return os.Getenv(scratchVariable) != "" || os.Getenv(storeVariable) != "" }

// Serve runs jobs until the parent has no more, or has gone. In a test binary, failed
// reports whether the store's adapter has failed the test.
func Serve(stores job.Stores, judge job.Judge, failed func() bool) error {
	if name := os.Getenv(storeVariable); name != "" {
		return serveStore(stores, name, failed)
	}
	scratch := os.Getenv(scratchVariable)
	// A program under test may be a record binary's own child, but is no worker.
	if err := os.Unsetenv(scratchVariable); err != nil {
		return err
	}
	spool, err := openSpool(scratch)
	if err != nil {
		return err
	}
	debug.SetMaxStack(maxStack)
	// The live heap is mostly so small that it would be collected, and handed back to the
	// system, many times a seed. Pages that are never touched space that out, and so a
	// large seed can be held to half its live heap in garbage.
	debug.SetGCPercent(50)
	ballast := make([]byte, 32<<20)
	defer runtime.KeepAlive(ballast)
	// A job runs on one thread. A blocking read of the next order would keep that
	// thread until the runtime noticed, which takes 10 ms, and now and then a minute.
	if err := syscall.SetNonblock(syscall.Stdin, true); err != nil {
		return err
	}
	stdin := os.NewFile(uintptr(syscall.Stdin), "orders") // so that it waits in the poller
	out := os.Stdout
	os.Stdout = os.Stderr
	send := func(m message) {
		text, _ := json.Marshal(m)                      // plain data always marshals
		_, _ = fmt.Fprintf(out, "%s%s\n", marker, text) // if the parent has gone, the orders end too
	}
	// A terminal signals the parent too, which then ends the orders. Unlike
	// signal.Ignore, a handler is not inherited by the program under test.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)

	ctx, cancel := context.WithCancelCause(context.Background())
	orders := make(chan order)
	go func() {
		defer close(orders)
		for in := json.NewDecoder(stdin); ; {
			var o order
			if err := in.Decode(&o); err != nil {
				cancel(err)
				return
			}
			orders <- o
		}
	}()
	local := job.Local{Stores: stores, Judge: judge, Scratch: scratch, Starts: job.Starts{}, Mirror: spool.mirror}
	local.Program = Launch{Args: os.Args[1:]}.Program // the environment is inherited
	for o := range orders {
		var listener job.Listener
		if o.Trace {
			listener.Trace = func(line string) { send(message{Trace: line}) }
		}
		if o.Capture {
			listener.Capture = func(c drive.Captured) { send(message{Capture: &c}) }
		}
		if o.Referee {
			listener.Referee = parent{send, orders}
		}
		if result, err := local.Run(ctx, o.Job, listener); err != nil {
			send(message{Error: err.Error()})
		} else {
			send(message{Result: &result, Failed: failed()})
		}
	}
	if err := context.Cause(ctx); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}
