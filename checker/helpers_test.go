package checker

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/powercut/powercut/histories"
)

// history is a history in memory.
type history struct {
	header histories.Header
	events []histories.Event
}

type cursor struct {
	history
	next int
}

func (c *cursor) Header() histories.Header { return c.header }

func (c *cursor) Next(e *histories.Event) error {
	if c.next == len(c.events) {
		return io.EOF
	}
	*e = c.events[c.next]
	c.next++
	return nil
}

func (h history) source() histories.Source { return &cursor{history: h} }

func (h history) read(use func(histories.Source) error) error { return use(h.source()) }

func (h history) check(limits limits) Result { return checkFully(h.read, Options{}, limits) }

func (h history) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "commit %s, writes %s, floors %s\n", h.header.Commit, h.header.Writes, h.header.Floors)
	for i, e := range h.events {
		fmt.Fprintf(&b, "%3d %s\n", i+1, e)
	}
	return b.String()
}

// cloneEvent copies an event out of its source's buffers.
func cloneEvent(e *histories.Event) histories.Event {
	clone := *e
	clone.Entries, clone.Data, clone.Lost = slices.Clone(e.Entries), histories.CloneRuns(e.Data), slices.Clone(e.Lost)
	return clone
}

func collect(t testing.TB, src histories.Source) history {
	t.Helper()
	h := history{header: src.Header()}
	err := histories.Each(src, func(_ Position, e *histories.Event) bool {
		h.events = append(h.events, cloneEvent(e))
		return true
	})
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func load(t testing.TB, path string) history {
	t.Helper()
	file, err := histories.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	return collect(t, file)
}

func mustBeOK(t testing.TB, r Result) {
	t.Helper()
	if r.Verdict == Violated {
		t.Fatalf("want ok, got\n%s", r.Violations[0].Text())
	} else if r.Verdict != OK {
		t.Fatalf("want ok, got %s: %s", r.Verdict, r.Reason)
	}
}
