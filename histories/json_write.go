package histories

import (
	"bufio"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// JSONWriter writes a JSON Lines history. It does its own buffering.
type JSONWriter struct {
	out  *bufio.Writer
	line []byte
}

// NewJSONWriter starts a JSON Lines history and writes its header to out at once.
func NewJSONWriter(out io.Writer, h Header) (*JSONWriter, error) {
	if err := h.check(); err != nil {
		return nil, err
	}
	header, err := json.Marshal(struct {
		Type       string          `json:"type"`
		Format     int             `json:"format"`
		ObjectSize uint64          `json:"object_size,omitzero"`
		Commit     Commit          `json:"commit"`
		Writes     WriteStyle      `json:"writes"`
		Floors     Floors          `json:"floors,omitzero"`
		Run        json.RawMessage `json:"run,omitempty"`
	}{"header", cmp.Or(h.Format, Format), h.ObjectSize, h.Commit, h.Writes, h.Floors, h.Run})
	if err != nil {
		return nil, err
	}
	_, err = io.WriteString(out, PrintableJSON(header)+"\n")
	return &JSONWriter{out: bufio.NewWriterSize(out, 64<<10)}, err
}

// PrintableJSON returns compact JSON with the characters that [Printable]
// would spell out written as JSON escapes, which leaves its value the same.
// So is the "##[" that CI services take for a command anywhere in a log line.
func PrintableJSON(compact []byte) string {
	var b strings.Builder
	b.Grow(len(compact))
	for _, r := range string(compact) {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			b.WriteString(`\u` + hex.EncodeToString([]byte{byte(unit >> 8), byte(unit)}))
		}
	}
	return strings.ReplaceAll(b.String(), "##[", `##\u005b`)
}

// Write appends an event, and keeps no reference to it.
func (w *JSONWriter) Write(e *Event) error {
	e, err := e.fitted()
	if err != nil {
		return err
	}
	w.line = append(w.line[:0], '{')
	w.word("type", e.Type.String())
	switch e.Type {
	case Invoke:
		w.invocation(e)
	case Complete:
		w.completion(e)
	case Outage:
		w.word("kind", e.Kind.String())
	case Abort:
		w.word("reason", e.Reason.String())
	}
	if e.Detail != "" && e.Type != Invoke {
		w.text("detail", e.Detail)
	}
	if e.Time != 0 {
		w.number("time", e.Time)
	}
	w.line = append(w.line, "}\n"...)
	_, err = w.out.Write(w.line)
	return err
}

// Close writes what is buffered. It does not close the underlying io.Writer.
func (w *JSONWriter) Close() error { return w.out.Flush() }

func (w *JSONWriter) invocation(e *Event) {
	w.number("id", e.ID)
	w.word("op", e.Op.String())
	if e.Op == Stabilize || e.Op == Rollback {
		w.list("entries", len(e.Entries), func(i int) {
			w.number("obj", e.Entries[i].Obj)
			w.number("seq", e.Entries[i].Seq)
			w.number("version", e.Entries[i].Version)
		})
		return
	}
	if e.Op != Sync {
		w.number("obj", e.Obj)
	}
	if e.Op.IsChange() {
		w.number("seq", e.Seq)
	}
	if e.Offset != 0 || e.Length != 0 && e.Op != Put {
		w.number("offset", e.Offset)
	}
	if e.Length != 0 || e.Op == Put {
		w.number("length", e.Length)
	}
	w.version(e)
	if e.Sync {
		w.key("sync")
		w.line = append(w.line, "true"...)
	}
}

func (w *JSONWriter) completion(e *Event) {
	w.number("id", e.ID)
	if e.Status == OK {
		w.word("status", string(OK))
	} else {
		w.text("status", string(e.Status))
	}
	w.version(e)
	if len(e.Data) > 0 {
		w.list("data", len(e.Data), func(i int) { w.run(&e.Data[i]) })
	}
}

func (w *JSONWriter) version(e *Event) {
	if e.Version != 0 {
		w.number("version", e.Version)
	}
	if e.Bitmap != "" {
		w.word("bitmap", hex.EncodeToString([]byte(e.Bitmap)))
	}
}

func (w *JSONWriter) run(r *Run) {
	if len(r.Raw) > 0 {
		w.word("raw", hex.EncodeToString(r.Raw))
		return
	}
	w.number("length", r.Length)
	if r.Seq != 0 {
		w.number("seq", r.Seq)
		w.number("version", r.Version)
		w.number("obj", r.Obj)
		w.number("offset", r.Offset)
	}
}

// list writes an array of n objects, whose members come from fill.
func (w *JSONWriter) list(key string, n int, fill func(i int)) {
	w.key(key)
	w.line = append(w.line, '[')
	for i := range n {
		if i > 0 {
			w.line = append(w.line, ',')
		}
		w.line = append(w.line, '{')
		fill(i)
		w.line = append(w.line, '}')
	}
	w.line = append(w.line, ']')
}

func (w *JSONWriter) key(key string) {
	if w.line[len(w.line)-1] != '{' {
		w.line = append(w.line, ',')
	}
	w.line = append(append(append(w.line, '"'), key...), `":`...)
}

func (w *JSONWriter) number(key string, v uint64) {
	w.key(key)
	w.line = strconv.AppendUint(w.line, v, 10)
}

// word writes a string that needs no escapes.
func (w *JSONWriter) word(key, word string) {
	w.key(key)
	w.line = append(append(append(w.line, '"'), word...), '"')
}

func (w *JSONWriter) text(key, text string) {
	w.key(key)
	quoted, _ := json.Marshal(text) // a string always has an encoding
	w.line = append(w.line, PrintableJSON(quoted)...)
}
