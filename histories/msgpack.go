package histories

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// A msgpack history is a stream of msgpack values:
//
//	["powercut", format]  block  block ...
//
// A block is [body CRC, head CRC, body], always in the same 16 bytes up to the body:
//
//	93 | ce body CRC | ce head CRC | c6 length | body
//
// The head's CRC-32C covers the block's file offset, the body's CRC-32C and the
// length. So a damaged length is not taken for a file that stops early, and a
// block that was lost, repeated or moved is noticed. The first body holds the
// header, and each other one whole events, an array each:
//
//	header   [commit, writes, object_size, power, kill, restart, run]
//	invoke   [op, time, id, obj, length, offset, seq, version, bitmap, sync]
//	         [op, time, id, [obj, seq, version, ...]]
//	complete [8, time, id, status, [run, ...], version, bitmap, detail]
//	outage   [9, time, kind, detail, [loss, ...], more]
//	fault    [10, time, 0, detail, call, error, stored, [loss, ...]]
//	abort    [11, time, reason, detail]
//	end      [12, time, 0, detail]
//	unmodelled [13, time, 0, detail]
//
//	call     [kind, number, length, offset, name, to]
//	loss     [kind, call, length, offset, name, to, kept]
//
// command_msgpack.go has the events of a command's history.
// Fields at the end of an event are left out while they are zero or empty.
// Times and ids are differences that start again in each block. docs/format.md
// has the whole layout.
const (
	magic          = "\x92\xa8powercut"
	blockHeadBytes = 16

	// The codes of the events that are no invocations. Those of the ops are in opSpecs.
	completeCode   = 8
	outageCode     = 9
	faultCode      = 10
	abortCode      = 11
	endCode        = 12
	unmodelledCode = 13

	// sizeUnit is what a size counts if it is positive; a negative one counts bytes.
	sizeUnit = 4096
	// timeUnit is what a time difference counts, in nanoseconds.
	timeUnit = 1000
)

// invocationFields returns how many fields an op may have after its code, time and id.
func invocationFields(op Op) int {
	switch op.Shape() {
	case Change:
		return 7
	case Query:
		return 3
	case Settlement:
		return 1
	case Barrier:
	}
	return 0
}

// commonStatuses are written as their index.
var commonStatuses = [...]Status{OK, NotFound, Refused}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// blockHead returns the bytes that precede a body.
func blockHead(offset int64, bodyCRC, length uint32) []byte {
	be := binary.BigEndian
	buf := make([]byte, 0, blockHeadBytes)
	headCRC := crc32.Checksum(be.AppendUint32(be.AppendUint32(be.AppendUint64(buf, uint64(offset)), bodyCRC), length), castagnoli)
	buf = be.AppendUint32(append(buf, msgpcode.FixedArrayLow|3, msgpcode.Uint32), bodyCRC)
	buf = be.AppendUint32(append(buf, msgpcode.Uint32), headCRC)
	return be.AppendUint32(append(buf, msgpcode.Bin32), length)
}

// blockState is what the differences in a block are taken from.
type blockState struct {
	time uint64 // of the last event
	id   uint64 // of the last invocation
}

// runGuess predicts the fields of a run of records from the runs before it in
// the same read. A run leaves out the last fields if they are as predicted.
type runGuess struct {
	lag    uint64 // seq less version
	obj    uint64
	offset uint64
}

func (g *runGuess) pass(r *Run) {
	if r.Seq != 0 {
		*g = runGuess{lag: r.Seq - r.Version, obj: r.Obj, offset: r.Offset}
	}
	g.offset += r.Length
}
