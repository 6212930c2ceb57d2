package histories

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// commandObject is an event of a command's history.
type commandObject struct {
	Type      member `json:"type,omitzero"`
	Call      member `json:"call,omitzero"`
	Role      member `json:"role,omitzero"`
	File      member `json:"file,omitzero"`
	Origin    member `json:"origin,omitzero"`
	Point     member `json:"point,omitzero"`
	Finished  member `json:"finished,omitzero"`
	Status    member `json:"status,omitzero"`
	Lost      member `json:"lost,omitzero"`
	MoreLost  member `json:"more_lost,omitzero"`
	Files     member `json:"files,omitzero"`
	MoreFiles member `json:"more_files,omitzero"`
	Strays    member `json:"strays,omitzero"`
	LeftOut   member `json:"left_out,omitzero"`
	Detail    member `json:"detail,omitzero"`
	Time      member `json:"time,omitzero"`
}

func bindCommand(e *Event) *commandObject {
	o := &commandObject{Type: always(&e.Type), Time: optional((*nanoseconds)(&e.Time))}
	if e.Type == State || !e.Type.IsObserved() {
		o.Detail = optional(&e.Detail)
	}
	if e.Type == State || e.Type == Exited {
		o.Status = optional((*string)(&e.Status))
	}
	switch seen := e.Seen; e.Type {
	case Called:
		o.Call = bindCall(&seen.Call)
	case Held:
		o.Role, o.File = always(&seen.Role), always(bindFile(&seen.File))
	case State:
		o.Origin, o.Point, o.Finished = always(&seen.Origin), always(&seen.Point), optional(&seen.Finished)
		o.Lost, o.MoreLost = when(len(e.Lost) > 0, list[Loss]{&e.Lost, bindLoss}), optional(&e.MoreLost)
		o.Files, o.MoreFiles = when(len(seen.Files) > 0, list[NamedFile]{&seen.Files, bindFile}), optional(&seen.MoreFiles)
		o.Strays = optional(&seen.Strays)
	case Coverage:
		o.LeftOut = when(seen.LeftOut != LeftOut{}, bindLeftOut(&seen.LeftOut))
	case Began, Printed, Exited, Invoke, Complete, Outage, Fault, Abort, End, Unmodelled:
	}
	return o
}

func bindFile(f *NamedFile) object {
	return object{&struct {
		Name   member `json:"name"`
		Kind   member `json:"kind,omitzero"`
		Size   member `json:"size,omitzero"`
		Digest member `json:"digest,omitzero"`
		Head   member `json:"head,omitzero"`
	}{always((*anyBytes)(&f.Name)), optional(&f.Kind), optional(&f.Size), optional((*hexNumber)(&f.Digest)), optional((*anyBytes)(&f.Head))}}
}

func bindLeftOut(l *LeftOut) object {
	return object{&struct {
		Points       member `json:"points,omitzero"`
		States       member `json:"states,omitzero"`
		Subsets      member `json:"subsets,omitzero"`
		Faults       member `json:"faults,omitzero"`
		AfterFailure member `json:"after_failure,omitzero"`
	}{optional(&l.Points), optional(&l.States), optional(&l.Subsets), optional(&l.Faults), optional(&l.AfterFailure)}}
}

// hexNumber is a digest. As a JSON number, many tools would round it.
type hexNumber uint64

func (h hexNumber) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%016x", uint64(h)), nil }

func (h *hexNumber) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 16, 64)
	if *h = hexNumber(n); err != nil {
		return &wrongValue{want: "a string of at most 16 hex digits", got: fmt.Sprintf("%.100q", text)}
	}
	return nil
}

// anyBytes is a file's name or head: a string if it is UTF-8, and else {"hex":"..."}.
type anyBytes string

func (b *anyBytes) MarshalJSONTo(enc *jsontext.Encoder) error {
	if utf8.ValidString(string(*b)) {
		return enc.WriteToken(jsontext.String(string(*b)))
	}
	return json.MarshalEncode(enc, map[string]string{"hex": hex.EncodeToString([]byte(*b))})
}

func (b *anyBytes) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() == '{' {
		return json.UnmarshalDecode(dec, &struct {
			Hex member `json:"hex"`
		}{always((*hexText)(b))})
	}
	value, _ := dec.ReadValue() // the line's syntax has been checked
	if !utf8.Valid(value) {
		// Replacing the bad bytes could make two names one.
		return &wrongValue{want: `UTF-8, or else {"hex":"..."}`, got: firstLine(string(value))}
	}
	return parseValue(value, (*string)(b))
}
