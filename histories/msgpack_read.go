package histories

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

type msgpackDecoder struct {
	in          io.Reader
	blockOffset int64 // where the current block starts
	nextOffset  int64
	buffer      bytes.Buffer
	cursor
	state   blockState
	events  uint64 // decoded so far, the current one included
	inBlock bool   // whether the current block has been verified
	runs    []Run
	entries []Entry
	losses  []Loss
	files   []NamedFile
	seen    Observation
}

func newMsgpackDecoder(in io.Reader) *msgpackDecoder {
	d := &msgpackDecoder{in: in}
	d.unpack = msgpack.NewDecoder(&d.cursor)
	return d
}

func (d *msgpackDecoder) place() string {
	if d.inBlock && d.events > 0 {
		return fmt.Sprintf("event %d, in the block at byte %d", d.events, d.blockOffset)
	}
	return fmt.Sprintf("byte %d", d.blockOffset)
}

// take reads the next n bytes of the file, or returns io.EOF if it stops
// before that. Memory grows with what arrives, not with what n claims.
func (d *msgpackDecoder) take(n int64) ([]byte, error) {
	d.buffer.Reset()
	d.buffer.Grow(int(min(n, 2*MaxTail)) + bytes.MinRead)
	_, err := io.CopyN(&d.buffer, d.in, n)
	d.nextOffset += n
	return d.buffer.Bytes(), err
}

func (d *msgpackDecoder) nextBlock() error {
	d.blockOffset, d.inBlock = d.nextOffset, false
	head, err := d.take(blockHeadBytes)
	if err != nil {
		return err
	}
	bodyCRC, length := binary.BigEndian.Uint32(head[2:]), binary.BigEndian.Uint32(head[12:])
	if !bytes.Equal(head, blockHead(d.blockOffset, bodyCRC, length)) {
		return errors.New("wrong checksum in a block's head: the file is damaged")
	}
	if length > maxBlockBytes {
		return overLimit("bytes in a block", uint64(length), maxBlockBytes)
	}
	body, err := d.take(int64(length))
	if err != nil {
		return err
	}
	if crc32.Checksum(body, castagnoli) != bodyCRC {
		return errors.New("wrong checksum in a block: the file is damaged")
	}
	d.body, d.pos, d.state, d.inBlock = body, 0, blockState{}, true
	return nil
}

func (d *msgpackDecoder) header() (Header, error) {
	start, err := d.take(int64(len(magic)) + 1)
	if n := min(len(start), len(magic)); string(start[:n]) != magic[:n] {
		return Header{}, errors.New("not a powercut history in msgpack, or damaged at its start")
	}
	if err != nil {
		return Header{}, err
	}
	format := start[len(magic)]
	if err := checkFormat(uint64(format)); err != nil {
		return Header{}, err
	}
	if err := d.nextBlock(); err != nil {
		return Header{}, err
	}
	d.array(7, 7)
	h := Header{
		Format: int(format), Commit: Commit(d.enum()), Writes: WriteStyle(d.enum()), ObjectSize: d.uint(),
		Floors: Floors{Power: Mark(d.enum()), Kill: Mark(d.enum()), Restart: Mark(d.enum())},
	}
	h.Run = append(h.Run, d.bytes()...)
	return h, d.err
}

func (d *msgpackDecoder) exhausted() (bool, error) {
	if !d.done() {
		return false, nil
	}
	_, err := d.take(1)
	if errors.Is(err, io.EOF) {
		return true, nil
	}
	return false, err
}

func (d *msgpackDecoder) event(e *Event) error {
	for d.done() {
		if err := d.nextBlock(); err != nil {
			return err
		}
	}
	d.events++
	fields := d.array(2, 2+stateFields) - 2
	code := d.uint()
	if d.atArray() {
		d.array(1, 1)
		d.state.time = d.uint()
	} else {
		d.state.time += d.uint() * timeUnit
	}
	e.Time = d.state.time
	switch code {
	case completeCode:
		e.Type = Complete
		d.completion(e, fields)
	case outageCode:
		d.outage(e, fields)
	case faultCode:
		d.fault(e, fields)
	case abortCode:
		e.Reason = AbortReason(d.incident(e, Abort, fields, 2))
	case endCode:
		d.incident(e, End, fields, 2)
	case unmodelledCode:
		d.incident(e, Unmodelled, fields, 2)
	case runCode, callCode, outputCode, exitCode, versionCode, stateCode, coverageCode:
		d.command(e, uint8(code), fields)
	default:
		if e.Type, e.Op = Invoke, opOfCode[min(code, 255)]; e.Op == 0 {
			d.fail(fmt.Errorf("unknown type or op %d", code))
		}
		d.invocation(e, fields)
	}
	return d.err
}

func (d *msgpackDecoder) wantFields(e *Event, got, least, most int) {
	if got < least || got > most {
		d.fail(fmt.Errorf("this %s has %d fields after its time, want %d to %d", e.Type, got, least, most))
	}
}

