package protocol

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"syscall"

	"github.com/powercut/powercut/histories"
)

// Failure is an answer that names an error.
type Failure struct {
	Status histories.Status
	Detail string
}

func (f Failure) Error() string { return f.Detail }

// Gone is the error of a request that the program did not live to answer.
type Gone struct{ Cause error }

func (g Gone) Error() string { return fmt.Sprint(g.Cause) }
func (g Gone) Unwrap() error { return g.Cause }

// Outcome turns what a store's method returned into an answer, in whichever process it ran.
//
// A Go store's error is never ENOENT. That would be an answer, "there is no such key",
// where the store has only missed one of its own files.
func Outcome(found bool, err error) (status histories.Status, detail string) {
	switch failure, named := errors.AsType[Failure](err); {
	case err == nil && found:
		return histories.OK, ""
	case err == nil:
		return histories.NotFound, ""
	case named:
		return failure.Status, failure.Detail
	case errors.Is(err, syscall.EAGAIN):
		return histories.Refused, err.Error()
	case errors.Is(err, syscall.ENOSPC):
		return "ENOSPC", err.Error()
	}
	return "EIO", err.Error()
}

// Client is record's end of the conversation. It has the methods of a kv.Store, but for
// Close, and knows nothing of the processes at the other end.
type Client struct {
	tidy         func(detail string) string
	ready, ended chan struct{}
	fate         error // once ended is closed

	sending  sync.Mutex
	requests io.Writer

	mu      sync.Mutex
	lastID  uint64
	waiting map[uint64]chan Reply
}

// NewClient returns a client that writes to requests. It passes the program's text through tidy.
func NewClient(requests io.Writer, tidy func(string) string) *Client {
	return &Client{requests: requests, tidy: tidy, ready: make(chan struct{}), ended: make(chan struct{}), waiting: map[uint64]chan Reply{}}
}

// Ready is closed once the program has greeted.
func (c *Client) Ready() <-chan struct{} { return c.ready }

// End fails the requests that wait, and all later ones, with [Gone].
func (c *Client) End(fate error) {
	c.fate = fate
	close(c.ended)
}

// Listen hands out the program's answers, until its output ends or goes wrong.
func (c *Client) Listen(output io.Reader) error {
	replies := NewReader(output)
	for greeted := false; ; greeted = true {
		reply, err := replies.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case reply.Ready && !greeted:
			close(c.ready)
			continue
		case reply.Ready:
			return errors.New(`the program printed {"ready":true} twice`)
		}
		c.mu.Lock()
		answer, asked := c.waiting[reply.ID]
		delete(c.waiting, reply.ID)
		c.mu.Unlock()
		if !asked {
			return fmt.Errorf("the program answered id %d, which was not waiting for an answer", reply.ID)
		}
		answer <- reply
	}
}

// do sends a request and waits for its answer.
func (c *Client) do(request Request) (value []byte, err error) {
	answer := make(chan Reply, 1)
	c.mu.Lock()
	c.lastID++
	request.ID, c.waiting[c.lastID] = c.lastID, answer
	c.mu.Unlock()

	c.sending.Lock()
	_ = json.NewEncoder(c.requests).Encode(request) // a program that cannot take it will not answer
	c.sending.Unlock()
	select {
	case reply := <-answer:
		if reply.Status != histories.OK {
			return nil, Failure{reply.Status, c.tidy(reply.Detail)}
		}
		return reply.Value, nil
	case <-c.ended:
		return nil, Gone{c.fate}
	}
}

// Put asks for a put.
func (c *Client) Put(key string, value []byte, sync bool) error {
	_, err := c.do(Request{Op: Put, Key: key, Value: value, Sync: sync})
	return err
}

// Get asks for a value. An absent key is a [Failure] with the status ENOENT.
func (c *Client) Get(key string) (value []byte, found bool, err error) {
	value, err = c.do(Request{Op: Get, Key: key})
	return value, err == nil, err
}

// Delete asks for a delete.
func (c *Client) Delete(key string, sync bool) error {
	_, err := c.do(Request{Op: Delete, Key: key, Sync: sync})
	return err
}

// Sync asks for a sync.
func (c *Client) Sync() error {
	_, err := c.do(Request{Op: Sync})
	return err
}
