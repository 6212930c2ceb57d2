package histories

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
)

var testHeader = Header{Format: Format, Commit: CommitSync, Writes: TwoPhase, ObjectSize: 128 << 10}

// codec is one of the two ways to store a history.
type codec struct {
	name   string
	create func(io.Writer, Header) (Sink, error)
	open   func(io.Reader) (*Reader, error)
}

var (
	asMsgpack = codec{"msgpack", func(w io.Writer, h Header) (Sink, error) { return NewWriter(w, h) }, NewReader}
	asJSON    = codec{"jsonl", func(w io.Writer, h Header) (Sink, error) { return NewJSONWriter(w, h) }, NewJSONReader}
	encodings = []codec{asMsgpack, asJSON}
)

func (enc codec) encode(t testing.TB, h Header, events []Event) []byte {
	t.Helper()
	var file bytes.Buffer
	w, err := enc.create(&file, h)
	if err != nil {
		t.Fatal(err)
	}
	for i := range events {
		if err := w.Write(&events[i]); err != nil {
			t.Fatalf("write %v: %v", events[i], err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// decode returns the events up to where the file stops or turns out to be unreadable.
func (enc codec) decode(file []byte) (h Header, events []Event, err error) {
	r, err := enc.open(bytes.NewReader(file))
	if err != nil {
		return h, nil, err
	}
	for {
		var e Event
		if err := r.Next(&e); errors.Is(err, io.EOF) {
			return r.Header(), events, nil
		} else if err != nil {
			return r.Header(), events, err
		}
		e.Entries, e.Data = append([]Entry(nil), e.Entries...), append([]Run(nil), e.Data...)
		e.Lost = append([]Loss(nil), e.Lost...)
		if e.Seen != nil {
			e.Seen = new(*e.Seen)
			e.Seen.Files = append([]NamedFile(nil), e.Seen.Files...)
		}
		for i := range e.Data {
			e.Data[i].Raw = bytes.Clone(e.Data[i].Raw)
		}
		events = append(events, e)
	}
}

// workload makes well-formed events with the shape of a blockstore's history.
type workload struct {
	*rand.Rand
	time, id uint64
	seqs     [4]uint64
	open     []Event
}

func newWorkload(seed uint64) *workload { return &workload{Rand: rand.New(rand.NewPCG(seed, 0))} }

func (w *workload) next() Event {
	w.time += w.Uint64N(300) * 1000
	if w.IntN(200) == 0 {
		w.open = w.open[:0]
		return Event{Type: Outage, Kind: Power, Time: w.time}
	}
	if i := w.IntN(4); i < len(w.open) {
		call := w.open[i]
		w.open = slices.Delete(w.open, i, i+1)
		return w.answer(call)
	}
	w.id++
	e := Event{Type: Invoke, Op: Sync, ID: w.id, Time: w.time}
	switch obj, draw := w.Uint64N(4), w.IntN(10); {
	case draw < 4:
		w.seqs[obj]++
		e.Op, e.Obj, e.Seq, e.Version, e.Bitmap = Write, obj, w.seqs[obj], w.seqs[obj]%50+1, "abcd"
		e.Offset, e.Length = w.Uint64N(16)*4096, (1+w.Uint64N(16))*4096
	case draw < 7:
		e.Op, e.Obj, e.Length = Read, obj, testHeader.ObjectSize
	case draw < 8:
		e.Op, e.Entries = Stabilize, []Entry{{obj, w.seqs[obj], 1}}
	}
	w.open = append(w.open, e)
	return e
}

func (w *workload) answer(call Event) Event {
	e := Event{Type: Complete, ID: call.ID, Status: OK, Time: w.time}
	if call.Op == Read {
		e.Version, e.Bitmap = 7, "wxyz"
		for i := range uint64(4) {
			seq := w.seqs[call.Obj] + i + 1
			e.Data = append(e.Data, Run{Length: 32 << 10, Seq: seq, Version: seq - 1, Obj: call.Obj, Offset: i * 32 << 10})
		}
	}
	return e
}

// wholeHistory returns n events, the last of which is the end.
func wholeHistory(n int) []Event {
	w := newWorkload(1)
	events := make([]Event, n)
	for i := range events {
		events[i] = w.next()
	}
	events[n-1] = Event{Type: End}
	return events
}
