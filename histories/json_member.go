package histories

import (
	"bytes"
	"encoding"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// jsonOptions leaves repeated keys to [member]. The library would find them by keeping
// every key of an object, so that memory would depend on what the unknown ones hold.
var jsonOptions = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true),
	jsontext.EscapeForHTML(true), jsontext.PreserveRawStrings(true))

// member is one key of a JSON object. With no target the key means nothing in this
// object: it is never written, and may hold anything when it is read.
type member struct {
	target  any // a pointer to the field, a list or an object
	written bool
	seen    bool
}

func when(written bool, target any) member { return member{target: target, written: written} }

func always(target any) member { return when(true, target) }

func optional[T comparable](target *T) member { return when(*target != *new(T), target) }

func (m *member) IsZero() bool { return !m.written }

func (m *member) MarshalJSONTo(enc *jsontext.Encoder) error { return json.MarshalEncode(enc, m.target) }

func (m *member) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if m.seen {
		return fmt.Errorf("%q appears twice", dec.StackPointer().LastToken())
	}
	if m.seen = true; m.target == nil || dec.PeekKind() == 'n' {
		return dec.SkipValue()
	}
	var err error
	if nested, ok := m.target.(json.UnmarshalerFrom); ok {
		err = nested.UnmarshalJSONFrom(dec)
	} else {
		value, _ := dec.ReadValue() // the line's syntax has been checked
		err = parseValue(value, m.target)
	}
	if wrong, ok := errors.AsType[*wrongValue](err); ok && wrong.key == "" {
		wrong.key = dec.StackPointer().LastToken()
	}
	return err
}

// wrongValue is a value of another type than its key has.
type wrongValue struct{ key, want, got string }

func (w *wrongValue) Error() string {
	return fmt.Sprintf("%q must be %s, not %s", w.key, w.want, w.got)
}

// parseValue sets a field from a value that is not null.
func parseValue(value jsontext.Value, target any) error {
	wrong := func(want string) error { return &wrongValue{want: want, got: firstLine(string(value))} }
	switch target := target.(type) {
	case *uint64:
		if n, whole, ok := parseNumber(value); ok && whole {
			*target = n
			return nil
		}
		return wrong("a whole number from 0 to 2^64-1")
	case *nanoseconds:
		if n, _, ok := parseNumber(value); ok {
			*target = nanoseconds(n)
			return nil
		}
		return wrong("a number of nanoseconds, 0 or more")
	case *bool:
		if *target = value.Kind() == 't'; !*target && value.Kind() != 'f' {
			return wrong("true or false")
		}
	case *string:
		if value.Kind() != '"' {
			return wrong("a string")
		}
		text, _ := jsontext.AppendUnquote(nil, value) // it only objects to bad UTF-8, which it replaces
		*target = string(text)
	case encoding.TextUnmarshaler:
		var text string
		if err := parseValue(value, &text); err != nil {
			return err
		}
		return target.UnmarshalText([]byte(text))
	case *Floors:
		// An unknown kind is refused: ignoring a misspelt one would weaken the promise.
		var marks map[OutageKind]Mark
		err := json.Unmarshal(value, &marks)
		*target = Floors{Power: marks[Power], Kill: marks[Kill], Restart: marks[Restart]}
		if _, reason := errors.AsType[*json.SemanticError](err); err != nil && (!reason || errors.Unwrap(err) == nil) {
			return wrong("an object with one mark for each kind of outage")
		}
		return err
	case *jsontext.Value:
		*target = bytes.Clone(value)
		return target.Compact()
	default:
		panic(fmt.Sprintf("histories: a member cannot stand for a %T", target))
	}
	return nil
}

// parseNumber returns a number that is not negative, and whether that is its exact value.
// Some languages write 4096 as 4096.0, which is exact below 2^53.
func parseNumber(value jsontext.Value) (n uint64, whole, ok bool) {
	if n, err := strconv.ParseUint(string(value), 10, 64); err == nil {
		return n, true, true
	}
	f, _ := strconv.ParseFloat(string(value), 64)
	return uint64(min(f, 1<<63)), f < 1<<53 && f == math.Trunc(f), value.Kind() == '0' && f >= 0
}

// nanoseconds is a time. It is only displayed, so a fraction is dropped and not refused.
type nanoseconds uint64

// hexBytes and hexText are bytes that JSON has in hex.
type (
	hexBytes []byte
	hexText  string
)

func (h hexBytes) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h), nil }
func (h hexText) MarshalText() ([]byte, error)  { return hexBytes(h).MarshalText() }

func (h *hexBytes) UnmarshalText(text []byte) (err error) {
	if *h, err = hex.AppendDecode(nil, text); err != nil {
		return &wrongValue{want: "a string of hex digits, two a byte", got: fmt.Sprintf("%.100q", text)}
	}
	return nil
}

func (h *hexText) UnmarshalText(text []byte) error {
	var decoded hexBytes
	err := decoded.UnmarshalText(text)
	*h = hexText(decoded)
	return err
}

// object is a nested JSON object: a pointer to a struct of members.
type object struct{ members any }

func (o object) MarshalJSONTo(enc *jsontext.Encoder) error { return json.MarshalEncode(enc, o.members) }

func (o object) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '{' {
		return wrongKind(dec, "made of JSON objects")
	}
	return json.UnmarshalDecode(dec, o.members)
}

func wrongKind(dec *jsontext.Decoder, want string) error {
	value, _ := dec.ReadValue() // the line's syntax has been checked
	return &wrongValue{want: want, got: firstLine(string(value))}
}

// list is a JSON array of objects, of which reading takes at most maxItems.
type list[T any] struct {
	items *[]T
	bind  func(*T) object
}

func (l list[T]) MarshalJSONTo(enc *jsontext.Encoder) error {
	objects := make([]any, len(*l.items))
	for i := range objects {
		objects[i] = l.bind(&(*l.items)[i]).members
	}
	return json.MarshalEncode(enc, objects)
}

func (l list[T]) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '[' {
		return wrongKind(dec, "a list")
	}
	_, err := dec.ReadToken()
	for err == nil && dec.PeekKind() != ']' {
		if len(*l.items) == maxItems {
			return fmt.Errorf("%q has more than the limit of %d elements", dec.StackPointer().Parent().LastToken(), maxItems)
		}
		*l.items = append(*l.items, *new(T))
		err = l.bind(&(*l.items)[len(*l.items)-1]).UnmarshalJSONFrom(dec)
	}
	if wrong, ok := errors.AsType[*wrongValue](err); ok && wrong.key == "" {
		wrong.key = dec.StackPointer().Parent().LastToken()
	} else if err == nil {
		_, err = dec.ReadToken()
	}
	return err
}
