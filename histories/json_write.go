package histories

import (
	"bufio"
	"cmp"
	"io"

	"github.com/go-json-experiment/json"

	"github.com/powercut/powercut/histories/tooling/words"
)

// JSONWriter writes a JSON Lines history. It does its own buffering.
type JSONWriter struct {
	out    *bufio.Writer
	object eventObject
}

// NewJSONWriter starts a JSON Lines history and writes its header to out at once.
func NewJSONWriter(out io.Writer, h Header) (*JSONWriter, error) {
	if err := h.check(); err != nil {
		return nil, err
	}
	w := &JSONWriter{out: bufio.NewWriterSize(out, 64<<10)}
	return w, cmp.Or(w.line(bindHeader(&h)), w.out.Flush())
}

// Write appends an event. The caller may reuse it at once.
func (w *JSONWriter) Write(e *Event) error {
	e, err := e.fitted()
	if err != nil {
		return err
	}
	if e.Type.OfCommand() {
		return w.line(bindCommand(e))
	}
	w.object.bind(e)
	return w.line(&w.object)
}

func (w *JSONWriter) line(object any) error {
	line, err := json.Marshal(object, jsonOptions)
	if err == nil {
		_, err = w.out.WriteString(words.PrintableJSON(line) + "\n")
	}
	return err
}

// Close writes what is buffered. It does not close the underlying io.Writer.
func (w *JSONWriter) Close() error { return w.out.Flush() }
