package core

// Recover reads the superblock and has the engine rebuild the store. A failure
// stops the disk.
func (s *State) Recover(done func()) {
	buf := s.Disk.Borrow(1)
	// After a kill, reads see writes that a power cut could still take. Without
	// this fsync the store would build on them.
	s.Disk.Fsync(func() {
		s.Disk.Load(s.Meta.Start, buf.Bytes, func() {
			blank := Blank(buf.Bytes)
			super, err := s.decodeSuperblock(buf.Bytes)
			buf.Free()
			switch {
			case blank:
				s.format(done)
			case err != nil:
				s.Disk.Stop(err)
			default:
				s.Engine.Recover(super, done)
			}
		})
	})
}

// format opens a disk without a superblock, unless it has merely lost that.
func (s *State) format(done func()) {
	var checked Join
	for _, sector := range [...]int64{s.Meta.Start + 1, s.Log.Start} {
		buf, blank := make([]byte, Sector), checked.Add()
		s.Disk.Load(sector, buf, func() {
			if !Blank(buf) {
				s.Disk.Stop(Damagedf("the superblock is blank, but sector %d is not", sector))
				return
			}
			blank()
		})
	}
	checked.Then(func() { s.Engine.Recover(Superblock{}, done) })
}

// Landed reports whether the data of a Small or an Intent reached the disk.
// Other records have no data that could be missing.
func (s *State) Landed(r *Record, done func(bool)) {
	m := r.Mask
	if r.Kind == Intent {
		m = Range(r.Probe, r.Probe+1)
	} else if r.Kind != Small {
		done(true)
		return
	}
	buf := s.Disk.Borrow(m.Count())
	s.Disk.Load(r.Origin+int64(m.First()), buf.Bytes, func() {
		var ok bool
		if r.Kind == Intent {
			ok = dataSum(buf.Bytes) == r.ProbeSum
		} else {
			ok = s.matches(r.Layer, m, window{buf.Bytes, m.First()})
		}
		buf.Free()
		done(ok)
	})
}

// Restore takes in a replayed chain, claims its blocks, and returns the part
// that it kept. Records under a stable block or Delete are dead: their space may
// be somebody else's by now. backlog is how much compaction has to do.
func (s *State) Restore(id uint64, c Chain, backlog int) (Chain, error) {
	c = c[c[:c.StableLen()].bottom():]
	for i, r := range c {
		switch {
		case r.Kind == Small && (i == 0 || c[i-1].Kind == Delete):
			return nil, Damagedf("record %d of object %d lies over nothing", r.LSN, id)
		case r.Kind.OwnsBlock() && !s.blocks.Claim(s.BlockOf(r), 1):
			return nil, Damagedf("record %d of object %d claims block %d, which is taken", r.LSN, id, s.BlockOf(r))
		case r.Kind == Base:
			s.compacted = max(s.compacted, r.LSN)
		}
	}
	s.Unstable += countUnstable(c)
	if len(c) > 0 || backlog > 0 {
		o := s.ensure(id)
		o.Chain = c
		if backlog > 0 {
			s.enqueue(o, backlog)
		}
	}
	return c, nil
}
