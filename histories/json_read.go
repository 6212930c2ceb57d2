package histories

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// jsonDecoder reads each line twice: for its head, which says what keys it has, and then
// for those keys.
type jsonDecoder struct {
	lines    *bufio.Scanner
	line     int
	searched int // bytes of the coming line that are known to hold no line ending
	format   uint64
	head     struct {
		Type   jsontext.Value `json:"type"`
		Op     jsontext.Value `json:"op"`
		Format jsontext.Value `json:"format"`
	}
	object eventObject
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

// nextObject returns the next line, whose syntax is right, and reads its head. It returns
// io.EOF if the file stops before the end of the line's object.
func (d *jsonDecoder) nextObject() ([]byte, error) {
	line, err := d.nextLine()
	if err != nil {
		return nil, err
	}
	if line[0] != '{' {
		return nil, fmt.Errorf("want one JSON object a line, found %.30q", line)
	}
	d.head.Type, d.head.Op, d.head.Format = d.head.Type[:0], d.head.Op[:0], nil
	err = json.Unmarshal(line, &d.head, jsonOptions)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); !ok {
		return line, err
	} else if !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, fmt.Errorf("want one JSON object a line: %w", syntax.Err)
	}
	unfinished := d.line
	if last, _ := d.exhausted(); last {
		return nil, io.EOF
	}
	d.line = unfinished
	return nil, errors.New("the line ends inside its object: want one JSON object a line, as jq -c writes them")
}

// parseHead sets a field from a key of the head.
func parseHead(key string, value jsontext.Value, target any) error {
	if len(value) == 0 || value.Kind() == 'n' {
		return fmt.Errorf("%q is missing", key)
	}
	err := parseValue(value, target)
	if wrong, ok := errors.AsType[*wrongValue](err); ok {
		wrong.key = key
	}
	return err
}

// unmarshal reads a line into a struct of members, and returns their errors as they word them.
func unmarshal(line []byte, members any) error {
	err := json.Unmarshal(line, members, jsonOptions)
	for {
		wrapper, ok := errors.AsType[*json.SemanticError](err)
		if !ok || wrapper.Err == nil {
			return err
		}
		err = wrapper.Err
	}
}

func (d *jsonDecoder) header() (Header, error) {
	line, err := d.nextObject()
	if err != nil {
		return Header{}, err
	}
	if typ := ""; parseHead("type", d.head.Type, &typ) != nil || typ != "header" {
		return Header{}, errors.New(`not a history: the first line must have "type":"header"`)
	}
	// The format comes first, since a newer one may have anything in its other keys.
	if err := cmp.Or(parseHead("format", d.head.Format, &d.format), checkFormat(d.format)); err != nil {
		return Header{}, err
	}
	h := Header{Format: int(d.format)}
	err = unmarshal(line, bindHeader(&h))
	return h, err
}

func (d *jsonDecoder) event(e *Event) error {
	line, err := d.nextObject()
	if err == nil {
		err = parseHead("type", d.head.Type, &e.Type)
	}
	if err == nil && e.Type == Invoke {
		err = parseHead("op", d.head.Op, &e.Op)
	}
	if err != nil {
		return err
	}
	if e.Type.OfCommand() {
		if e.Type.IsObserved() {
			e.Seen = new(Observation)
		}
		return unmarshal(line, bindCommand(e))
	}
	// In format 1 the keys of a failed call and of losses are unknown ones.
	if e.Type == Fault && d.format > 1 {
		e.Failed = new(FailedCall)
	}
	if d.object.bind(e); d.format == 1 {
		d.object.Lost, d.object.MoreLost = member{}, member{}
	}
	err = unmarshal(line, &d.object)
	if f := e.Failed; f != nil && f.Call == (Call{}) && f.Error == "" && f.Stored == 0 && len(f.Dropped) == 0 {
		e.Failed = nil
	}
	for i, run := range e.Data {
		if len(run.Raw) > 0 {
			e.Data[i] = Run{Length: uint64(len(run.Raw)), Raw: run.Raw}
		}
	}
	e.Data = slices.DeleteFunc(e.Data, func(run Run) bool { return run.Length == 0 })
	return err
}
