package core

import "slices"

// maxBatch bounds the objects in one round, and so the memory that it takes.
const maxBatch = 16

// Merge folds one object's stable versions into a single block.
type Merge struct {
	Object *Object
	// Base is the record that owns that block, or nil if no stable version exists.
	Base *Record
	// Dead are the other stable records, which leave the chain.
	Dead []*Record

	stable  Chain
	changed Mask // the granules that Smalls supply
	buf     *Buffer
	data    window // those, and the granules that share a checksum with them
}

// enqueue notes that o has n more changes for compaction to deal with.
func (s *State) enqueue(o *Object, n int) {
	if o.backlog == 0 {
		s.queue = append(s.queue, o)
	}
	o.backlog += n
	s.backlog += n
}

// Compacting reports whether a round is in flight.
func (s *State) Compacting() bool { return s.compacting }

// Due reports whether enough changes have gathered for a round.
func (s *State) Due() bool { return s.backlog >= s.CompactAfter }

// CanReclaim reports whether a round might make room.
func (s *State) CanReclaim() bool { return len(s.queue) > 0 || s.Engine.CanTidy() }

// round is one pass of compaction. Its stages follow in the order in which they
// reach the disk; an outage between any two loses nothing.
type round struct {
	*State
	batch []*Merge
	done  func()
}

// Compact runs a round over the head of the queue. Only one runs at a time.
func (s *State) Compact(done func()) {
	s.compacting = true
	r := &round{State: s, done: done}
	for len(s.queue) > 0 && len(r.batch) < maxBatch {
		o := Shift(&s.queue)
		s.backlog -= o.backlog
		o.backlog = 0
		if !o.frozen { // if it is, its Intent will queue it again
			r.batch = append(r.batch, plan(o))
		}
	}
	// A block may be overwritten only with versions that recovery would replay
	// over it, so they must be durable first.
	s.LSN.Sync(r.gatherData)
}

func plan(o *Object) *Merge {
	o.merging = true
	m := &Merge{Object: o, stable: slices.Clone(o.Chain[:o.Chain.StableLen()])}
	bottom := m.stable.bottom()
	for i, r := range m.stable {
		if i == bottom && r.Kind != Delete {
			m.Base = r
			continue
		}
		m.Dead = append(m.Dead, r)
		if i > bottom {
			m.changed = m.changed.Or(r.Mask)
		}
	}
	return m
}

// gatherData reads what is to be copied, and what the new checksums cover.
func (r *round) gatherData() {
	var read Join
	for _, m := range r.batch {
		if m.changed.Empty() {
			continue
		}
		want := r.widen(m.changed).And(m.changed.Or(m.Base.Mask))
		m.buf = r.Disk.Borrow(want.End() - want.First())
		m.data = window{m.buf.Bytes, want.First()}
		r.gather(m.stable, want, m.data, r.Disk.OrStop(read.Add()))
	}
	read.Then(r.punchHoles)
}

// punchHoles deals with checksum blocks that the copy overwrites in part. It
// turns the changing granules into holes, which the log still fills, so that the
// checksum of their neighbours holds however much of the copy lands.
func (r *round) punchHoles() {
	var punched []*Record
	for _, m := range r.batch {
		if m.Base == nil {
			continue
		}
		kept := m.Base.Mask.Without(m.changed)
		holes := r.widen(kept).And(m.Base.Mask).And(m.changed)
		if holes.Empty() {
			continue
		}
		m.Base.Kind = Base
		m.Base.Layer = r.resummed(m.Base.Layer, m.Base.Mask.Without(holes), holes, m.data)
		punched = append(punched, m.Base)
	}
	if len(punched) == 0 {
		r.copyData()
		return
	}
	// Without this fsync the old checksum could outlive the bytes under it.
	r.Engine.WriteBases(punched, func() { r.Disk.Fsync(r.copyData) })
}

// copyData overwrites the blocks, once the reads have ended that began before
// the log hid those granules.
func (r *round) copyData() {
	var copied Join
	for _, m := range r.batch {
		if m.changed.Empty() {
			continue
		}
		started := copied.Add()
		m.Object.afterReads(func() {
			for first, end := range m.changed.Runs() {
				r.Disk.Write(m.Base.Origin+int64(first), m.data.slice(first, end), copied.Add())
			}
			started()
		})
	}
	// Without this fsync the new Base could survive without its data.
	copied.Then(func() { r.Disk.Fsync(r.writeOutcome) })
}

// writeOutcome puts one Base, or nothing, in the place of the stable versions.
func (r *round) writeOutcome() {
	for _, m := range r.batch {
		if len(m.stable) > 0 {
			r.install(m)
		}
	}
	// Without this fsync the old records could come back after their space is reused.
	r.Engine.WriteMerges(r.batch, func() { r.Disk.Fsync(r.freeSpace) })
}

func (r *round) install(m *Merge) {
	o, newest := m.Object, m.stable.Top()
	r.compacted = max(r.compacted, newest.LSN)
	if m.Base == nil {
		o.Chain = slices.Delete(o.Chain, 0, len(m.stable))
		return
	}
	m.Base.Kind, m.Base.LSN = Base, newest.LSN
	m.Base.Version, m.Base.Bitmap = newest.Version, newest.Bitmap
	if m.buf != nil {
		m.Base.Layer = r.resummed(m.Base.Layer, m.Base.Mask.Or(m.changed), m.changed, m.data)
		m.buf.Free()
	}
	o.Chain = slices.Replace(o.Chain, 0, len(m.stable), m.Base)
}

func (r *round) freeSpace() {
	var freed Join
	for _, m := range r.batch {
		r.release(m.Object, m.Dead, freed.Add())
	}
	freed.Then(func() { r.Engine.Tidy(r.finish) })
}

func (r *round) finish() {
	for _, m := range r.batch {
		o := m.Object
		o.merging = false
		if len(o.Chain) == 0 && o.backlog == 0 {
			delete(r.objects, o.ID)
		}
	}
	r.compacting = false
	r.Stats.Compactions++
	r.done()
}
