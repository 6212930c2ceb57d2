package blockmachine

import (
	"bytes"
	"slices"
	"sync"
)

// buffers lends out the memory of operations. The buffer given back last is lent
// first, while it is still in the processor's cache.
type buffers struct {
	free, lent [][]byte
}

var bufferPool = sync.Pool{New: func() any { return new(buffers) }}

// take lends length bytes, from a buffer that can serve any range of an object.
func (b *buffers) take(length, objectSize int) []byte {
	var buf []byte
	if n := len(b.free); n > 0 {
		buf, b.free = b.free[n-1], b.free[:n-1]
	}
	if len(buf) < objectSize {
		buf = make([]byte, objectSize)
	}
	b.lent = append(b.lent, buf)
	return buf[:length:length]
}

func (b *buffers) give(data []byte) {
	if len(data) == 0 {
		return
	}
	i := slices.IndexFunc(b.lent, func(buf []byte) bool { return &buf[0] == &data[0] })
	b.free = append(b.free, b.lent[i])
	b.lent = slices.Delete(b.lent, i, i+1)
}

// reclaim takes back the buffers of operations that an outage interrupted.
func (b *buffers) reclaim() {
	b.free, b.lent = append(b.free, b.lent...), b.lent[:0]
}

var poisoned = bytes.Repeat([]byte{0xa5}, 4096)

// poison overwrites a buffer that is about to be read into. Otherwise bytes that
// the store fails to fill could pass, left over from an earlier operation.
func poison(buf []byte) {
	for len(buf) > 0 {
		buf = buf[copy(buf, poisoned):]
	}
}
