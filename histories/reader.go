package histories

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// The extensions of the two encodings.
const (
	MsgpackExt = ".msgpack"
	JSONExt    = ".jsonl"
)

var errNoHeader = errors.New("the file is empty or stops before the end of its header")

// Source is a history that is read one event at a time.
type Source interface {
	Header() Header
	// Next overwrites e with the next event. The slices in it are valid until
	// the next call. It returns io.EOF where the history stops, whole or early.
	// Any other error makes the history unreadable, and gives place and cause.
	Next(e *Event) error
}

// decoder is what differs between the encodings.
type decoder interface {
	header() (Header, error)
	// event decodes into a zeroed event, or returns io.EOF.
	event(e *Event) error
	// exhausted reports whether nothing at all follows the last event.
	exhausted() (bool, error)
	// place says where in the file the decoder is.
	place() string
}

// Reader is a [Source] that decodes a stream. It passes on only events that
// are well-formed, whichever the encoding.
type Reader struct {
	decoder   decoder
	header    Header
	validator validator
	err       error // what every further call of Next returns
}

// NewReader reads the header of a msgpack history.
func NewReader(r io.Reader) (*Reader, error) { return newReader(newMsgpackDecoder(r)) }

// NewJSONReader reads the header of a JSON Lines history.
func NewJSONReader(r io.Reader) (*Reader, error) { return newReader(newJSONDecoder(r)) }

func newReader(d decoder) (*Reader, error) {
	h, err := d.header()
	if errors.Is(err, io.EOF) {
		return nil, errNoHeader
	}
	if err == nil {
		err = h.check()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.place(), err)
	}
	return &Reader{decoder: d, header: h, validator: newValidator(h)}, nil
}

// Header returns the history's header.
func (r *Reader) Header() Header { return r.header }

// Next implements [Source].
func (r *Reader) Next(e *Event) error {
	if r.err != nil {
		return r.err
	}
	*e = Event{}
	err := r.decoder.event(e)
	if err == nil {
		err = r.validator.admit(e)
	}
	if err == nil && e.Type == End {
		err = r.finish()
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.EOF):
		r.err = io.EOF
	default:
		r.err = fmt.Errorf("%s: %w", r.decoder.place(), err)
	}
	return r.err
}

// finish runs before the end event is passed on, so that a caller who stops
// there cannot miss a second history that was appended to the first.
func (r *Reader) finish() error {
	r.err = io.EOF
	exhausted, err := r.decoder.exhausted()
	if err == nil && !exhausted {
		err = errors.New("the file goes on after its end event")
	}
	return err
}

func checkFormat(format uint64) error {
	switch {
	case format == 0:
		return fmt.Errorf(`the header's "format" is missing or 0 (want %d)`, Format)
	case format > Format:
		return fmt.Errorf("format %d is newer than format %d, which this build reads: upgrade powercut", format, Format)
	}
	return nil
}

// File is a [Source] that reads a file.
type File struct {
	*Reader
	file io.Closer
}

// Stdin is the path that stands for the standard input.
const Stdin = "-"

// Open reads the header of the history at path. The file is msgpack if it
// starts like it or is named so, and JSON Lines otherwise.
func Open(path string) (*File, error) {
	file := io.NopCloser(os.Stdin)
	if path != Stdin {
		var err error
		if file, err = os.Open(path); err != nil {
			return nil, err
		}
	}
	in := bufio.NewReader(file)
	open := NewJSONReader
	// A failed Peek fails again, with its cause, when the header is read.
	if start, _ := in.Peek(len(magic)); string(start) == magic || strings.EqualFold(filepath.Ext(path), MsgpackExt) {
		open = NewReader
	}
	reader, err := open(in)
	if err != nil {
		file.Close()
		return nil, err
	}
	return &File{reader, file}, nil
}

// IsMsgpack reports whether the file is msgpack and not JSON Lines.
func (f *File) IsMsgpack() bool {
	_, ok := f.decoder.(*msgpackDecoder)
	return ok
}

// Close closes the file.
func (f *File) Close() error { return f.file.Close() }

// Sink is where events go: a [Writer] or a [JSONWriter].
type Sink interface {
	Write(e *Event) error
	Close() error
}

// Copy writes the events of src to dst and closes dst. If src turns out to be
// unreadable, dst holds the events before the damage.
func Copy(dst Sink, src Source) error {
	var writeErr error
	readErr := Each(src, func(_ uint64, e *Event) bool {
		writeErr = dst.Write(e)
		return writeErr == nil
	})
	return cmp.Or(readErr, writeErr, dst.Close())
}

// Each calls visit with each event and its position, which counts from 1, until the history
// stops or visit returns false. The event is valid during the call.
func Each(src Source, visit func(position uint64, e *Event) bool) error {
	var e Event
	for position := uint64(1); ; position++ {
		if err := src.Next(&e); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil || !visit(position, &e) {
			return err
		}
	}
}
