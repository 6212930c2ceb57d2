package histories

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxDepth is the nesting past which encoding/json calls a value invalid.
const maxDepth = 10000

// knownKeys are the keys that mean something in some object, the commonest first.
var knownKeys = []string{
	"type", "id", "time", "length", "obj", "seq", "version", "offset", "op", "status", "bitmap", "data", "entries", "sync",
	"raw", "kind", "reason", "detail", "format", "commit", "writes", "object_size", "floors", "run", "power", "kill", "restart",
}

// jsonDecoder picks the known keys out of each line without building a tree,
// so that its memory does not depend on what the unknown ones hold.
type jsonDecoder struct {
	lines    *bufio.Scanner
	line     int
	searched int   // bytes of the coming line that are known to hold no line ending
	err      error // the first bad value
	runs     []Run
	entries  []Entry
}

func newJSONDecoder(in io.Reader) *jsonDecoder {
	d := &jsonDecoder{lines: bufio.NewScanner(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))}
	d.lines.Buffer(nil, maxLineBytes)
	d.lines.Split(d.splitLine)
	return d
}

// splitLine ends a line at LF, CR LF or a lone CR.
func (d *jsonDecoder) splitLine(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := d.searched
	for end < len(data) && data[end] != '\n' && data[end] != '\r' {
		end++
	}
	if !atEOF && (end == len(data) || end == len(data)-1 && data[end] == '\r') {
		d.searched = end
		return 0, nil, nil
	}
	if d.searched = 0; len(data) == 0 {
		return 0, nil, nil
	}
	if bytes.HasPrefix(data[end:], []byte("\r\n")) {
		return end + 2, data[:end], nil
	}
	return min(end+1, len(data)), data[:end], nil
}

func (d *jsonDecoder) place() string { return fmt.Sprintf("line %d", d.line) }

// nextLine returns the next line that is not blank, or io.EOF.
func (d *jsonDecoder) nextLine() ([]byte, error) {
	for d.line++; d.lines.Scan(); d.line++ {
		if line := bytes.TrimSpace(d.lines.Bytes()); len(line) > 0 {
			return line, d.lines.Err()
		}
	}
	switch err := d.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("the line is longer than the limit of %d bytes", maxLineBytes)
	case err != nil:
		return nil, err
	}
	return nil, io.EOF
}

func (d *jsonDecoder) exhausted() (bool, error) {
	_, err := d.nextLine()
	if errors.Is(err, io.EOF) {
		return true, nil
	}
	return false, err
}

// nextObject returns the next line's object, or io.EOF if the file stops before its end.
func (d *jsonDecoder) nextObject() (gjson.Result, error) {
	line, err := d.nextLine()
	if err != nil {
		return gjson.Result{}, err
	}
	if line[0] != '{' {
		return gjson.Result{}, fmt.Errorf("want one JSON object a line, found %.30q", line)
	}
	// gjson is the faster but recurses without a limit, so it gets no line that could nest too deep.
	if len(line) <= maxDepth && gjson.ValidBytes(line) || json.Valid(line) {
		return gjson.Result{Type: gjson.JSON, Raw: string(line)}, nil
	}
	if err := json.NewDecoder(bytes.NewReader(line)).Decode(&struct{}{}); !errors.Is(err, io.ErrUnexpectedEOF) {
		return gjson.Result{}, fmt.Errorf("want one JSON object a line: %w", json.Unmarshal(line, &struct{}{}))
	}
	unfinished := d.line
	if last, _ := d.exhausted(); last {
		return gjson.Result{}, io.EOF
	}
	d.line = unfinished
	return gjson.Result{}, errors.New("the line ends inside its object: want one JSON object a line, as jq -c writes them")
}

func (d *jsonDecoder) header() (Header, error) {
	object, err := d.nextObject()
	if err != nil {
		return Header{}, err
	}
	if object.Get("type").Str != "header" {
		return Header{}, errors.New(`not a history: the first line must have "type":"header"`)
	}
	var format uint64
	if value := object.Get("format"); value.Exists() {
		format = d.number("format", value)
	}
	d.fail(checkFormat(format))
	h := Header{Format: int(format)}
	d.members("header", object, func(key string, value gjson.Result) {
		switch key {
		case "commit":
			d.fail(commitNames.parse(d.text(key, value), &h.Commit))
		case "writes":
			d.fail(styleNames.parse(d.text(key, value), &h.Writes))
		case "object_size":
			h.ObjectSize = d.number(key, value)
		case "floors":
			// An unknown kind is refused: ignoring a misspelt one would weaken the promise.
			d.members(key, value, func(kind string, mark gjson.Result) { d.fail(h.Floors.set(kind, d.text(kind, mark))) })
		case "run":
			var run bytes.Buffer
			d.fail(json.Compact(&run, []byte(value.Raw)))
			h.Run = run.Bytes()
		}
	})
	return h, d.err
}

func (d *jsonDecoder) event(e *Event) error {
	object, err := d.nextObject()
	if err != nil {
		return err
	}
	d.fail(typeNames.parse(d.text("type", object.Get("type")), &e.Type))
	if e.Type == Invoke {
		d.fail(opNames.parse(d.text("op", object.Get("op")), &e.Op))
	}
	d.members("event", object, func(key string, value gjson.Result) {
		switch {
		case key == "time" && value.Type == gjson.Number && value.Num >= 0:
			e.Time = value.Uint() // for display only, so a fraction is dropped and not refused
		case key == "time":
			d.wrong(key, value, "a number of nanoseconds, 0 or more")
		case e.Type == Invoke:
			d.invocationMember(e, key, value)
		case key == "detail":
			e.Detail = d.text(key, value)
		case e.Type == Complete:
			d.completionMember(e, key, value)
		case e.Type == Outage && key == "kind":
			d.fail(kindNames.parse(d.text(key, value), &e.Kind))
		case e.Type == Abort && key == "reason":
			d.fail(reasonNames.parse(d.text(key, value), &e.Reason))
		}
	})
	return d.err
}

