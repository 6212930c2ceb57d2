package logstore

import (
	"encoding/binary"
	"hash/crc32"
)

// The log is a run of records, with little-endian integers:
//
//	| CRC32C (4) | kind (1) | key length (4) | value length (4) | key | value |
//
// The checksum covers all that follows it in the record.
const (
	kindAt      = 4
	keyLenAt    = 5
	valueLenAt  = 9
	headerBytes = 13

	maxChangeBytes = 1 << 30 // of a key and its value together
)

type kind byte

const (
	kindPut kind = iota + 1
	kindDelete
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A record is one change.
type record struct {
	kind  kind
	key   string
	value []byte
}

func (r record) size() int { return headerBytes + len(r.key) + len(r.value) }

func (r record) appendTo(log []byte) []byte {
	start := len(log)
	log = append(log, 0, 0, 0, 0, byte(r.kind))
	log = binary.LittleEndian.AppendUint32(log, uint32(len(r.key)))
	log = binary.LittleEndian.AppendUint32(log, uint32(len(r.value)))
	log = append(append(log, r.key...), r.value...)
	binary.LittleEndian.PutUint32(log[start:], crc32.Checksum(log[start+kindAt:], castagnoli))
	return log
}

// decode returns the record that log starts with, unless it is cut short or
// fails its checksum. Its value is part of log.
func decode(log []byte) (r record, whole bool) {
	if len(log) < headerBytes {
		return record{}, false
	}
	keyEnd := headerBytes + int64(binary.LittleEndian.Uint32(log[keyLenAt:]))
	end := keyEnd + int64(binary.LittleEndian.Uint32(log[valueLenAt:]))
	if end > int64(len(log)) {
		return record{}, false
	}
	if binary.LittleEndian.Uint32(log) != crc32.Checksum(log[kindAt:end], castagnoli) {
		return record{}, false
	}
	return record{kind(log[kindAt]), string(log[headerBytes:keyEnd]), log[keyEnd:end]}, true
}
