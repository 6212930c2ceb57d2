package histories

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// RecordSize is the length in bytes of one payload record: four little-endian
// uint64s, which are seq, version, obj and the record's own offset.
const RecordSize = 32

// stride is how many bytes the unrolled loops take at a time.
const stride = 4 * RecordSize

var zeroPage [4096]byte

// Fill writes a change's payload into buf, its first record naming offset.
// If buf ends inside a record, that record is cut short.
func Fill(buf []byte, seq, version, obj, offset uint64) {
	for ; len(buf) > stride; buf, offset = buf[stride:], offset+stride {
		putRecord(buf[0:32], seq, version, obj, offset)
		putRecord(buf[32:64], seq, version, obj, offset+32)
		putRecord(buf[64:96], seq, version, obj, offset+64)
		putRecord(buf[96:128], seq, version, obj, offset+96)
	}
	for ; len(buf) > 0; offset += RecordSize {
		var record [RecordSize]byte
		putRecord(record[:], seq, version, obj, offset)
		buf = buf[copy(buf, record[:]):]
	}
}

func putRecord(b []byte, seq, version, obj, offset uint64) {
	binary.LittleEndian.PutUint64(b[0:8], seq)
	binary.LittleEndian.PutUint64(b[8:16], version)
	binary.LittleEndian.PutUint64(b[16:24], obj)
	binary.LittleEndian.PutUint64(b[24:32], offset)
}

func word(b []byte, at int) uint64 { return binary.LittleEndian.Uint64(b[at : at+8]) }

// recordDiff is 0 if b starts with the given record.
func recordDiff(b []byte, seq, version, obj, offset uint64) uint64 {
	return (word(b, 0) ^ seq) | (word(b, 8) ^ version) | (word(b, 16) ^ obj) | (word(b, 24) ^ offset)
}

// AppendRuns describes data as runs, without loss, and appends them to runs.
// It looks at every byte, merges neighbours and keeps no reference to data.
func AppendRuns(runs []Run, data []byte) []Run {
	for len(data) > 0 {
		if n := len(runs); n > 0 && runs[n-1].EndsWith(data) {
			runs[n-1].Length += uint64(len(data))
			break
		}
		run := leadingRun(data)
		data = data[run.Length:]
		if n := len(runs); n > 0 && runs[n-1].ContinuesWith(&run) {
			runs[n-1].Length += run.Length
			runs[n-1].Raw = append(runs[n-1].Raw, run.Raw...)
			continue
		}
		run.Raw = bytes.Clone(run.Raw)
		runs = append(runs, run)
	}
	return runs
}

// leadingRun returns the longest run that data starts with.
func leadingRun(data []byte) Run {
	if n := leadingZeros(data); n > 0 {
		return Run{Length: uint64(n)}
	}
	if isRecord(data) {
		seq, version, obj, offset := word(data, 0), word(data, 8), word(data, 16), word(data, 24)
		n := leadingRecords(data, seq, version, obj, offset)
		return Run{Length: uint64(n), Seq: seq, Version: version, Obj: obj, Offset: offset}
	}
	n := 0
	for n < len(data) && !isRecord(data[n:]) && !startsWithZeros(data[n:], RecordSize) {
		n = min(n+RecordSize, len(data))
	}
	return Run{Length: uint64(n), Raw: data[:n]}
}

// isRecord reports whether some change could have written the record that b
// starts with. Noise almost never passes, so it stays in one raw run.
func isRecord(b []byte) bool {
	return len(b) >= RecordSize && word(b, 0) != 0 && word(b, 24)%RecordSize == 0 && word(b, 24) < MaxObjectSize
}

// startsWithZeros reports whether the first n bytes of b, or all of a shorter b, are zero.
func startsWithZeros(b []byte, n int) bool {
	n = min(n, len(b))
	return bytes.Equal(b[:n], zeroPage[:n])
}

func leadingZeros(data []byte) int {
	n := 0
	for _, step := range [...]int{len(zeroPage), RecordSize} {
		for n < len(data) && startsWithZeros(data[n:], step) {
			n = min(n+step, len(data))
		}
	}
	return n
}

func leadingRecords(data []byte, seq, version, obj, offset uint64) int {
	rest := data
	for len(rest) > stride &&
		recordDiff(rest[0:32], seq, version, obj, offset) == 0 &&
		recordDiff(rest[32:64], seq, version, obj, offset+32) == 0 &&
		recordDiff(rest[64:96], seq, version, obj, offset+64) == 0 &&
		recordDiff(rest[96:128], seq, version, obj, offset+96) == 0 {
		rest, offset = rest[stride:], offset+stride
	}
	for len(rest) >= RecordSize && recordDiff(rest, seq, version, obj, offset) == 0 {
		rest, offset = rest[RecordSize:], offset+RecordSize
	}
	return len(data) - len(rest)
}

// EndsWith reports whether tail is less than a record, and begins the record that
// would follow the run.
func (r *Run) EndsWith(tail []byte) bool {
	if len(tail) >= RecordSize || r.Seq == 0 || r.Length%RecordSize != 0 {
		return false
	}
	var record [RecordSize]byte
	putRecord(record[:], r.Seq, r.Version, r.Obj, r.Offset+r.Length)
	return bytes.HasPrefix(record[:], tail)
}

// ContinuesWith reports whether r and next together are one run.
func (r *Run) ContinuesWith(next *Run) bool {
	switch {
	case len(r.Raw) > 0 || len(next.Raw) > 0:
		return len(r.Raw) > 0 && len(next.Raw) > 0
	case r.Seq == 0:
		return next.Seq == 0
	default:
		return r.Seq == next.Seq && r.Version == next.Version && r.Obj == next.Obj && r.Offset+r.Length == next.Offset
	}
}

// CloneRuns returns a copy of runs that shares no memory with them.
func CloneRuns(runs []Run) []Run {
	runs = slices.Clone(runs)
	for i := range runs {
		runs[i].Raw = slices.Clone(runs[i].Raw)
	}
	return runs
}
