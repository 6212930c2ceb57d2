package core

// Sequence issues log sequence numbers and acknowledges them in order, so that
// Fsynced <= Completed <= Issued each stand for all the LSNs below them.
type Sequence struct {
	Issued, Completed, Fsynced uint64

	disk    *Disk
	pending []pendingLSN // those above Completed
}

type pendingLSN struct {
	landed bool
	done   func()
}

// Resume continues after lsn, up to which all is durable.
func (s *Sequence) Resume(lsn uint64) { s.Issued, s.Completed, s.Fsynced = lsn, lsn, lsn }

// Issue returns the next LSN, and a function to call when its writes have
// completed. done runs once all earlier LSNs have completed as well.
func (s *Sequence) Issue(done func()) (lsn uint64, landed func()) {
	s.Issued++
	s.pending = append(s.pending, pendingLSN{done: done})
	lsn = s.Issued
	return lsn, func() { s.land(lsn) }
}

func (s *Sequence) land(lsn uint64) {
	s.pending[lsn-s.Completed-1].landed = true
	for len(s.pending) > 0 && s.pending[0].landed {
		done := Shift(&s.pending).done
		s.Completed++
		if !s.disk.Volatile() {
			s.Fsynced = s.Completed
		}
		done()
	}
}

// Sync runs done once all that has completed by now is durable.
func (s *Sequence) Sync(done func()) {
	covered := s.Completed
	s.disk.Fsync(func() {
		s.Fsynced = max(s.Fsynced, covered)
		done()
	})
}
