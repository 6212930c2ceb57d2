package program

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/fakedev/fusefs"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/internal/filemachine"
	"github.com/powercut/powercut/recorder/internal/protocol"
)

// Probe runs a program once, on an empty filesystem and with no outage, and says
// why a sweep of it would be pointless. A timeout of 0 waits for ever.
func Probe(ctx context.Context, command, scratch string, timeout time.Duration) (err error) {
	if err := fusefs.Available(); err != nil {
		return fmt.Errorf("--exec needs FUSE: %w", err)
	}
	host, fsys := NewHost(command, scratch), faultfs.New()
	instance, err := host.Start(fsys, false)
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
	if err == nil && stored && !slices.ContainsFunc(fsys.Calls(), func(c faultfs.Call) bool { return c.Op.Mutates() }) {
		err = fmt.Errorf("the program acknowledged a synced put and exited, but never touched the mount: it must keep its files in $%s", protocol.DirVariable)
	}
	return err
}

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
	if err := within(`did not print {"ready":true}`, instance.Open); errors.Is(err, errEnded) {
		return false, fmt.Errorf(`the program did not start, and never printed {"ready":true}: %w`, err)
	} else if err != nil {
		return false, fmt.Errorf("the program did not start: %w", err)
	}
	var reply protocol.Reply
	put := protocol.Request{ID: 1, Op: protocol.Put, Key: "k0", Value: make([]byte, histories.RecordSize), Sync: true}
	histories.Fill(put.Value, 1, 0, 0, 0)
	err = within("did not answer its first request", func() (err error) {
		reply, err = instance.Do(put)
		return err
	})
	if err == nil {
		err = within("did not exit at the end of its input", instance.Close)
	}
	if errors.Is(err, errEnded) {
		return false, nil // a store that dies is a finding, for the sweep to record
	}
	return err == nil && reply.Status == histories.OK, err
}
