package core

import "slices"

// Change stores a new version, a Big, Small or Delete, and runs done once it is
// in the chain. It returns false, having done nothing, if there is no room. An
// object has one Change or Settle in flight at a time.
func (s *State) Change(r *Record, data []byte, done func()) bool {
	if !s.reserve(r) {
		return false
	}
	publish := func() { s.publish(r, done) }
	switch r.Kind {
	case Big:
		s.writeBig(r, data, publish)
		return true
	case Small:
		s.sumWrite(r, data)
	case Intent:
		s.prepareIntent(r, data)
	}
	s.Engine.Append(r, data, publish)
	return true
}

func (s *State) reserve(r *Record) bool {
	if r.Kind == Big && s.blocks.Full() || !s.Engine.Reserve(r) {
		return false
	}
	if !r.Stable {
		s.Unstable++
	}
	return true
}

func (s *State) writeBig(r *Record, data []byte, done func()) {
	block, _ := s.blocks.Take(1) // reserve saw a free one
	r.Origin = s.Data.Start + block*int64(s.Granules)
	s.sumWrite(r, data)
	s.Disk.Write(r.Origin+int64(r.Mask.First()), data, func() {
		// Recovery does not verify a block: without this fsync the record could
		// survive and point at another object's old bytes.
		s.Disk.Fsync(func() { s.Engine.Append(r, nil, done) })
	})
}

// prepareIntent gives r the layer that the block under it will have.
func (s *State) prepareIntent(r *Record, data []byte) {
	o := s.objects[r.Object]
	o.frozen = true
	under := o.Chain.Top().Layer
	r.Probe, r.ProbeSum = r.Mask.First(), dataSum(data)
	r.Layer = s.resummed(under, under.Mask.Or(r.Mask), r.Mask, window{data, r.Probe})
	s.Stats.Intents++
}

func (s *State) publish(r *Record, done func()) {
	o := s.ensure(r.Object)
	o.Chain = o.Chain.Apply(r)
	if r.Stable {
		s.enqueue(o, 1)
	}
	o.thaw()
	done()
}

// Settle stores commits or rollbacks, and runs done once they are durable and
// in force. Each names at least one unstable version, whose reserved room it uses.
func (s *State) Settle(marks []*Record, done func()) {
	s.Engine.Mark(marks, func() {
		// Even with no mark to write, the versions that the caller named may not
		// be durable yet.
		s.LSN.Sync(func() {
			var applied Join
			for _, mark := range marks {
				s.applyMark(mark, applied.Add())
			}
			applied.Then(done)
		})
	})
}

func (s *State) applyMark(mark *Record, done func()) {
	o := s.objects[mark.Object]
	before, unstable := o.Chain, countUnstable(o.Chain)
	o.Chain = o.Chain.Apply(mark)
	dropped := slices.Clone(before[len(o.Chain):])
	settled := unstable - countUnstable(o.Chain)
	s.Unstable -= settled - len(dropped) // release counts the rest
	s.enqueue(o, settled)
	s.release(o, dropped, done)
}

func countUnstable(c Chain) (n int) {
	for _, r := range c {
		if !r.Stable {
			n++
		}
	}
	return n
}

// release frees the space of records that have durably left o's chain, once no
// read needs them.
func (s *State) release(o *Object, records []*Record, done func()) {
	if len(records) == 0 {
		done()
		return
	}
	o.afterReads(func() {
		for _, r := range records {
			r.Released = true
			if !r.Stable {
				s.Unstable--
			}
			if r.Kind.OwnsBlock() {
				s.blocks.Free(s.BlockOf(r), 1)
			} else if r.Kind == Small {
				s.Engine.Release(r)
			}
		}
		done()
	})
}
