package oracle

import (
	"io"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/powercut/powercut/histories"
)

// Workload says what kind of history a [Store] makes.
type Workload struct {
	Promise histories.Header
	Granule uint64 // ranges and lengths are multiples of it
	Ops     int
	Objects int
	// InFlight is the most operations in flight, and PerObject the most on one object.
	InFlight, PerObject int
	// LoneRollbacks keeps other operations off an object while a rollback is in flight.
	LoneRollbacks bool
	// Weights is the relative frequency of each operation.
	Weights [histories.Rollback + 1]int

	// OddLengths are of values that are empty or end inside a record.
	OddLengths []uint64

	// The rest are probabilities.
	Versioned, SyncFlag, PartialRead float64 // for each operation that can be so
	// OddLength is that of a put having one of OddLengths. With it, seqs
	// grow in steps that make the shortest values alike.
	OddLength     float64
	Outage, Fault float64 // before each invocation
	FailedSync    float64 // that a fault is a sync's
	Refusal       float64 // of a change, and the failure of a sync
	Failure       float64 // of any operation between a fault and an outage
	// Lie is the chance that the store breaks a rule where it could. What comes of
	// that is often legal all the same.
	Lie float64
}

// Store is a [histories.Source] that makes its history up as it goes. It uses all
// the freedom that the model leaves, and breaks no rule unless the workload lies.
type Store struct {
	Workload
	rules
	random  *rand.Rand
	objects []storeObject
	open    []*storeCall
	failed  []*storeCall // those that may take effect yet
	acked   []*storeCall // the changes since the last outage, from the first that no sync has covered
	covered int          // how many came before those
	out     []histories.Event
	doubts  doubts

	invoked            uint64
	faulted, recovered bool
	ended              bool
}

type storeObject struct {
	object
	lastSeq     uint64
	busy        int
	rollingBack bool      // the last operation that was invoked is a rollback
	past        []version // every version that there ever was, if the store lies
}

type storeCall struct {
	histories.Event
	answer  histories.Event
	applied bool
	limit   uint64
	covers  int // of a sync: how many changes had been acknowledged
}

// NewStore returns the store that a seed makes of a workload.
func NewStore(seed uint64, w Workload) *Store {
	s := &Store{Workload: w, rules: rules{w.Promise, w.Granule}, doubts: newDoubts(), random: rand.New(rand.NewPCG(seed, 1))}
	for range w.Objects {
		s.objects = append(s.objects, storeObject{object: newObject()})
	}
	return s
}

// Header implements [histories.Source].
func (s *Store) Header() histories.Header { return s.rules.Header }

// Next implements [histories.Source].
func (s *Store) Next(e *histories.Event) error {
	for len(s.out) == 0 {
		if s.ended {
			return io.EOF
		}
		s.step()
	}
	*e, s.out = s.out[0], s.out[1:]
	return nil
}

func (s *Store) emit(e histories.Event) {
	if s.FailedSync > 0 {
		s.doubts.observe(s.Commit, &e)
	}
	s.out = append(s.out, e)
}

func (s *Store) chance(p float64) bool { return p > 0 && s.random.Float64() < p }

func (s *Store) step() {
	more := s.invoked < uint64(s.Ops)
	switch {
	case len(s.failed) > 0 && s.chance(0.1):
		s.landFailed(s.random.IntN(len(s.failed)))
	case more && len(s.open) < s.InFlight && (len(s.open) == 0 || s.chance(0.6)):
		for s.chance(s.Outage) {
			s.outage()
		}
		if s.chance(s.Fault) {
			s.fault()
		}
		s.invoke()
	case len(s.open) > 0:
		s.progress(s.random.IntN(len(s.open)))
	default:
		s.ended = true
		s.emit(histories.Event{Type: histories.End})
	}
}

func (s *Store) fault() {
	e := histories.Event{Type: histories.Fault, Detail: "injected"}
	if s.chance(s.FailedSync) {
		e.Failed = &histories.FailedCall{Call: histories.Call{Kind: dataSyncs[s.random.IntN(len(dataSyncs))]}, Error: "EIO"}
	}
	s.faulted = true
	s.emit(e)
}

