package histories

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// cursor takes msgpack values from the body of a block. Most are small integers
// and short arrays, which it takes in place; the rest go through the library.
// It checks every length against the body before anything is allocated, and
// after the first error it returns zeros.
type cursor struct {
	body   []byte
	pos    int
	unpack *msgpack.Decoder // reads from this cursor
	err    error
}

var errShortValue = errors.New("a value runs past the end of its block")

// Read, ReadByte and UnreadByte let the library read without a buffer of its own.
func (c *cursor) Read(p []byte) (int, error) {
	if c.done() {
		return 0, errShortValue
	}
	n := copy(p, c.body[c.pos:])
	c.pos += n
	return n, nil
}

func (c *cursor) ReadByte() (byte, error) {
	if c.done() {
		return 0, errShortValue
	}
	c.pos++
	return c.body[c.pos-1], nil
}

func (c *cursor) UnreadByte() error {
	c.pos--
	return nil
}

var _ io.ByteScanner = (*cursor)(nil)

func (c *cursor) done() bool { return c.pos >= len(c.body) }

func (c *cursor) fail(err error) {
	if err != nil && c.err == nil {
		c.err, c.pos = err, len(c.body)
	}
}

// peek returns the code of the next value, which is nil at the end of the body.
func (c *cursor) peek() byte {
	if c.done() {
		return msgpcode.Nil
	}
	return c.body[c.pos]
}

func (c *cursor) atArray() bool {
	code := c.peek()
	return msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32
}

func (c *cursor) want(what string) {
	if c.done() {
		c.fail(errShortValue)
	}
	c.fail(fmt.Errorf("want %s, found msgpack code %#x", what, c.peek()))
}

func (c *cursor) uint() uint64 {
	if code := c.peek(); code <= msgpcode.PosFixedNumHigh {
		c.pos++
		return uint64(code)
	}
	return c.wideUint()
}

func (c *cursor) wideUint() uint64 {
	switch code, rest := c.peek(), c.body[c.pos:]; {
	case code == msgpcode.Uint8 && len(rest) > 1:
		c.pos += 2
		return uint64(rest[1])
	case code == msgpcode.Uint16 && len(rest) > 2:
		c.pos += 3
		return uint64(binary.BigEndian.Uint16(rest[1:]))
	case code < msgpcode.Uint8 || code > msgpcode.Uint64:
		c.want("an unsigned integer")
		return 0
	}
	v, err := c.unpack.DecodeUint64()
	c.fail(err)
	return v
}

func (c *cursor) int() int64 {
	code := c.peek()
	if msgpcode.IsFixedNum(code) {
		c.pos++
		return int64(int8(code))
	}
	if code < msgpcode.Uint8 || code > msgpcode.Int64 {
		c.want("an integer")
		return 0
	}
	v, err := c.unpack.DecodeInt64()
	c.fail(err)
	return v
}

// enum takes a value of one of the enumerations, without narrowing it to a valid one.
func (c *cursor) enum() uint8 { return uint8(min(c.uint(), 255)) }

func (c *cursor) size() uint64 {
	v := c.int()
	if v < 0 {
		return uint64(-v)
	}
	if v > maxReadBytes/sizeUnit {
		c.fail(overLimit("pages in a size", uint64(v), maxReadBytes/sizeUnit))
	}
	return uint64(v) * sizeUnit
}

// array takes the length of an array, which must lie between least and most.
func (c *cursor) array(least, most int) int {
	n := 0
	switch code := c.peek(); {
	case msgpcode.IsFixedArray(code):
		c.pos++
		n = int(code & msgpcode.FixedArrayMask)
	case c.atArray():
		var err error
		n, err = c.unpack.DecodeArrayLen()
		c.fail(err)
	default:
		c.want("an array")
	}
	if n < least || n > most {
		c.fail(fmt.Errorf("an array has %d elements, outside the limits of %d to %d", n, least, most))
		return 0
	}
	return n
}

// bytes takes a str or a bin. The result points into the body.
func (c *cursor) bytes() []byte {
	n, err := c.unpack.DecodeBytesLen()
	if err == nil && (n < 0 || n > len(c.body)-c.pos) {
		err = errShortValue
	}
	if err != nil {
		c.fail(err)
		return nil
	}
	c.pos += n
	return c.body[c.pos-n : c.pos : c.pos]
}