func (d *msgpackDecoder) invocation(e *Event, fields int) {
	d.wantFields(e, fields, 1, 1+invocationFields(e.Op))
	d.state.id += uint64(d.int())
	e.ID = d.state.id
	if fields > 1 && e.Op.Shape() == Settlement {
		e.Entries = d.entryList()
		return
	}
	for field := range fields - 1 {
		switch field {
		case 0:
			e.Obj = d.uint()
		case 1:
			e.Length = d.size()
		case 2:
			e.Offset = d.size()
		case 3:
			e.Seq = d.uint()
		case 4:
			e.Version = d.uint()
		case 5:
			e.Bitmap = Bitmap(d.bytes())
		case 6:
			e.Sync = d.uint() != 0
		}
	}
	if !opSpecs[e.Op].ranged {
		e.Offset, e.Length = 0, 0 // as in JSON Lines, a range on a delete means nothing
	}
}

func (d *msgpackDecoder) completion(e *Event, fields int) {
	d.wantFields(e, fields, 1, 6)
	e.ID = d.state.id + uint64(d.int())
	e.Status = OK
	for field := range fields - 1 {
		switch field {
		case 0:
			e.Status = d.status()
		case 1:
			e.Data = d.runList()
		case 2:
			e.Version = d.uint()
		case 3:
			e.Bitmap = Bitmap(d.bytes())
		case 4:
			e.Detail = string(d.bytes())
		}
	}
}

// incident takes the two fields that an outage, a fault, an abort and an end begin
// with. It returns the first, which is an outage's kind or an abort's reason.
func (d *msgpackDecoder) incident(e *Event, t Type, fields, most int) (variety uint8) {
	e.Type = t
	d.wantFields(e, fields, 0, most)
	if fields > 0 {
		variety = d.enum()
	}
	if fields > 1 {
		e.Detail = string(d.bytes())
	}
	return variety
}

func (d *msgpackDecoder) outage(e *Event, fields int) {
	e.Kind = OutageKind(d.incident(e, Outage, fields, 4))
	if fields > 2 {
		d.losses = d.appendLosses(d.losses[:0])
		e.Lost = d.losses
	}
	if fields > 3 {
		e.MoreLost = d.uint()
	}
}

func (d *msgpackDecoder) appendLosses(losses []Loss) []Loss {
	for n := d.array(0, MaxLosses); n > 0 && d.err == nil; n-- {
		d.array(7, 7)
		l := Loss{Kind: LossKind(d.enum()), Call: d.call(), Length: d.uint(), Offset: d.uint(), Name: d.name(), To: d.name()}
		d.fail(l.Kept.UnmarshalText([]byte(d.name())))
		losses = append(losses, l)
	}
	return losses
}

func (d *msgpackDecoder) fault(e *Event, fields int) {
	if d.incident(e, Fault, fields, 6); fields > 2 {
		d.wantFields(e, fields, 4, 6)
		e.Failed = &FailedCall{Call: d.call(), Error: d.name()}
		if fields > 4 {
			e.Failed.Stored = d.uint()
		}
		if fields > 5 {
			e.Failed.Dropped = d.appendLosses(nil)
		}
	}
}

func (d *msgpackDecoder) call() Call {
	d.array(6, 6)
	return Call{Kind: CallKind(d.enum()), Number: d.uint(), Length: d.uint(), Offset: d.uint(), Name: d.name(), To: d.name()}
}

// name takes a str or a bin. Most are short, and need not go through the library.
func (d *msgpackDecoder) name() string {
	if code := d.peek(); msgpcode.IsFixedString(code) {
		if start, end := d.pos+1, d.pos+1+int(code&msgpcode.FixedStrMask); end <= len(d.body) {
			d.pos = end
			return string(d.body[start:end])
		}
	}
	return string(d.bytes())
}

func (d *msgpackDecoder) status() Status {
	if code := d.peek(); int(code) < len(commonStatuses) {
		return commonStatuses[d.uint()]
	}
	return Status(d.name())
}

func (d *msgpackDecoder) entryList() []Entry {
	n := d.array(0, 3*maxItems)
	if n%3 != 0 {
		d.fail(errors.New("entries do not come in threes"))
	}
	d.entries = d.entries[:0]
	for ; n > 0 && d.err == nil; n -= 3 {
		d.entries = append(d.entries, Entry{Obj: d.uint(), Seq: d.uint(), Version: d.uint()})
	}
	return d.entries
}

func (d *msgpackDecoder) runList() []Run {
	d.runs = d.runs[:0]
	var guess runGuess
	for n := d.array(0, maxItems); n > 0 && d.err == nil; n-- {
		d.runs = append(d.runs, Run{})
		run := &d.runs[len(d.runs)-1]
		switch {
		case d.atArray():
			d.records(run, &guess)
		case msgpcode.IsBin(d.peek()):
			run.Raw = d.bytes()
			run.Length = uint64(len(run.Raw))
		default:
			run.Length = d.size()
		}
		guess.pass(run)
		if run.Length == 0 {
			d.runs = d.runs[:len(d.runs)-1]
		}
	}
	return d.runs
}

func (d *msgpackDecoder) records(run *Run, guess *runGuess) {
	n := d.array(2, 5)
	run.Length, run.Seq = d.size(), d.uint()
	run.Version, run.Obj, run.Offset = run.Seq-guess.lag, guess.obj, guess.offset
	if n > 2 {
		run.Version = d.uint()
	}
	if n > 3 {
		run.Obj = d.uint()
	}
	if n > 4 {
		run.Offset = d.uint()
	}
}
