package histories

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"os"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/vmihailenco/msgpack/v5"
)

// everyField uses each field of each type of event, at its extremes too.
var (
	everyFieldHeader = Header{
		Format: 1, Commit: CommitImmediate, Writes: Instant, ObjectSize: 1 << 20,
		Floors: Floors{Power: Synced, Kill: Acked, Restart: Durable}, Run: json.RawMessage(`{"seed":7,"store":"é"}`),
	}
	everyField = []Event{
		{Type: Invoke, Op: Write, ID: 1, Obj: 3, Seq: 1, Version: 9, Offset: 8192, Length: 4128, Bitmap: "\x00\xff", Sync: true, Time: 5000},
		{Type: Invoke, Op: Put, ID: math.MaxUint64, Obj: math.MaxUint64, Seq: math.MaxUint64, Version: math.MaxUint64, Length: 32, Time: math.MaxUint64},
		{Type: Invoke, Op: Delete, ID: 0, Seq: 300, Time: 1234},
		{Type: Complete, ID: math.MaxUint64, Status: Refused, Time: 1234},
		{Type: Complete, ID: 1, Status: "EIO", Detail: "a\n\"b\"\x1b[0m \u202e\u0085 😀 ##[error]"},
		{Type: Invoke, Op: Read, ID: 2},
		{Type: Complete, ID: 2, Status: NotFound},
		{Type: Invoke, Op: Read, ID: 3, Obj: 3, Offset: 32, Length: 1 << 19},
		{Type: Complete, ID: 3, Status: OK, Version: 9, Bitmap: "\x01", Data: []Run{
			{Length: 4096}, {Length: 64, Seq: 1, Version: 1, Offset: 4096}, {Length: 32, Seq: 5, Version: 2, Offset: 4160},
			{Length: 3, Raw: []byte{1, 2, 3}}, {Length: 29}, {Length: 8192, Seq: 6, Version: 3, Obj: 3, Offset: 4224},
			{Length: 32, Seq: 1, Version: math.MaxUint64, Obj: 3, Offset: math.MaxUint64},
		}},
		{Type: Invoke, Op: Sync, ID: 4},
		{Type: Invoke, Op: Stabilize, ID: 5, Entries: []Entry{{3, 1, 9}, {0, 300, 0}}},
		{Type: Invoke, Op: Rollback, ID: 6, Entries: []Entry{{}}},
		{Type: Fault, Detail: "EIO on write"},
		{Type: Abort, Reason: DeviceMisuse, Detail: "overlap"},
		{Type: Outage, Kind: Kill},
		{Type: Outage, Kind: Restart, Detail: "sector 9"},
		{Type: End, Time: 1 << 40},
	}
)

func TestRoundTrip(t *testing.T) {
	for _, enc := range encodings {
		for _, events := range [][]Event{everyField, wholeHistory(5000)} {
			h, got, err := enc.decode(enc.encode(t, everyFieldHeader, events))
			if err != nil || !reflect.DeepEqual(h, everyFieldHeader) || !reflect.DeepEqual(got, events) {
				t.Errorf("%s: %v, header %+v\n%s", enc.name, err, h, cmp.Diff(events, got))
			}
		}
	}
}

func TestFormat2HasValuesOfAnyLength(t *testing.T) {
	header := Header{Format: 2, Commit: CommitSync, Writes: Instant}
	events := []Event{
		{Type: Invoke, Op: Put, ID: 1, Seq: 1},
		{Type: Invoke, Op: Put, ID: 2, Seq: 2, Length: 45},
		{Type: Invoke, Op: Read, ID: 3},
		{Type: Complete, ID: 3, Status: OK, Data: []Run{{Length: 45, Seq: 2}}},
		{Type: Abort, Reason: Unavailable},
	}
	for _, enc := range encodings {
		if h, got, err := enc.decode(enc.encode(t, header, events)); err != nil || h.Format != 2 || !reflect.DeepEqual(got, events) {
			t.Errorf("%s: %v, header %+v\n%s", enc.name, err, h, cmp.Diff(events, got))
		}
		blocks := Header{Commit: CommitSync, Writes: Instant, ObjectSize: 64}
		if _, _, err := enc.decode(enc.encode(t, blocks, []Event{events[1], {Type: Invoke, Op: Write, Seq: 3, Length: 32}})); err == nil {
			t.Errorf("%s took a write over an odd put", enc.name)
		}
	}
}

// Archives outlive builds, and digests name msgpack bytes: these files must never change.
func TestFormat1IsFrozen(t *testing.T) {
	for _, enc := range encodings {
		frozen, err := os.ReadFile("testdata/format-1." + enc.name)
		if err != nil {
			t.Fatal(err)
		}
		if _, got, err := enc.decode(frozen); err != nil || !reflect.DeepEqual(got, everyField) {
			t.Errorf("%s reads differently: %v\n%s", enc.name, err, cmp.Diff(everyField, got))
		}
		if enc.name == asMsgpack.name && !bytes.Equal(frozen, enc.encode(t, everyFieldHeader, everyField)) {
			t.Error("msgpack is written differently")
		}
	}
}

func TestAnyMsgpackLibraryCanReadIt(t *testing.T) {
	file := msgpack.NewDecoder(bytes.NewReader(asMsgpack.encode(t, testHeader, wholeHistory(5000))))
	if start, err := file.DecodeSlice(); err != nil || start[0] != "powercut" || start[1] != int8(Format) {
		t.Fatalf("the file starts with %v, %v", start, err)
	}
	values := 0
	for {
		block, err := file.DecodeSlice()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			t.Fatal(err)
		}
		body := bytes.NewReader(block[2].([]byte))
		for d := msgpack.NewDecoder(body); body.Len() > 0; values++ {
			if _, err := d.DecodeSlice(); err != nil {
				t.Fatal(err)
			}
		}
	}
	if values != 5001 {
		t.Errorf("found %d values, want the header and 5000 events", values)
	}
}

