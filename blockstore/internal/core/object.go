package core

import "slices"

// Chain is an object's versions, oldest first. Each Small lies over an earlier
// record that owns a block, with no Delete in between.
type Chain []*Record

// Top returns the newest version, or nil.
func (c Chain) Top() *Record {
	if len(c) == 0 {
		return nil
	}
	return c[len(c)-1]
}

// after returns the index that follows the last record to match, or 0.
func (c Chain) after(match func(*Record) bool) int {
	i := len(c)
	for i > 0 && !match(c[i-1]) {
		i--
	}
	return i
}

// StableLen returns how many versions no rollback can drop. That includes
// unstable ones under a Delete.
func (c Chain) StableLen() int { return c.after(func(r *Record) bool { return r.Stable }) }

// Life returns the versions since the last Delete.
func (c Chain) Life() Chain { return c[c.after(func(r *Record) bool { return r.Kind == Delete }):] }

// bottom returns the index of the oldest record that the newest version needs.
func (c Chain) bottom() int {
	return max(c.after(func(r *Record) bool { return r.Kind != Small })-1, 0)
}

// Apply returns the chain after r. It serves running stores and recovery alike.
func (c Chain) Apply(r *Record) Chain {
	switch r.Kind {
	case Base:
		return Chain{r}
	case Intent:
		return append(c[:max(len(c)-1, 0)], r)
	case Commit:
		for _, v := range c {
			v.Stable = v.Stable || v.LSN <= r.Limit
		}
		return c
	case Rollback:
		return c[:c.after(func(v *Record) bool { return v.LSN < r.Limit })]
	}
	return append(c, r)
}

// Replay is Apply for recovery, which may meet records that a Base has replaced.
func (c Chain) Replay(r *Record) Chain {
	if len(c) > 0 && c[0].Kind == Base && r.LSN <= c[0].LSN {
		return c
	}
	return c.Apply(r)
}

// Object is a chain of acknowledged versions, and the work in flight on it.
type Object struct {
	ID    uint64
	Chain Chain

	backlog int  // changes since it joined the compaction queue; 0 outside it
	merging bool // it is in the round in flight

	frozen   bool     // an Intent is overwriting its block
	deferred []func() // the reads that wait for that

	tickets uint64    // reads ever started
	reading []uint64  // the tickets of those in flight, in order
	waiters []barrier // in order
}

// barrier waits for the reads with tickets below its own.
type barrier struct {
	ticket uint64
	done   func()
}

// Versions returns the chain. The object may be nil.
func (o *Object) Versions() Chain {
	if o == nil {
		return nil
	}
	return o.Chain
}

// Exists reports whether a read would find the object, which may be nil.
func (o *Object) Exists() bool {
	top := o.Versions().Top()
	return top != nil && top.Kind != Delete
}

// Quiet reports whether neither a read nor compaction is using the object's block.
func (o *Object) Quiet() bool { return len(o.reading) == 0 && !o.merging }

func (o *Object) startRead() (ticket uint64) {
	o.reading = append(o.reading, o.tickets)
	o.tickets++
	return o.tickets - 1
}

func (o *Object) endRead(ticket uint64) {
	i := slices.Index(o.reading, ticket)
	o.reading = slices.Delete(o.reading, i, i+1)
	o.wake()
}

// afterReads runs done once the reads now in flight have ended. Later reads do
// not hold it up: they see the chain as it is now.
func (o *Object) afterReads(done func()) {
	o.waiters = append(o.waiters, barrier{o.tickets, done})
	o.wake()
}

func (o *Object) wake() {
	for len(o.waiters) > 0 && (len(o.reading) == 0 || o.reading[0] >= o.waiters[0].ticket) {
		Shift(&o.waiters).done()
	}
}

// thaw lets the reads go that an Intent held back.
func (o *Object) thaw() {
	deferred := o.deferred
	o.frozen, o.deferred = false, nil
	for _, read := range deferred {
		read()
	}
}