func (s *Store) drawOp() histories.Op {
	total := 0
	for _, weight := range s.Weights {
		total += weight
	}
	op, draw := histories.Op(0), s.random.IntN(total)
	for ; draw >= s.Weights[op]; op++ {
		draw -= s.Weights[op]
	}
	return op
}

func (s *Store) drawRange() (offset, length uint64) {
	granules := s.ObjectSize / s.granule
	first := s.random.Uint64N(granules)
	return first * s.granule, (1 + s.random.Uint64N(granules-first)) * s.granule
}

func (s *Store) invoke() {
	obj := s.random.IntN(len(s.objects))
	o := &s.objects[obj]
	c := &storeCall{Event: histories.Event{Type: histories.Invoke, ID: s.invoked + 1, Op: s.drawOp()}, limit: math.MaxUint64}
	switch {
	case c.Op == histories.Sync:
		c.covers = s.covered + len(s.acked)
	case o.busy >= s.PerObject, s.LoneRollbacks && o.busy > 0 && (o.rollingBack || c.Op == histories.Rollback):
		return
	case c.Op == histories.Read:
		if c.Obj = uint64(obj); s.chance(s.PartialRead) {
			c.Offset, c.Length = s.drawRange()
		}
	case c.Op.IsChange():
		s.describeChange(c, obj)
	default:
		seq := o.chain[o.durable+s.random.IntN(len(o.chain)-o.durable)].seq
		if s.chance(s.Lie) {
			seq = s.random.Uint64N(o.lastSeq + 2)
		}
		c.Entries = []histories.Entry{{Obj: uint64(obj), Seq: seq}}
	}
	if c.Op != histories.Sync {
		o.busy++
		o.rollingBack = c.Op == histories.Rollback
	}
	s.invoked++
	s.open = append(s.open, c)
	s.emit(c.Event)
	// Nothing could be answered to a rollback whose version went while it waited.
	if c.Op == histories.Rollback && !s.chance(s.Lie) {
		s.apply(c)
	}
}

func (s *Store) describeChange(c *storeCall, obj int) {
	o := &s.objects[obj]
	if o.lastSeq++; s.OddLength > 0 {
		o.lastSeq += 127
	}
	c.Obj, c.Seq, c.Sync = uint64(obj), o.lastSeq, s.chance(s.SyncFlag)
	if c.Op != histories.Delete {
		c.Offset, c.Length = s.drawRange()
	}
	if c.Op == histories.Put {
		if c.Offset = 0; s.chance(s.OddLength) {
			c.Length = s.OddLengths[s.random.IntN(len(s.OddLengths))]
		}
	}
	if s.chance(s.Versioned) {
		c.Version, c.limit = o.current().number+1+uint64(o.busy), c.Seq
		if c.Op != histories.Delete {
			c.Bitmap = histories.Bitmap([]byte{byte(c.Seq)})
		}
	}
}

func (s *Store) objectOf(c *storeCall) *storeObject {
	if len(c.Entries) > 0 {
		return &s.objects[c.Entries[0].Obj]
	}
	return &s.objects[c.Obj]
}

// progress makes an open call take effect, or complete.
func (s *Store) progress(i int) {
	c := s.open[i]
	status := histories.OK
	switch {
	case s.faulted && s.chance(s.Failure), c.Op == histories.Sync && s.chance(s.Refusal):
		status = "EIO"
		if !c.applied && (c.Op.IsChange() || c.Op == histories.Rollback) {
			c.limit, s.failed = min(c.limit, s.objectOf(c).lastSeq), append(s.failed, c)
		}
	case c.Op.IsChange() && (!c.applied && s.chance(s.Refusal) || s.chance(s.Lie/4)):
		status = histories.Refused
	case !c.applied:
		if s.mustWait(c) || s.apply(c) {
			return
		}
		status = histories.Refused
	}
	s.open = slices.Delete(s.open, i, i+1)
	if c.Op != histories.Sync {
		s.objectOf(c).busy--
	}
	if status != histories.OK || c.Op != histories.Read {
		c.answer = histories.Event{Type: histories.Complete, ID: c.ID, Status: status}
	}
	s.emit(c.answer)
	if status == histories.OK {
		s.moveMarks(c)
	}
}

