package kv

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/powercut/powercut/fakedev/vfs"
	"github.com/powercut/powercut/recorder/internal/protocol"
)

// Serve is the whole main function of a program for record --exec. It opens the
// store on the mounted fault filesystem, answers record's requests, and exits.
// What the store prints to [os.Stdout] goes to stderr instead.
func Serve(open Opener) {
	ServeDir(func(dir string) (Store, error) {
		fsys, err := vfs.OS(dir)
		if err != nil {
			return nil, err
		}
		return open(fsys)
	})
}

// ServeDir is [Serve] for a store that takes a folder's path, and makes its own
// system calls.
func ServeDir(open func(dir string) (Store, error)) {
	out := os.Stdout
	os.Stdout = os.Stderr
	if err := serve(open, os.Getenv(protocol.DirVariable), os.Stdin, out); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serve(open func(dir string) (Store, error), dir string, in io.Reader, out io.Writer) error {
	if dir == "" {
		return fmt.Errorf("%s is not set: this program is for record --exec", protocol.DirVariable)
	}
	store, err := open(dir)
	if err != nil {
		return fmt.Errorf("open: %w", err)
	}
	var mu sync.Mutex
	replies := json.NewEncoder(out)
	send := func(reply protocol.Reply) {
		mu.Lock()
		defer mu.Unlock()
		_ = replies.Encode(reply) // if record has gone, the input ends too
	}
	send(protocol.Reply{Ready: true})

	var running sync.WaitGroup
	for requests := json.NewDecoder(in); err == nil; {
		var request protocol.Request
		if err = requests.Decode(&request); err == nil {
			running.Go(func() { send(apply(store, request)) })
		}
	}
	running.Wait()
	if !errors.Is(err, io.EOF) {
		return fmt.Errorf("reading a request: %w", err)
	}
	if err := store.Close(); err != nil {
		return fmt.Errorf("close: %w", err)
	}
	return nil
}

// apply answers a request.
func apply(store Store, r protocol.Request) protocol.Reply {
	reply, found := protocol.Reply{ID: r.ID}, true
	err := fmt.Errorf("unknown op %q", r.Op)
	switch r.Op {
	case protocol.Put:
		err = store.Put(r.Key, r.Value, r.Sync)
	case protocol.Get:
		reply.Value, found, err = store.Get(r.Key)
	case protocol.Delete:
		err = store.Delete(r.Key, r.Sync)
	case protocol.Sync:
		err = store.Sync()
	}
	if reply.Status, reply.Detail = protocol.Outcome(found, err); err != nil || !found {
		reply.Value = nil
	}
	return reply
}
