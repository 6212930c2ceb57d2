package histories

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"
)

// This file says which keys each JSON object has. Reading and writing both go by it: a
// [member] points at the field that its key stands for.

type headerObject struct {
	Type       member `json:"type,omitzero"`
	Format     member `json:"format,omitzero"`
	ObjectSize member `json:"object_size,omitzero"`
	Commit     member `json:"commit,omitzero"`
	Writes     member `json:"writes,omitzero"`
	Floors     member `json:"floors,omitzero"`
	Run        member `json:"run,omitzero"`
}

func bindHeader(h *Header) *headerObject {
	return &headerObject{
		Type: always(new("header")), Format: always(new(uint64(cmp.Or(h.Format, Format)))),
		ObjectSize: optional(&h.ObjectSize), Commit: always(&h.Commit), Writes: always(&h.Writes),
		Floors: optional(&h.Floors), Run: when(len(h.Run) > 0, (*jsontext.Value)(&h.Run)),
	}
}

type eventObject struct {
	Type     member `json:"type,omitzero"`
	ID       member `json:"id,omitzero"`
	Op       member `json:"op,omitzero"`
	Entries  member `json:"entries,omitzero"`
	Obj      member `json:"obj,omitzero"`
	Seq      member `json:"seq,omitzero"`
	Offset   member `json:"offset,omitzero"`
	Length   member `json:"length,omitzero"`
	Status   member `json:"status,omitzero"`
	Version  member `json:"version,omitzero"`
	Bitmap   member `json:"bitmap,omitzero"`
	Sync     member `json:"sync,omitzero"`
	Data     member `json:"data,omitzero"`
	Kind     member `json:"kind,omitzero"`
	Reason   member `json:"reason,omitzero"`
	Detail   member `json:"detail,omitzero"`
	Call     member `json:"call,omitzero"`
	Error    member `json:"error,omitzero"`
	Stored   member `json:"stored,omitzero"`
	Lost     member `json:"lost,omitzero"`
	MoreLost member `json:"more_lost,omitzero"`
	Time     member `json:"time,omitzero"`
}

// bind points the keys that the event's type and op have at its fields.
func (o *eventObject) bind(e *Event) {
	*o = eventObject{Type: always(&e.Type), Time: optional((*nanoseconds)(&e.Time))}
	if e.Type != Invoke {
		o.Detail = optional(&e.Detail)
	}
	switch e.Type {
	case Invoke:
		o.bindInvocation(e)
	case Complete:
		o.ID, o.Status = always(&e.ID), always((*string)(&e.Status))
		o.Version, o.Bitmap = optional(&e.Version), optional((*hexText)(&e.Bitmap))
		o.Data = when(len(e.Data) > 0, list[Run]{&e.Data, bindRun})
	case Outage:
		o.Kind, o.MoreLost = always(&e.Kind), optional(&e.MoreLost)
		o.Lost = when(len(e.Lost) > 0, list[Loss]{&e.Lost, bindLoss})
	case Fault:
		if f := e.Failed; f != nil {
			o.Call, o.Error, o.Stored = bindCall(&f.Call), always(&f.Error), optional(&f.Stored)
			o.Lost = when(len(f.Dropped) > 0, list[Loss]{&f.Dropped, bindLoss})
		}
	case Abort:
		o.Reason = always(&e.Reason)
	case End, Unmodelled:
	case Began, Called, Printed, Exited, Held, State, Coverage: // see bindCommand
	}
}

func (o *eventObject) bindInvocation(e *Event) {
	o.ID, o.Op = always(&e.ID), always(&e.Op)
	switch e.Op.Shape() {
	case Change:
		o.Obj, o.Seq, o.Sync = always(&e.Obj), always(&e.Seq), optional(&e.Sync)
		o.Version, o.Bitmap = optional(&e.Version), optional((*hexText)(&e.Bitmap))
	case Query:
		o.Obj = always(&e.Obj)
	case Settlement:
		o.Entries = always(list[Entry]{&e.Entries, bindEntry})
	case Barrier:
	}
	if opSpecs[e.Op].ranged {
		o.Offset = when(e.Offset != 0 || e.Length != 0 && e.Op != Put, &e.Offset)
		o.Length = when(e.Length != 0 || e.Op == Put, &e.Length)
	}
}

func bindEntry(e *Entry) object {
	return object{&struct {
		Obj     member `json:"obj"`
		Seq     member `json:"seq"`
		Version member `json:"version"`
	}{always(&e.Obj), always(&e.Seq), always(&e.Version)}}
}

func bindRun(r *Run) object {
	raw := len(r.Raw) > 0
	records := !raw && r.Seq != 0
	return object{&struct {
		Raw     member `json:"raw,omitzero"`
		Length  member `json:"length,omitzero"`
		Seq     member `json:"seq,omitzero"`
		Version member `json:"version,omitzero"`
		Obj     member `json:"obj,omitzero"`
		Offset  member `json:"offset,omitzero"`
	}{
		when(raw, (*hexBytes)(&r.Raw)), when(!raw, &r.Length),
		when(records, &r.Seq), when(records, &r.Version), when(records, &r.Obj), when(records, &r.Offset),
	}}
}

// deviceObject is a call or a loss.
type deviceObject struct {
	Kind   member `json:"kind,omitzero"`
	Number member `json:"number,omitzero"`
	Name   member `json:"name,omitzero"`
	To     member `json:"to,omitzero"`
	Offset member `json:"offset,omitzero"`
	Length member `json:"length,omitzero"`
	Kept   member `json:"kept,omitzero"`
	Call   member `json:"call,omitzero"`
}

func bindCall(c *Call) member {
	return when(*c != Call{}, object{&deviceObject{
		Kind: optional(&c.Kind), Number: optional(&c.Number),
		Name: optional((*anyBytes)(&c.Name)), To: optional((*anyBytes)(&c.To)), Offset: optional(&c.Offset), Length: optional(&c.Length),
	}})
}

func bindLoss(l *Loss) object {
	return object{&deviceObject{
		Kind: always(&l.Kind), Kept: when(l.Kept.torn(), &l.Kept), Call: bindCall(&l.Call),
		Name: optional((*anyBytes)(&l.Name)), To: optional((*anyBytes)(&l.To)), Offset: optional(&l.Offset), Length: optional(&l.Length),
	}}
}