// mustWait reports whether a change would overtake one that has a version number.
func (s *Store) mustWait(c *storeCall) bool {
	return c.Op.IsChange() && !s.chance(s.Lie) && slices.ContainsFunc(s.open, func(other *storeCall) bool {
		return !other.applied && other.Obj == c.Obj && other.limit < c.Seq
	})
}

// apply makes a call take effect, unless it is a change that has come too late.
func (s *Store) apply(c *storeCall) bool {
	switch o := s.objectOf(c); {
	case c.Op == histories.Read:
		v := o.current()
		if s.chance(s.Lie) && len(o.past) > 0 {
			v = o.past[s.random.IntN(len(o.past))]
		}
		c.answer = s.answer(v, &c.Event)
	case c.Op == histories.Rollback:
		if i := o.find(c.Entries[0].Seq); i >= 0 {
			o.cutAfter(i)
		}
	case c.Op.IsChange():
		// Only the newest versions can have a seq above the limit.
		recent := object{chain: o.chain[max(len(o.chain)-4*s.InFlight, 0):]}
		if c.limit != math.MaxUint64 && recent.holdsAbove(c.limit) && !s.chance(s.Lie) {
			return false
		}
		o.chain = append(o.chain, s.next(o.current(), &c.Event))
		if s.Lie > 0 {
			o.past = append(o.past, o.current())
		}
	}
	c.applied = true
	return true
}

func (s *Store) landFailed(i int) {
	if c := s.failed[i]; !s.mustWait(c) {
		s.apply(c)
		s.failed = slices.Delete(s.failed, i, i+1)
	}
}

func (s *Store) moveMarks(c *storeCall) {
	switch o := s.objectOf(c); {
	case c.Op.IsChange():
		s.acknowledge(&o.object, &c.Event)
		if s.Weights[histories.Sync] > 0 {
			s.acked = append(s.acked, c)
		}
		s.forget(o)
	case c.Op == histories.Stabilize:
		o.raiseDurable(o.mover(c.Entries[0].Seq))
	case c.Op == histories.Sync:
		for ; s.covered < c.covers; s.covered++ {
			o := &s.objects[s.acked[0].Obj].object
			s.raiseSynced(o, o.mover(s.acked[0].Seq))
			s.acked = s.acked[1:]
		}
		for i := 0; s.recovered && i < len(s.objects); i++ {
			s.syncRecovered(&s.objects[i].object)
		}
		s.recovered = false
	}
}

// forget drops most of the forgotten versions, which lets a history be long.
func (s *Store) forget(o *storeObject) {
	if n := o.durable - 4*s.InFlight; n > 0 {
		o.chain = o.chain[n:]
		o.durable, o.synced, o.acked, o.recovered = o.durable-n, o.synced-n, o.acked-n, o.recovered-n
	}
}

func (s *Store) outage() {
	for len(s.failed) > 0 && s.chance(0.7) {
		s.landFailed(0)
	}
	kind := histories.Power + histories.OutageKind(s.random.IntN(3))
	for i := range s.objects {
		o := &s.objects[i]
		o.busy = 0
		if o.durable == len(o.chain)-1 {
			continue
		}
		floor := s.floor(&o.object, kind, s.doubts.doubt)
		if s.chance(4 * s.Lie) {
			floor = 0
		}
		o.survive(floor + s.random.IntN(len(o.chain)-floor))
	}
	s.open, s.failed, s.acked, s.covered, s.faulted, s.recovered = nil, nil, nil, 0, false, true
	s.emit(histories.Event{Type: histories.Outage, Kind: kind})
}
