package histories

import (
	"bytes"
	"cmp"
	"hash/crc32"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5"
)

// MaxTail is the length at which a [Writer] seals a block. It, [Tail] and [Resume] are
// there for record's worker processes, and not for users.
const MaxTail = 16 << 10

// Tail is all that a [Writer] has not yet handed on. A recorder that copies it
// to shared memory after each event loses nothing when its process dies.
type Tail struct {
	// Offset counts the bytes handed to the io.Writer so far.
	Offset int64
	// Body is the encoded events that are not yet sealed. It only grows until
	// Offset next changes, and is always shorter than MaxTail.
	Body []byte
}

// Writer writes a msgpack history, a block at a time. It does its own buffering.
type Writer struct {
	out    io.Writer
	offset int64
	block  bytes.Buffer // room for the head, then the body
	state  blockState
	// pack writes to block, which cannot fail, so its errors are not checked.
	pack *msgpack.Encoder
	err  error // the first failure of out
}

func newWriter(out io.Writer, offset int64) *Writer {
	w := &Writer{out: out, offset: offset}
	w.block.Write(make([]byte, blockHeadBytes))
	w.pack = msgpack.NewEncoder(&w.block)
	return w
}

// NewWriter starts a msgpack history and writes its header to out at once.
func NewWriter(out io.Writer, h Header) (*Writer, error) {
	if err := h.check(); err != nil {
		return nil, err
	}
	w := newWriter(out, 0)
	w.emit(append([]byte(magic), byte(cmp.Or(h.Format, Format))))
	w.array(7)
	w.uints(uint64(h.Commit), uint64(h.Writes), h.ObjectSize)
	w.uints(uint64(h.Floors.Power), uint64(h.Floors.Kill), uint64(h.Floors.Restart))
	w.text(string(h.Run))
	return w, w.seal()
}

// Resume takes over from a Writer that stopped at t, perhaps in another
// process. It seals t's body and goes on; out must continue at t.Offset.
func Resume(out io.Writer, t Tail) (*Writer, error) {
	w := newWriter(out, t.Offset)
	w.block.Write(t.Body)
	return w, w.seal()
}

// Tail returns the writer's position. Its Body is valid until the next Write.
func (w *Writer) Tail() Tail {
	return Tail{Offset: w.offset, Body: w.block.Bytes()[blockHeadBytes:]}
}

// Write appends an event, and keeps no reference to it.
func (w *Writer) Write(e *Event) error {
	e, err := e.fitted()
	if err != nil {
		return err
	}
	switch e.Type {
	case Invoke:
		w.invocation(e)
	case Complete:
		w.completion(e)
	case Outage:
		w.outage(e)
	case Fault:
		w.fault(e)
	case Abort:
		w.incident(e, abortCode, uint8(e.Reason), fieldCount(true, e.Detail != ""))
	case End:
		w.incident(e, endCode, 0, fieldCount(false, e.Detail != ""))
	case Unmodelled:
		w.incident(e, unmodelledCode, 0, 2)
	case Began, Called, Printed, Exited, Held, State, Coverage:
		w.command(e)
	}
	if len(w.Tail().Body) >= MaxTail {
		return w.seal()
	}
	return w.err
}

// Close seals the last block. It does not close the underlying io.Writer.
func (w *Writer) Close() error { return w.seal() }

func (w *Writer) seal() error {
	if body := w.Tail().Body; len(body) > 0 {
		copy(w.block.Bytes(), blockHead(w.offset, crc32.Checksum(body, castagnoli), uint32(len(body))))
		w.emit(w.block.Bytes())
		w.block.Truncate(blockHeadBytes)
		w.state = blockState{}
	}
	return w.err
}

func (w *Writer) emit(p []byte) {
	if w.err == nil {
		_, w.err = w.out.Write(p)
		w.offset += int64(len(p))
	}
}

// fieldCount returns how many fields to write so that all that are set are among them.
func fieldCount(set ...bool) int {
	n := len(set)
	for n > 0 && !set[n-1] {
		n--
	}
	return n
}

// begin opens an event that has the given number of fields after its code and time.
func (w *Writer) begin(code uint8, time uint64, fields int) {
	w.array(2 + fields)
	w.uints(uint64(code))
	if passed := time - w.state.time; time >= w.state.time && passed%timeUnit == 0 {
		w.uints(passed / timeUnit)
	} else {
		w.array(1)
		w.uints(time)
	}
	w.state.time = time
}

