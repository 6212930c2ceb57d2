package model

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/powercut/powercut/histories"
)

// A value of any length is its put's records, cut off. One whole record names the put,
// but less may not: one byte is only the seq's lowest, and is the same for seqs 5 and
// 261. Such a value matches every put of the same bytes.

// Short is an answer of less than one record.
type Short struct {
	ShortKey
	version uint64 // as much of it as the bytes hold
	newest  uint64 // the newest seq that fits them
}

// ShortKey is equal for all puts that could be taken for each other.
type ShortKey struct {
	length, seq uint64 // of the seq, as much as the bytes hold
}

// ShortKey returns the key of the value that a put writes.
func (op *Op) ShortKey() ShortKey { return ShortKey{op.Length, lowBytes(op.Seq, op.Length)} }

// Ambiguous reports whether a read returned bytes that several puts may have written.
func (op *Op) Ambiguous() bool { return op.Short != nil && len(op.Data) == 0 }

// lowBytes returns the part of a number that its first n little-endian bytes hold.
func lowBytes(number, n uint64) uint64 { return number & (1<<(8*min(n, 8)) - 1) }

// matches reports whether part, which begins at the offset from, has the answer's bytes.
func (s *Short) matches(part Content, from uint64) bool {
	if len(part) == 0 {
		return s.length == 0
	}
	e := part[0]
	return e.End-from == s.length && lowBytes(e.Seq, s.length) == s.seq && lowBytes(e.Version, s.length-min(s.length, 8)) == s.version
}

// Runs returns the bytes as those of the newest put that fits them.
func (s *Short) Runs(obj, from uint64) []histories.Run {
	if s.length == 0 {
		return nil
	}
	return []histories.Run{{Length: s.length, Seq: s.newest, Obj: obj, Offset: from}}
}

func (s *Short) String() string {
	if s.length == 0 {
		return "an empty value"
	}
	return fmt.Sprintf("a %d-byte value, such as that of seq %d", s.length, s.newest)
}

// OddPuts says what an object's puts have been so far.
type OddPuts struct {
	empty, cut bool // one had no bytes; one ended inside a record
}

// Note takes in the invocation of a change.
func (p *OddPuts) Note(change *histories.Event) {
	if change.IsOddPut() {
		p.empty, p.cut = p.empty || change.Length == 0, p.cut || change.Length > 0
	}
}

// SetData gives a read that has ended the runs that it returned. It reports false if
// no version of the object could hold them.
func (op *Op) SetData(runs []histories.Run, obj uint64, puts OddPuts) (ok bool) {
	if puts.empty && len(runs) == 0 && op.Length == 0 {
		op.Short = new(Short)
		return true
	}
	if named := len(runs) == 1 && runs[0].Length >= histories.RecordSize; puts.cut && !named {
		whole, tail := splitTail(runs)
		switch last := len(whole) - 1; {
		case len(tail) == 0:
		case last < 0:
			return op.setShort(tail, obj)
		case whole[last].EndsWith(tail):
			whole[last].Length += uint64(len(tail))
			runs = whole
		default:
			op.Data = nil
			return false
		}
	}
	op.Data, ok = op.Data.FromRuns(runs, obj, op.Offset)
	return ok
}

// splitTail parts runs into their whole records and the bytes after those, however a
// recorder has described them. It does not change the caller's runs.
func splitTail(runs []histories.Run) (whole []histories.Run, tail []byte) {
	var length uint64
	for i := range runs {
		length += runs[i].Length
	}
	whole, tail = slices.Clone(runs), make([]byte, length%histories.RecordSize)
	for missing := uint64(len(tail)); missing > 0; {
		run := &whole[len(whole)-1]
		n := min(missing, run.Length)
		missing, run.Length = missing-n, run.Length-n
		if len(run.Raw) > 0 {
			copy(tail[missing:], run.Raw[run.Length:])
		} else if run.Seq != 0 {
			histories.Fill(tail[missing:][:n], run.Seq, run.Version, run.Obj, run.Offset+run.Length)
		}
		if run.Length == 0 {
			whole = whole[:len(whole)-1]
		}
	}
	return whole, tail
}

func (op *Op) setShort(data []byte, obj uint64) bool {
	var record, own [histories.RecordSize]byte
	length := uint64(copy(record[:], data))
	seq, version := binary.LittleEndian.Uint64(record[:]), binary.LittleEndian.Uint64(record[8:])
	histories.Fill(own[:], seq, version, obj, op.Offset)
	if seq > op.LastSeq || !bytes.HasPrefix(own[:], data) {
		return false
	}
	// The seqs that fit are seq, seq+period and so on. A period of 0 stands for 2^64.
	period, newest := lowBytes(Never, length)+1, seq
	if period != 0 {
		newest += (op.LastSeq - seq) / period * period
	}
	if newest == 0 {
		return false
	}
	op.Short = &Short{ShortKey{length, seq}, version, newest}
	if period == 0 || newest <= period {
		op.Data = append(op.Data, Extent{End: op.Offset + length, Seq: newest, Version: version})
	}
	return true
}