func TestSixteenBytesAnEvent(t *testing.T) {
	const events = 20000
	if size := len(asMsgpack.encode(t, testHeader, wholeHistory(events))); size > 16*events {
		t.Errorf("%.1f bytes an event", float64(size)/events)
	}
}

func TestResumeLosesNoEvent(t *testing.T) {
	events := wholeHistory(3000)
	for _, stop := range []int{0, 1, 700, 1500, 2999} {
		var file bytes.Buffer
		w, _ := NewWriter(&file, testHeader)
		mirror := w.Tail()
		for i := range events[:stop] {
			if err := w.Write(&events[i]); err != nil {
				t.Fatal(err)
			}
			tail := w.Tail()
			if len(tail.Body) >= MaxTail || tail.Offset != int64(file.Len()) || tail.Offset == mirror.Offset && !bytes.HasPrefix(tail.Body, mirror.Body) {
				t.Fatalf("event %d: a tail of %d bytes at %d breaks its contract", i, len(tail.Body), tail.Offset)
			}
			mirror = Tail{tail.Offset, bytes.Clone(tail.Body)}
		}
		w, err := Resume(&file, mirror)
		for i := stop; i < len(events) && err == nil; i++ {
			err = w.Write(&events[i])
		}
		if err := errors.Join(err, w.Close()); err != nil {
			t.Fatal(err)
		}
		if _, got, err := asMsgpack.decode(file.Bytes()); err != nil || !reflect.DeepEqual(got, events) {
			t.Errorf("resumed after %d events: read %d, %v", stop, len(got), err)
		}
	}
}

func TestWritersStayWithinTheLimits(t *testing.T) {
	garbage := bytes.Repeat([]byte{0xab}, maxRawBytes+1)
	events := []Event{
		{Type: Invoke, Op: Read, ID: 1},
		{Type: Complete, ID: 1, Status: OK, Data: []Run{{Length: 32}, {Length: uint64(len(garbage)), Raw: garbage}, {Length: 32}}},
		{Type: Invoke, Op: Sync, ID: 2},
		{Type: Complete, ID: 2, Status: Status(strings.Repeat("é", 999)), Detail: "bad \xff byte"},
		{Type: Abort, Reason: Died, Detail: "start" + strings.Repeat("é", maxDetailBytes) + "finish"},
	}
	for _, enc := range encodings {
		_, got, err := enc.decode(enc.encode(t, testHeader, events))
		if err != nil {
			t.Fatalf("%s: %v", enc.name, err)
		}
		if data := got[1].Data; len(data) != 2 || len(data[1].Raw) != maxRawBytes || !strings.Contains(got[1].Detail, "garbage") {
			t.Errorf("%s: the garbage became %v", enc.name, got[1])
		}
		if detail := got[4].Detail; !strings.HasPrefix(detail, "start") || !strings.HasSuffix(detail, "finish") || got[3].Detail != "bad \uFFFD byte" {
			t.Errorf("%s: the details became %v and %v", enc.name, got[3], got[4])
		}
		w, _ := enc.create(io.Discard, testHeader)
		for _, bad := range []Event{{}, {Type: Outage}, {Type: Complete}, {Type: Invoke, Op: Put, Length: 2 * MaxObjectSize}} {
			if w.Write(&bad) == nil {
				t.Errorf("%s: wrote %v", enc.name, bad)
			}
		}
	}
}

type fullDisk struct{ room int }

func (d *fullDisk) Write(p []byte) (int, error) {
	if d.room -= len(p); d.room < 0 {
		return 0, io.ErrShortWrite
	}
	return len(p), nil
}

func TestWritersReportAFullDisk(t *testing.T) {
	for _, enc := range encodings {
		w, _ := enc.create(&fullDisk{room: 200}, testHeader)
		for _, e := range wholeHistory(100) {
			_ = w.Write(&e)
		}
		if err := w.Close(); !errors.Is(err, io.ErrShortWrite) {
			t.Errorf("%s: Close returned %v", enc.name, err)
		}
	}
}

func TestReadingTakesFlatMemory(t *testing.T) {
	r, err := NewReader(bytes.NewReader(asMsgpack.encode(t, testHeader, wholeHistory(200000))))
	if err != nil {
		t.Fatal(err)
	}
	heapAfter := func(events int) int64 {
		var e Event
		for range events {
			if err := r.Next(&e); err != nil {
				t.Fatal(err)
			}
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	if early, late := heapAfter(10000), heapAfter(180000); late-early > 32<<10 {
		t.Errorf("the heap grew by %d bytes", late-early)
	}
	runtime.KeepAlive(r)
}

func reportEvents(b *testing.B, events int) {
	b.ReportMetric(float64(b.N*events)/b.Elapsed().Seconds()/1e6, "Mevents/s")
}

func BenchmarkRead(b *testing.B) {
	events := wholeHistory(50000)
	for _, enc := range encodings {
		file := enc.encode(b, testHeader, events)
		b.Run(enc.name, func(b *testing.B) {
			var e Event
			for b.Loop() {
				r, err := enc.open(bytes.NewReader(file))
				for err == nil {
					err = r.Next(&e)
				}
			}
			reportEvents(b, len(events))
		})
	}
}

func BenchmarkWrite(b *testing.B) {
	events := wholeHistory(50000)
	for _, enc := range encodings {
		b.Run(enc.name, func(b *testing.B) {
			for b.Loop() {
				w, _ := enc.create(io.Discard, testHeader)
				for i := range events {
					_ = w.Write(&events[i])
				}
			}
			reportEvents(b, len(events))
		})
	}
}