// invocationMember takes one member, unless the event's op has no use for it.
func (d *jsonDecoder) invocationMember(e *Event, key string, value gjson.Result) {
	change := e.Op.IsChange()
	ranged := e.Op == Write || e.Op == Put || e.Op == Read
	switch {
	case key == "id":
		e.ID = d.number(key, value)
	case key == "obj" && (change || ranged):
		e.Obj = d.number(key, value)
	case key == "offset" && ranged:
		e.Offset = d.number(key, value)
	case key == "length" && ranged:
		e.Length = d.number(key, value)
	case key == "seq" && change:
		e.Seq = d.number(key, value)
	case key == "version" && change:
		e.Version = d.number(key, value)
	case key == "bitmap" && change:
		e.Bitmap = Bitmap(d.hex(key, value))
	case key == "sync" && change:
		if e.Sync = value.Bool(); !value.IsBool() {
			d.wrong(key, value, "true or false")
		}
	case key == "entries" && (e.Op == Stabilize || e.Op == Rollback):
		d.entries = d.entries[:0]
		d.elements(key, value, d.entry)
		e.Entries = d.entries
	}
}

func (d *jsonDecoder) completionMember(e *Event, key string, value gjson.Result) {
	switch key {
	case "id":
		e.ID = d.number(key, value)
	case "status":
		e.Status = Status(d.text(key, value))
	case "version":
		e.Version = d.number(key, value)
	case "bitmap":
		e.Bitmap = Bitmap(d.hex(key, value))
	case "data":
		d.runs = d.runs[:0]
		d.elements(key, value, d.run)
		e.Data = d.runs
	}
}

func (d *jsonDecoder) entry(object gjson.Result) {
	var entry Entry
	d.members("entries", object, func(key string, value gjson.Result) {
		switch key {
		case "obj":
			entry.Obj = d.number(key, value)
		case "seq":
			entry.Seq = d.number(key, value)
		case "version":
			entry.Version = d.number(key, value)
		}
	})
	d.entries = append(d.entries, entry)
}

func (d *jsonDecoder) run(object gjson.Result) {
	var run Run
	d.members("data", object, func(key string, value gjson.Result) {
		switch key {
		case "length":
			run.Length = d.number(key, value)
		case "seq":
			run.Seq = d.number(key, value)
		case "version":
			run.Version = d.number(key, value)
		case "obj":
			run.Obj = d.number(key, value)
		case "offset":
			run.Offset = d.number(key, value)
		case "raw":
			run.Raw = d.hex(key, value)
		}
	})
	if len(run.Raw) > 0 {
		run = Run{Length: uint64(len(run.Raw)), Raw: run.Raw}
	}
	if run.Length > 0 {
		d.runs = append(d.runs, run)
	}
}

func (d *jsonDecoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

func (d *jsonDecoder) wrong(key string, value gjson.Result, want string) {
	if !value.Exists() {
		d.fail(fmt.Errorf("%.40q is missing", key))
	}
	d.fail(fmt.Errorf("%.40q must be %s, not %s", key, want, firstLine(value.Raw)))
}

// members visits the members of an object. One that is null counts as left out.
func (d *jsonDecoder) members(name string, object gjson.Result, visit func(key string, value gjson.Result)) {
	if !object.IsObject() {
		d.wrong(name, object, "made of JSON objects")
		return
	}
	var seen uint32 // a bit for each of knownKeys
	object.ForEach(func(key, value gjson.Result) bool {
		if i := slices.Index(knownKeys, key.Str); i >= 0 {
			if seen&(1<<i) != 0 {
				d.fail(fmt.Errorf("%q appears twice", key.Str))
			}
			seen |= 1 << i
		}
		if value.Type != gjson.Null {
			visit(key.Str, value)
		}
		return d.err == nil
	})
}

func (d *jsonDecoder) elements(key string, list gjson.Result, visit func(gjson.Result)) {
	if !list.IsArray() {
		d.wrong(key, list, "a list")
		return
	}
	count := 0
	list.ForEach(func(_, element gjson.Result) bool {
		if count++; count > maxItems {
			d.fail(fmt.Errorf("%q has more than the limit of %d elements", key, maxItems))
		}
		visit(element)
		return d.err == nil
	})
}

func (d *jsonDecoder) number(key string, value gjson.Result) uint64 {
	if n, err := strconv.ParseUint(value.Raw, 10, 64); err == nil {
		return n
	}
	// Some languages write 4096 as 4096.0, which is exact below 2^53.
	if f := value.Num; value.Type == gjson.Number && f >= 0 && f < 1<<53 && f == math.Trunc(f) {
		return uint64(f)
	}
	d.wrong(key, value, "a whole number from 0 to 2^64-1")
	return 0
}

func (d *jsonDecoder) text(key string, value gjson.Result) string {
	if value.Type != gjson.String {
		d.wrong(key, value, "a string")
	}
	return value.Str
}

func (d *jsonDecoder) hex(key string, value gjson.Result) []byte {
	decoded, err := hex.DecodeString(value.Str)
	if err != nil || value.Type != gjson.String {
		d.wrong(key, value, "a string of hex digits, two a byte")
	}
	return decoded
}
