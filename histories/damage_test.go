package histories

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"
)

// smallBlocks encodes events in blocks of five, and returns where each block starts.
func smallBlocks(t testing.TB, events []Event) (file []byte, starts []int) {
	var out bytes.Buffer
	w, _ := NewWriter(&out, testHeader)
	for block := range slices.Chunk(events, 5) {
		starts = append(starts, out.Len())
		for i := range block {
			if err := w.Write(&block[i]); err != nil {
				t.Fatal(err)
			}
		}
		_ = w.Close()
	}
	return out.Bytes(), starts
}

func isPrefix(got, events []Event) bool {
	return len(got) < len(events) && (len(got) == 0 || reflect.DeepEqual(got, events[:len(got)]))
}

func TestEveryTruncationOnlyStopsEarly(t *testing.T) {
	events := wholeHistory(20)
	blocks, starts := smallBlocks(t, events)
	lines := bytes.TrimSpace(asJSON.encode(t, testHeader, events))
	for _, c := range []struct {
		codec
		file      []byte
		headerEnd int
	}{{asMsgpack, blocks, starts[0]}, {asJSON, lines, bytes.IndexByte(lines, '\n')}} {
		for size := range len(c.file) {
			_, got, err := c.decode(c.file[:size])
			if (err != nil) != (size < c.headerEnd) || !isPrefix(got, events) {
				t.Fatalf("%s cut to %d bytes: %d events, %v", c.name, size, len(got), err)
			}
		}
	}
}

func TestEveryFlippedBitIsDamage(t *testing.T) {
	events := wholeHistory(20)
	file, _ := smallBlocks(t, events)
	for bit := range 8 * len(file) {
		file[bit/8] ^= 1 << (bit % 8)
		if _, got, err := asMsgpack.decode(file); err == nil || !isPrefix(got, events) {
			t.Fatalf("bit %d of byte %d: %d events, %v", bit%8, bit/8, len(got), err)
		}
		file[bit/8] ^= 1 << (bit % 8)
	}
}

func TestMisplacedBlocksAreDamage(t *testing.T) {
	file, at := smallBlocks(t, wholeHistory(20))
	for name, damaged := range map[string][]byte{
		"lost":     slices.Concat(file[:at[1]], file[at[2]:]),
		"repeated": slices.Concat(file[:at[2]], file[at[1]:]),
		"zeroed":   slices.Concat(file[:at[3]], make([]byte, len(file)-at[3])),
	} {
		if _, _, err := asMsgpack.decode(damaged); err == nil || !strings.Contains(err.Error(), "checksum") {
			t.Errorf("a block %s: %v", name, err)
		}
	}
	if _, got, err := asMsgpack.decode(slices.Concat(file, file)); err == nil || len(got) != 19 {
		t.Errorf("two histories in one file: %d events, %v", len(got), err)
	}
}

// sealed returns a file whose one block of events has the given body and right checksums.
func sealed(t testing.TB, body []byte) []byte {
	file := asMsgpack.encode(t, testHeader, nil)
	return slices.Concat(file, blockHead(int64(len(file)), crc32.Checksum(body, castagnoli), uint32(len(body))), body)
}

