package histories

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// The limits of a history. Readers refuse a file that goes past one. Writers
// cut long text and garbage down to size, and refuse any other event that is
// too large; keeping to MaxObjects and MaxInFlight is up to the recorder.
const (
	MaxObjectSize = 1 << 30 // bytes in an object, and so in a change
	MaxObjects    = 1 << 18 // objects that a history names
	MaxInFlight   = 1 << 16 // open invocations at one time
	MaxLosses     = 1 << 12 // losses that an outage or a failed call lists
	MaxFiles      = 1 << 14 // files that a state lists

	maxStateLosses  = 1 << 8
	maxItems        = 1 << 18  // runs in a read, entries in a stabilize or rollback
	maxReadBytes    = 1 << 40  // what the runs of one read add up to
	maxRawBytes     = 16 << 20 // the raw part of that
	maxDetailBytes  = 1 << 20
	maxStatusBytes  = 256
	maxBitmapBytes  = 64 << 10
	maxRunBytes     = 16 << 20 // the header's run
	maxNameBytes    = 512      // in a call or a loss
	maxSectors      = 1 << 12  // that a torn write lists
	maxDeviceOffset = 1<<63 - 1

	// These two follow from the rest: no event within them encodes to more.
	maxBlockBytes = 32 << 20
	maxLineBytes  = 80 << 20
)

func overLimit(what string, got, limit uint64) error {
	return fmt.Errorf("%s: %d is over the limit of %d", what, got, limit)
}

// check reports what is wrong with the header.
func (h *Header) check() error {
	if err := commitNames.check(h.Commit); err != nil {
		return err
	}
	if err := styleNames.check(h.Writes); err != nil {
		return err
	}
	switch {
	case h.Format < 0 || h.Format > Format:
		return fmt.Errorf("unknown format %d", h.Format)
	case max(h.Floors.Power, h.Floors.Kill, h.Floors.Restart) > Acked:
		return fmt.Errorf("unknown mark in the floors %s", h.Floors)
	case h.ObjectSize > MaxObjectSize:
		return overLimit("object_size", h.ObjectSize, MaxObjectSize)
	case len(h.Run) > maxRunBytes:
		return overLimit("bytes in the header's run", uint64(len(h.Run)), maxRunBytes)
	case len(h.Run) > 0 && !json.Valid(h.Run):
		return errors.New("the header's run is not JSON")
	}
	return nil
}

// check reports what is wrong with the event, taken alone.
func (e *Event) check() error {
	switch {
	case len(e.Detail) > maxDetailBytes:
		return overLimit("bytes in a detail", uint64(len(e.Detail)), maxDetailBytes)
	case len(e.Bitmap) > maxBitmapBytes:
		return overLimit("bytes in a bitmap", uint64(len(e.Bitmap)), maxBitmapBytes)
	}
	switch e.Type {
	case Invoke:
		return e.checkInvocation()
	case Complete:
		return e.checkCompletion()
	case Outage:
		return cmp.Or(checkLosses(e.Lost), kindNames.check(e.Kind))
	case Fault:
		if e.Failed != nil {
			return e.Failed.check()
		}
	case Abort:
		return reasonNames.check(e.Reason)
	case Unmodelled:
		if e.Detail == "" {
			return errors.New(`an unmodelled call needs a "detail" that names it`)
		}
	case Began, Called, Printed, Exited, Held, State, Coverage:
		return e.checkCommand()
	case End:
	}
	return typeNames.check(e.Type)
}

func (e *Event) checkInvocation() error {
	switch {
	case !opNames.has(e.Op):
		return opNames.check(e.Op)
	case len(e.Entries) > maxItems:
		return overLimit("entries", uint64(len(e.Entries)), maxItems)
	case e.Offset > MaxObjectSize || e.Length > MaxObjectSize-e.Offset:
		return fmt.Errorf("%s of %d bytes at offset %d goes past the limit of %d bytes an object", e.Op, e.Length, e.Offset, MaxObjectSize)
	}
	return nil
}

