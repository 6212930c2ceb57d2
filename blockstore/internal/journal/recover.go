package journal

import "github.com/powercut/powercut/blockstore/internal/core"

// recovery is one opening. Its stages follow in order.
type recovery struct {
	*Engine
	super   core.Superblock
	trusted uint64 // the entries up to this LSN are known to have their data
	buf     *core.Buffer
	done    func()
}

// Recover implements [core.Engine].
func (e *Engine) Recover(super core.Superblock, done func()) {
	e.start = cursor{int64(super.StartSector), super.StartLSN, uint32(super.StartCRC)}
	e.head = e.start
	e.slots.grow(int64(super.Extent))
	r := &recovery{Engine: e, super: super, trusted: super.Fsynced, buf: e.Disk.Borrow(1), done: done}
	r.scan()
}

// scan follows the chain of entries until it breaks.
func (r *recovery) scan() {
	r.Disk.Load(r.sector(r.head.position), r.buf.Bytes, func() {
		h, body, ok := decodeHeader(r.buf.Bytes)
		if !ok || !r.follows(h) {
			r.buf.Free()
			r.verify(0)
			return
		}
		r.trusted = max(r.trusted, h.fsynced)
		r.Disk.OrStop(r.scan)(r.accept(body, le.Uint32(r.buf.Bytes)))
	})
}

// follows reports whether the entry continues the chain. Past the LSN at which
// the last recovery stopped, only that opening's entries do: an older one is
// part of a tail that was dropped, and must stay dropped.
func (r *recovery) follows(h header) bool {
	return h.lsn == r.head.lsn+1 && h.previous == r.head.crc &&
		(h.lsn <= r.super.Fsynced || h.epoch == r.super.Epoch)
}

func (r *recovery) accept(body []byte, crc uint32) error {
	lsn := r.head.lsn + 1
	var records []*core.Record
	for len(body) > 0 {
		record, rest, err := r.Decode(body)
		if err != nil {
			return err
		}
		isMark := record.Kind == core.Commit || record.Kind == core.Rollback
		if record.LSN != lsn || record.Kind == core.Base || record.Kind == core.Intent || !isMark && len(records)+len(rest) > 0 {
			return core.Damagedf("journal entry %d holds a stray record", lsn)
		}
		if record.Kind == core.Big {
			r.slots.cover(record)
		}
		records, body = append(records, record), rest
	}
	_, end := r.layOut(r.head.position, records[0])
	if end-r.start.position > r.Log.Len {
		return core.Damagedf("journal entry %d overruns the start of the ring", lsn)
	}
	r.entries = append(r.entries, entry{r.head, records})
	r.head = cursor{end, lsn, crc}
	return nil
}

// verify cuts the ring at the first entry, from the i-th on, whose data is missing.
func (r *recovery) verify(i int) {
	for ; i < len(r.entries); i++ {
		record := r.entries[i].records[0]
		if record.LSN <= r.trusted || record.Kind != core.Small {
			continue
		}
		r.Landed(record, func(ok bool) {
			if !ok {
				r.head, r.entries = r.entries[i].at, r.entries[:i]
			}
			r.verify(i + 1)
		})
		return
	}
	if r.head.lsn < r.trusted {
		r.Disk.Stop(core.Damagedf("the journal ends at entry %d, but was durable up to %d", r.head.lsn, r.trusted))
		return
	}
	r.slots.load(func() { r.Disk.OrStop(r.seal)(r.replay()) })
}

// replay applies the entries to the slots, and clears the slots that they or a
// newer slot have replaced.
func (r *recovery) replay() error {
	bases, err := r.slots.bases()
	if err != nil {
		return err
	}
	chains := make(map[uint64]core.Chain, len(bases))
	var order []uint64
	apply := func(record *core.Record) {
		chain, seen := chains[record.Object]
		if !seen {
			order = append(order, record.Object)
		}
		chains[record.Object] = chain.Replay(record)
		record.Released = true // until it turns out to be in a chain
	}
	for _, base := range bases {
		apply(base)
	}
	for _, n := range r.entries {
		for _, record := range n.records {
			apply(record)
		}
	}
	for _, id := range order {
		if err := r.restore(id, chains[id]); err != nil {
			return err
		}
	}
	for _, base := range bases {
		if base.Released {
			r.slots.unset(base)
		}
	}
	return nil
}

func (r *recovery) restore(id uint64, chain core.Chain) error {
	backlog := chain.StableLen()
	if backlog > 0 && chain[0].Kind == core.Base {
		backlog--
	}
	kept, err := r.Restore(id, chain, backlog)
	for _, record := range kept {
		record.Released = false
	}
	return err
}

// seal starts a new epoch. Without its fsync, a cleared slot could come back to
// claim a reused block, and new entries would be taken for a dropped tail.
func (r *recovery) seal() {
	r.LSN.Resume(r.head.lsn)
	r.epoch = r.super.Epoch + 1
	r.slots.write(func() { r.saveStart(r.start, r.done) })
}