func TestMalformedBlocks(t *testing.T) {
	header := asMsgpack.encode(t, testHeader, nil)
	for want, file := range map[string][]byte{
		"format 3 is newer":        []byte(magic + "\x03anything"),
		"not a powercut history":   []byte("PK\x03\x04"),
		"bytes in a block":         slices.Concat(header, blockHead(int64(len(header)), 0, 1<<31)),
		"unknown type or op 99":    sealed(t, []byte("\x92\x63\x00")),
		"unknown kind 255":         sealed(t, []byte("\x93\x09\x00\xcd\x01\x01")),
		"want an array":            sealed(t, []byte("\x01")),
		"want an unsigned":         sealed(t, []byte("\x94\x04\x00\x01\xff")),
		"has 2 fields":             sealed(t, []byte("\x94\x05\x00\x01\x01")),
		"outside the limits":       sealed(t, []byte("\x95\x08\x00\x00\x00\xdd\x7f\xff\xff\xff")),
		"past the end of its":      sealed(t, []byte("\x94\x0a\x00\x00\xdb\x7f\xff\xff\xff")),
		"pages in a size":          sealed(t, []byte("\x95\x04\x00\x01\x00\xcf\x10\x00\x00\x00\x00\x00\x00\x00")),
		"event 2, in the block at": sealed(t, []byte("\x93\x05\x00\x01\x93\x05\x00\x00")),
	} {
		if _, _, err := asMsgpack.decode(file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

const (
	headerLine = `{"type":"header","format":1,"commit":"sync","writes":"instant","object_size":4096}` + "\n"
	readLine   = `{"type":"invoke","id":1,"op":"read"}` + "\n"
	answerTo1  = `{"type":"complete","id":1,"status":"ok"`
)

func TestUnreadableLines(t *testing.T) {
	invoke := func(fields string) string { return `{"type":"invoke",` + fields + "}\n" }
	var crowd strings.Builder
	for id := range MaxInFlight + 1 {
		crowd.WriteString(invoke(fmt.Sprintf(`"op":"sync","id":%d`, id)))
	}
	for want, file := range map[string]string{
		"empty":                           "\n",
		"line 1: not a history":           readLine,
		"line 1: want one JSON object":    "[" + headerLine + "]",
		"line 1: the line ends inside":    "{\n" + headerLine[1:],
		"format 3 is newer":               `{"type":"header","commit":"future","format":3}`,
		`"format" is missing`:             `{"type":"header"}`,
		`"writes" is missing`:             `{"type":"header","format":1,"commit":"sync"}`,
		`unknown kind "powr"`:             `{"type":"header","format":1,"floors":{"powr":"synced"}}`,
		`"floors" must be an object`:      `{"type":"header","format":1,"floors":{"kill":"acked","kill":"synced"}}`,
		"object_size: 2147483648 is over": strings.Replace(headerLine, "4096", "2147483648", 1),
		"needs object_size":               strings.Replace(headerLine, "4096", "0", 1) + invoke(`"op":"write","seq":1,"length":32`),
	} {
		wantUnreadable(t, file, want)
	}
	for want, events := range map[string]string{
		`line 2: unknown type "header"`:    headerLine,
		`line 4: unknown op "trim"`:        "\r\n\r" + invoke(`"op":"trim"`),
		`"type" is missing`:                `{"Type":"end"}`,
		`"kind" is missing`:                `{"type":"outage"}`,
		`unknown reason "bored"`:           `{"type":"abort","reason":"bored"}`,
		"needs format 2":                   `{"type":"abort","reason":"unavailable"}`,
		`"status" is missing`:              readLine + `{"type":"complete","id":1}`,
		`"id" must be a whole number`:      invoke(`"op":"sync","id":-1`),
		`not 18446744073709551616`:         invoke(`"op":"sync","id":18446744073709551616`),
		`not "7"`:                          invoke(`"op":"read","obj":"7"`),
		`"sync" must be true or false`:     invoke(`"op":"delete","seq":1,"sync":"no"`),
		`"bitmap" must be a string of hex`: invoke(`"op":"delete","seq":1,"bitmap":"abc"`),
		`"seq" appears twice`:              invoke(`"op":"delete","seq":1,"seq":2`),
		"id 1 is reused":                   readLine + answerTo1 + "}\n" + readLine,
		"id 900 is reused":                 readLine + invoke(`"op":"sync","id":900`) + invoke(`"op":"sync","id":900`),
		"id 3 is reused":                   readLine + invoke(`"op":"sync","id":3`) + invoke(`"op":"sync","id":2`) + invoke(`"op":"sync","id":3`),
		"seq 2 of object 0 is reused":      invoke(`"op":"delete","seq":2`) + invoke(`"op":"delete","seq":2,"id":1`),
		"seq of 1 or more":                 invoke(`"op":"delete"`),
		"multiples of 32":                  invoke(`"op":"put","seq":1,"length":33`),
		"length that is not 0":             invoke(`"op":"put","seq":1`),
		"takes no offset":                  invoke(`"op":"put","seq":1,"length":32,"offset":32`),
		"leaves the object":                invoke(`"op":"read","offset":4096,"length":32`),
		"past the limit":                   invoke(`"op":"read","offset":18446744073709551584,"length":64`),
		"id 1 has no open invocation":      answerTo1 + "}",
		"an outage cut it off":             readLine + `{"type":"outage","kind":"kill"}` + "\n" + answerTo1 + "}",
		"records but no seq":               readLine + answerTo1 + `,"data":[{"length":32,"obj":1}]}`,
		"ends inside a record":             readLine + answerTo1 + `,"data":[{"length":40,"seq":1}]}`,
		"add up to more":                   readLine + answerTo1 + `,"data":[{"length":32},{"length":18446744073709551584}]}`,
		"more than the limit of 262144":    readLine + answerTo1 + `,"data":[` + strings.Repeat("{},", maxItems) + `{}]}`,
		"exceeded max depth":               `{"type":"end","x":` + strings.Repeat("[", 1<<20),
		"operations in flight":             crowd.String(),
		"line 3: the file goes on after":   `{"type":"end"}` + "\n" + readLine,
		"after top-level value":            `{"type":"fault"}{"type":"end"}`,
	} {
		wantUnreadable(t, headerLine+events, want)
	}
}

func wantUnreadable(t *testing.T, file, want string) {
	t.Helper()
	if _, _, err := asJSON.decode([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("want %q, got %v", want, err)
	}
}

func TestLinesAsPeopleSaveThem(t *testing.T) {
	clean := headerLine + readLine + answerTo1 + `,"data":[{"length":4096}]}` + "\n" + `{"type":"end"}` + "\n"
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	_, want, _ := asJSON.decode([]byte(clean))
	for name, file := range map[string]string{
		"CR LF":                strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                   strings.ReplaceAll(clean, "\n", "\r"),
		"blank lines":          "\n" + strings.ReplaceAll(clean, "\n", " \n\t\n "),
		"no last newline":      strings.TrimSpace(clean),
		"byte order mark":      "\ufeff" + clean,
		"UTF-16":               string(wide),
		"floats":               strings.ReplaceAll(clean, "4096", "4096.0"),
		"escaped keys":         strings.ReplaceAll(clean, `"type"`, `"t\u0079pe"`),
		"key order, nulls":     strings.Replace(clean, readLine, `{ "op": "read", "length": null, "id": 1, "type": "invoke" }`+"\n", 1),
		"an unknown key twice": strings.ReplaceAll(clean, `{"`, `{"x":1,"x":2,"`),
		"another event's keys": strings.Replace(clean, `"op":"read"`, `"op":"read","data":"x","seq":-1,"kind":7`, 1),
		"unknown keys":         strings.ReplaceAll(clean, `{"`, `{"x":{"type":["}"],"id":7},"ID":9,"`),
	} {
		if _, got, err := asJSON.decode([]byte(file)); err != nil || len(got) != 3 || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v, %v", name, got, err)
		}
	}
}

func TestAFailedReadIsNotAnEarlyStop(t *testing.T) {
	for _, enc := range encodings {
		file := enc.encode(t, testHeader, wholeHistory(5000))
		r, err := enc.open(io.MultiReader(bytes.NewReader(file[:len(file)/2]), iotest.ErrReader(iotest.ErrTimeout)))
		for err == nil {
			err = r.Next(&Event{})
		}
		if !errors.Is(err, iotest.ErrTimeout) {
			t.Errorf("%s: %v", enc.name, err)
		}
	}
}

func TestObjectsThatAreOnlyNamedCountTowardsTheLimit(t *testing.T) {
	all := Event{Type: Invoke, ID: 1, Op: Stabilize}
	for obj := range uint64(MaxObjects) {
		all.Entries = append(all.Entries, Entry{Obj: obj})
	}
	oneMore := Event{Type: Invoke, ID: 2, Op: Read, Obj: MaxObjects}
	_, events, err := asMsgpack.decode(asMsgpack.encode(t, testHeader, []Event{all, oneMore}))
	if len(events) != 1 || err == nil || !strings.Contains(err.Error(), "objects: 262145 is over the limit") {
		t.Errorf("%d events, then %v", len(events), err)
	}
}

// survivesConversion checks that what a reader accepts means the same in both encodings.
func survivesConversion(t *testing.T, from codec, file []byte) {
	h, events, _ := from.decode(file)
	if len(events) == 0 {
		return
	}
	for i := range events {
		fit, err := events[i].fitted()
		if err != nil {
			t.Fatal(err)
		}
		events[i] = *fit
	}
	for _, to := range encodings {
		if _, got, err := to.decode(to.encode(t, h, events)); err != nil || !reflect.DeepEqual(got, events) {
			t.Fatalf("as %s: %v\n got %#v\nwant %#v", to.name, err, got, events)
		}
	}
}

func FuzzJSONReader(f *testing.F) {
	f.Add(asJSON.encode(f, everyFieldHeader, everyField))
	f.Add(asJSON.encode(f, testHeader, wholeHistory(8)))
	f.Add(asJSON.encode(f, testHeader, everyFact()))
	f.Fuzz(func(t *testing.T, file []byte) { survivesConversion(t, asJSON, file) })
}

// FuzzMsgpackReader also takes its input as a block's body, to get past the checksums.
func FuzzMsgpackReader(f *testing.F) {
	for _, events := range [][]Event{everyField, everyFact(), wholeHistory(20)} {
		file := asMsgpack.encode(f, testHeader, events)
		f.Add(file)
		f.Add(file[len(asMsgpack.encode(f, testHeader, nil))+blockHeadBytes:])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		survivesConversion(t, asMsgpack, data)
		survivesConversion(t, asMsgpack, sealed(t, data))
	})
}
