package program

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/fakedev/fusefs"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/internal/filemachine"
	"github.com/powercut/powercut/recorder/internal/protocol"
	"github.com/powercut/powercut/recorder/internal/volume"
	"github.com/powercut/powercut/recorder/kv"
)

// Probe runs a program once, on the files in the folder start or on none, and with no outage.
// It says why a sweep of it would be pointless. A timeout of 0 waits for ever.
func Probe(ctx context.Context, command string, device volume.Options, start, scratch string, timeout time.Duration) (err error) {
	if err := fusefs.Available(); err != nil {
		return fmt.Errorf("--exec needs FUSE: %w", err)
	}
	v, err := volume.Load(device, start)
	if err != nil {
		return err
	}
	host, changed := NewHost(command, scratch), new(changes)
	v.Watch(changed)
	instance, err := host.Start(v, false)
	if err != nil {
		return err
	}
	defer func() {
		_ = instance.Kill() // how it ended is in err already
		err = errors.Join(err, host.Close())
		if output := instance.Output(); err != nil && output != "" {
			err = fmt.Errorf("%w\nits stderr:\n%s", err, output)
		}
	}()
	stored, err := converse(ctx, instance, timeout)
	// A kernel filesystem's disk hears nothing of a change that is not synced.
	if err == nil && stored && !changed.Load() && !device.FS.IsKernel() {
		err = fmt.Errorf("the program acknowledged a synced put and exited, but never touched the mount: it must keep its files in $%s", protocol.DirVariable)
	}
	return err
}

// changes is a hook that notes whether any call has changed or synced something.
type changes struct{ atomic.Bool }

func (*changes) Before(faultfs.Call) faultfs.Fault { return faultfs.Fault{} }
func (c *changes) After(call faultfs.Call)         { c.CompareAndSwap(false, call.Op.Mutates()) }

// converse opens the store, puts one value and closes the store.
func converse(ctx context.Context, instance filemachine.Instance, timeout time.Duration) (stored bool, err error) {
	within := func(late string, f func() error) error {
		result := make(chan error, 1)
		go func() { result <- f() }()
		var expired <-chan time.Time
		if timeout > 0 {
			expired = time.After(timeout)
		}
		select {
		case err := <-result:
			return err
		case <-expired:
			return fmt.Errorf("the program %s within %v (--timeout); does it flush its output after each line?", late, timeout)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	var store kv.Store
	open := func() (err error) {
		store, err = instance.Open()
		return err
	}
	if err := within(`did not print {"ready":true}`, open); errors.Is(err, errEnded) {
		return false, fmt.Errorf(`the program did not start, and never printed {"ready":true}: %w`, err)
	} else if err != nil {
		return false, fmt.Errorf("the program did not start: %w", err)
	}
	value := make([]byte, histories.RecordSize)
	histories.Fill(value, 1, 0, 0, 0)
	err = within("did not answer its first request", func() error { return store.Put("k0", value, true) })
	if _, failed := errors.AsType[protocol.Failure](err); err == nil || failed {
		stored, err = !failed, within("did not exit at the end of its input", store.Close)
	}
	if errors.Is(err, errEnded) {
		return false, nil // a store that dies is a finding, for the sweep to record
	}
	return stored, err
}