func (e *Event) checkCompletion() error {
	switch {
	case e.Status == "":
		return errors.New(`"status" is missing (want ok or the name of an error)`)
	case len(e.Status) > maxStatusBytes:
		return overLimit("bytes in a status", uint64(len(e.Status)), maxStatusBytes)
	case len(e.Data) > maxItems:
		return overLimit("runs in a read", uint64(len(e.Data)), maxItems)
	}
	var total, raw uint64
	for i := range e.Data {
		run := &e.Data[i]
		switch {
		case run.Length > maxReadBytes-total:
			return fmt.Errorf("a read's runs add up to more than the limit of %d bytes", uint64(maxReadBytes))
		case len(run.Raw) > 0:
			raw += uint64(len(run.Raw))
		case run.Seq == 0 && run.Version|run.Obj|run.Offset != 0:
			return fmt.Errorf("run %d has records but no seq: write bytes that no change wrote as raw", i+1)
		case run.Seq != 0 && run.Length%RecordSize != 0 && i < len(e.Data)-1:
			return endsInsideRecord(i, run)
		}
		total += run.Length
	}
	if raw > maxRawBytes {
		return overLimit("raw bytes in a read", raw, maxRawBytes)
	}
	return nil
}

func endsInsideRecord(index int, run *Run) error {
	return fmt.Errorf("run %d ends inside a record: write the last %d bytes as raw", index+1, run.Length%RecordSize)
}

// fitted returns e, or a copy of it that is cut down to the limits in ways
// that cannot change a verdict.
func (e *Event) fitted() (*Event, error) {
	if e.check() == nil && e.isUTF8() {
		return e, nil
	}
	fit := *e
	if garbage := slices.IndexFunc(e.Data, func(r Run) bool { return len(r.Raw) > 0 }); garbage >= 0 {
		// Raw bytes match no version, so what follows them makes no difference.
		if data := (Event{Type: Complete, Status: OK, Data: e.Data}); data.check() != nil {
			raw := e.Data[garbage].Raw
			raw = raw[:min(len(raw), maxRawBytes)]
			fit.Data = slices.Concat(e.Data[:garbage], []Run{{Length: uint64(len(raw)), Raw: raw}})
			fit.Detail = strings.TrimSpace("[the read returned more garbage than a history keeps]\n" + e.Detail)
		}
	}
	if e.Type == State {
		fit.Lost = e.Lost[:min(len(e.Lost), maxStateLosses)] // the first explain the others
	}
	if e.Seen != nil {
		fit.Seen = e.Seen.fitted()
	}
	fit.Lost = fitLosses(fit.Lost)
	fit.MoreLost += uint64(len(e.Lost) - len(fit.Lost))
	if e.Failed != nil {
		fit.Failed = new(*e.Failed)
		fit.Failed.Dropped = fitLosses(e.Failed.Dropped)
		cutNames(&fit.Failed.Name, &fit.Failed.To)
		fit.Failed.Error = cutText(fit.Failed.Error, maxStatusBytes)
	}
	fit.Detail = cutText(fit.Detail, maxDetailBytes)
	fit.Status = Status(cutText(string(e.Status), maxStatusBytes))
	return &fit, fit.check()
}

// fitLosses returns a copy of the last losses, cut down to the limits.
func fitLosses(losses []Loss) []Loss {
	losses = slices.Clone(losses[max(len(losses)-MaxLosses, 0):])
	for i := range losses {
		l := &losses[i]
		l.Kept = l.Kept[:min(len(l.Kept), maxSectors)]
		cutNames(&l.Name, &l.To, &l.Call.Name, &l.Call.To)
	}
	return losses
}

// isUTF8 reports whether all the event's text is. Files' names and heads need not be.
func (e *Event) isUTF8() bool {
	return utf8.ValidString(e.Detail) && utf8.ValidString(string(e.Status)) && (e.Failed == nil || utf8.ValidString(e.Failed.Error))
}

// cutNames puts a digest in place of the middle of a long name, so that two names stay two.
func cutNames(names ...*string) {
	for _, name := range names {
		if len(*name) > maxNameBytes {
			gap := fmt.Sprintf(" [...%.8x] ", sha256.Sum256([]byte(*name)))
			half := (maxNameBytes - len(gap)) / 2
			*name = strings.ToValidUTF8((*name)[:half]+gap+(*name)[len(*name)-half:], "")
		}
	}
}

// cutText makes text valid UTF-8 of at most limit bytes. It drops the middle,
// because a stack trace matters most at its start and a log at its end.
func cutText(text string, limit int) string {
	const gap = " [...] "
	text = strings.ToValidUTF8(text, "\uFFFD")
	if len(text) <= limit {
		return text
	}
	half := (limit - len(gap)) / 2
	return strings.ToValidUTF8(text[:half]+gap+text[len(text)-half:], "")
}
