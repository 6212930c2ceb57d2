package histories

import (
	"errors"
	"fmt"
)

// validator checks each event against the header and the events before it.
type validator struct {
	format     int
	objectSize uint64
	// A write over a value that ends inside a record would leave bytes that name no
	// change, so a history has writes or odd puts, and never both.
	writes, oddPuts bool
	ofStore         bool // there was an invocation or an outage
	command         commandOrder

	ids     idSet
	open    map[uint64]struct{} // ids of the invocations in flight
	lastSeq map[uint64]uint64   // by object
}

func newValidator(h Header) validator {
	return validator{format: h.Format, objectSize: h.ObjectSize, open: map[uint64]struct{}{}, lastSeq: map[uint64]uint64{}}
}

func (v *validator) admit(e *Event) error {
	if err := e.check(); err != nil {
		return err
	}
	if v.ofStore = v.ofStore || e.Type == Invoke || e.Type == Outage; v.ofStore && (v.command.runs > 0 || e.Type.OfCommand()) {
		return errors.New("a history cannot mix a store's invocations and outages with the events of a command")
	}
	switch e.Type {
	case Invoke:
		return v.invoke(e)
	case Complete:
		before := len(v.open)
		if delete(v.open, e.ID); len(v.open) == before {
			return v.notOpen(e.ID)
		}
		if last := len(e.Data) - 1; v.format == 1 && last >= 0 && e.Data[last].Seq != 0 && e.Data[last].Length%RecordSize != 0 {
			return endsInsideRecord(last, &e.Data[last])
		}
	case Abort:
		if v.format == 1 && e.Reason == Unavailable {
			return fmt.Errorf("the reason %q needs format 2", e.Reason)
		}
	case Outage:
		if len(v.open) > 0 {
			v.open = map[uint64]struct{}{}
		}
		if v.format == 1 && (len(e.Lost) > 0 || e.MoreLost > 0) {
			return errors.New("a list of losses needs format 2")
		}
	case Fault:
		if v.format == 1 && e.Failed != nil {
			return errors.New("a failed call needs format 2")
		}
	case Unmodelled:
		if v.format == 1 {
			return errors.New("an unmodelled call needs format 2")
		}
	case Began, Called, Printed, Exited, Held, State, Coverage:
		if v.format == 1 {
			return fmt.Errorf("the type %q needs format 2", e.Type)
		}
		return v.command.admit(e)
	case End:
	}
	return nil
}

func (v *validator) notOpen(id uint64) error {
	if v.ids.has(id) {
		return fmt.Errorf("completion of id %d has no open invocation: it has completed already, or an outage cut it off", id)
	}
	return fmt.Errorf("completion of id %d has no open invocation", id)
}

func (v *validator) invoke(e *Event) error {
	if v.ids.has(e.ID) {
		return fmt.Errorf("id %d is reused", e.ID)
	}
	v.ids.add(e.ID)
	if v.open[e.ID] = struct{}{}; len(v.open) > MaxInFlight {
		return overLimit("operations in flight", uint64(len(v.open)), MaxInFlight)
	}
	if err := v.checkRange(e); err != nil {
		return err
	}
	switch e.Op.Shape() {
	case Change:
		if err := v.change(e); err != nil {
			return err
		}
	case Query:
		v.meet(e.Obj)
	case Settlement:
		for _, entry := range e.Entries {
			v.meet(entry.Obj)
		}
	case Barrier:
	}
	if len(v.lastSeq) > MaxObjects {
		return overLimit("objects", uint64(len(v.lastSeq)), MaxObjects)
	}
	return nil
}

func (v *validator) meet(obj uint64) {
	if _, known := v.lastSeq[obj]; !known {
		v.lastSeq[obj] = 0
	}
}

func (v *validator) change(e *Event) error {
	if e.Seq == 0 {
		return fmt.Errorf("a %s needs a seq of 1 or more", e.Op)
	}
	if last := v.lastSeq[e.Obj]; e.Seq <= last {
		return fmt.Errorf("seq %d of object %d is reused or out of order: the object has reached seq %d", e.Seq, e.Obj, last)
	}
	v.lastSeq[e.Obj] = e.Seq
	return nil
}

func (v *validator) checkRange(e *Event) error {
	odd := e.IsOddPut() && v.format > 1
	v.writes, v.oddPuts = v.writes || e.Op == Write, v.oddPuts || odd
	switch {
	case v.writes && v.oddPuts:
		return fmt.Errorf("a history with writes cannot have a put that is empty or not a multiple of %d bytes", RecordSize)
	case !odd && (e.Offset|e.Length)%RecordSize != 0:
		return fmt.Errorf("offset %d and length %d must be multiples of %d", e.Offset, e.Length, RecordSize)
	case !odd && e.Length == 0 && (e.Op.IsChange() && opSpecs[e.Op].ranged || e.Offset != 0):
		return fmt.Errorf("this %s needs a length that is not 0", e.Op)
	case e.Op == Put && e.Offset != 0:
		return errors.New("a put replaces the whole value and takes no offset")
	case e.Op == Write && v.objectSize == 0:
		return errors.New("a write needs object_size in the header")
	case v.objectSize != 0 && e.Offset+e.Length > v.objectSize:
		return fmt.Errorf("the range [%d, %d) of this %s leaves the object, which has %d bytes", e.Offset, e.Offset+e.Length, e.Op, v.objectSize)
	}
	return nil
}

// idSet remembers the ids seen. Ids that count up take no memory, and others
// about a bit each where they lie close together.
type idSet struct {
	first, count uint64            // the ids that counted up from the first one
	others       map[uint64]uint64 // a bit an id, by id/64
}

func (s *idSet) has(id uint64) bool {
	return id-s.first < s.count || len(s.others) > 0 && s.others[id/64]&(1<<(id%64)) != 0
}

func (s *idSet) add(id uint64) {
	if s.count == 0 {
		s.first, s.others = id, map[uint64]uint64{}
	}
	if id == s.first+s.count {
		s.count++
	} else {
		s.others[id/64] |= 1 << (id % 64)
	}
}
