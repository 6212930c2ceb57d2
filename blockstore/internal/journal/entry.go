package journal

import (
	"encoding/binary"

	"github.com/powercut/powercut/blockstore/internal/core"
)

// An entry has a sector to itself, which is written once a lap:
//
//	crc:4 length:4 previous-crc:4 epoch:8 lsn:8 fsynced:8 records
//
// It holds one version, or some commits or rollbacks. A Small's data follows it,
// or starts the ring again if it would not fit before the end.
const (
	headerSize    = 36
	marksPerEntry = (core.Sector - headerSize) / core.MarkSize
)

var le = binary.LittleEndian

type header struct {
	previous uint32 // the CRC of the entry before
	epoch    uint64 // the opening that wrote it
	lsn      uint64
	fsynced  uint64 // the entries up to this LSN were durable by then
}

// cursor is the place between two entries.
type cursor struct {
	position int64  // of the next entry, in sectors; it does not wrap
	lsn      uint64 // of the entry before
	crc      uint32 // likewise
}

// entry is what memory keeps of an entry in the ring.
type entry struct {
	at      cursor
	records []*core.Record
}

// needed reports whether recovery or a read may still want the entry. A commit
// or a rollback is held only by the versions before it.
func (n entry) needed() bool {
	r := n.records[0]
	return r.Kind != core.Commit && r.Kind != core.Rollback && r.Kind != core.Base && !r.Released
}

// sector returns the device sector at a position.
func (e *Engine) sector(position int64) int64 { return e.Log.Start + position%e.Log.Len }

// layOut returns the positions of the data, and of the end, of an entry for r.
func (e *Engine) layOut(position int64, r *core.Record) (data, end int64) {
	data = position + 1
	if r.Kind != core.Small {
		return data, data
	}
	n := int64(r.Mask.Count())
	if left := e.Log.Len - data%e.Log.Len; left < n {
		data += left
	}
	return data, data + n
}

func encodeEntry(b []byte, h header, records []*core.Record) (encoded []byte, crc uint32) {
	b = le.AppendUint32(le.AppendUint64(b, 0), h.previous)
	b = le.AppendUint64(le.AppendUint64(le.AppendUint64(b, h.epoch), h.lsn), h.fsynced)
	for _, r := range records {
		b = r.Encode(b)
	}
	le.PutUint32(b[4:], uint32(len(b)))
	return b, core.Seal(b)
}

// decodeHeader returns false for a sector that holds no entry.
func decodeHeader(sector []byte) (h header, body []byte, ok bool) {
	length := le.Uint32(sector[4:])
	if length <= headerSize || length > core.Sector || !core.Sealed(sector[:length]) {
		return h, nil, false
	}
	h = header{le.Uint32(sector[8:]), le.Uint64(sector[12:]), le.Uint64(sector[20:]), le.Uint64(sector[28:])}
	return h, sector[headerSize:length], true
}