func (w *Writer) invocation(e *Event) {
	hasEntries := e.Op.Shape() == Settlement
	n := 1
	if !hasEntries {
		n = fieldCount(e.Obj != 0, e.Length != 0, e.Offset != 0, e.Seq != 0, e.Version != 0, e.Bitmap != "", e.Sync)
	}
	n = min(n, invocationFields(e.Op))
	w.begin(opSpecs[e.Op].code, e.Time, 1+n)
	_ = w.pack.EncodeInt(int64(e.ID - w.state.id))
	w.state.id = e.ID
	if hasEntries {
		w.array(3 * len(e.Entries))
		for _, entry := range e.Entries {
			w.uints(entry.Obj, entry.Seq, entry.Version)
		}
		return
	}
	for field := range n {
		switch field {
		case 0:
			w.uints(e.Obj)
		case 1:
			w.size(e.Length)
		case 2:
			w.size(e.Offset)
		case 3:
			w.uints(e.Seq)
		case 4:
			w.uints(e.Version)
		case 5:
			w.bitmap(e.Bitmap)
		case 6:
			w.uints(1)
		}
	}
}

func (w *Writer) completion(e *Event) {
	n := fieldCount(e.Status != OK, len(e.Data) > 0, e.Version != 0, e.Bitmap != "", e.Detail != "")
	w.begin(completeCode, e.Time, 1+n)
	_ = w.pack.EncodeInt(int64(e.ID - w.state.id))
	for field := range n {
		switch field {
		case 0:
			w.status(e.Status)
		case 1:
			w.runs(e.Data)
		case 2:
			w.uints(e.Version)
		case 3:
			w.bitmap(e.Bitmap)
		case 4:
			w.text(e.Detail)
		}
	}
}

// incident opens an outage, a fault, an abort or an end, and writes the first two of its
// fields. The variety is an outage's kind or an abort's reason.
func (w *Writer) incident(e *Event, code, variety uint8, fields int) {
	w.begin(code, e.Time, fields)
	if fields > 0 {
		w.uints(uint64(variety))
	}
	if fields > 1 {
		w.text(e.Detail)
	}
}

func (w *Writer) outage(e *Event) {
	n := fieldCount(true, e.Detail != "", len(e.Lost) > 0, e.MoreLost != 0)
	if w.incident(e, outageCode, uint8(e.Kind), n); n > 2 {
		w.losses(e.Lost)
	}
	if n > 3 {
		w.uints(e.MoreLost)
	}
}

func (w *Writer) losses(losses []Loss) {
	w.array(len(losses))
	for i := range losses {
		l := &losses[i]
		w.array(7)
		w.uints(uint64(l.Kind))
		w.call(&l.Call)
		w.uints(l.Length, l.Offset)
		w.names(l.Name, l.To, l.Kept.String())
	}
}

func (w *Writer) fault(e *Event) {
	if e.Failed == nil {
		w.incident(e, faultCode, 0, fieldCount(false, e.Detail != ""))
		return
	}
	w.incident(e, faultCode, 0, 5+fieldCount(len(e.Failed.Dropped) > 0))
	w.call(&e.Failed.Call)
	w.text(e.Failed.Error)
	w.uints(e.Failed.Stored)
	if len(e.Failed.Dropped) > 0 {
		w.losses(e.Failed.Dropped)
	}
}

func (w *Writer) call(c *Call) {
	w.array(6)
	w.uints(uint64(c.Kind), c.Number, c.Length, c.Offset)
	w.names(c.Name, c.To)
}

func (w *Writer) runs(runs []Run) {
	w.array(len(runs))
	var guess runGuess
	for _, r := range runs {
		switch {
		case len(r.Raw) > 0:
			r = Run{Length: uint64(len(r.Raw)), Raw: r.Raw}
			_ = w.pack.EncodeBytes(r.Raw)
		case r.Seq == 0:
			w.size(r.Length)
		default:
			n := fieldCount(true, r.Version != r.Seq-guess.lag, r.Obj != guess.obj, r.Offset != guess.offset)
			w.array(1 + n)
			w.size(r.Length)
			w.uints([]uint64{r.Seq, r.Version, r.Obj, r.Offset}[:n]...)
		}
		guess.pass(&r)
	}
}

func (w *Writer) status(s Status) {
	if i := slices.Index(commonStatuses[:], s); i >= 0 {
		w.uints(uint64(i))
	} else {
		w.text(string(s))
	}
}

func (w *Writer) size(bytes uint64) {
	if bytes%sizeUnit == 0 {
		w.uints(bytes / sizeUnit)
	} else {
		_ = w.pack.EncodeInt(-int64(bytes))
	}
}

func (w *Writer) uints(values ...uint64) {
	for _, v := range values {
		_ = w.pack.EncodeUint(v)
	}
}

func (w *Writer) bitmap(b Bitmap) {
	_ = w.pack.EncodeBytesLen(len(b))
	w.block.WriteString(string(b))
}

// names writes each as a str if it is UTF-8, which libraries expect of one, and else as a bin.
func (w *Writer) names(names ...string) {
	for _, name := range names {
		if utf8.ValidString(name) {
			w.text(name)
		} else {
			w.bitmap(Bitmap(name))
		}
	}
}

func (w *Writer) array(n int) { _ = w.pack.EncodeArrayLen(n) }

func (w *Writer) text(texts ...string) {
	for _, s := range texts {
		_ = w.pack.EncodeString(s)
	}
}
