package disk

import "math/rand/v2"

// Copy returns a disk with this one's media and cache, and nothing in flight. It draws
// from rng, and has no OnFault or Trace. The two share their sectors, as in [Pending.Apply].
func (d *Disk) Copy(lying bool, rng *rand.Rand) *Disk {
	next := d.fork(rng)
	next.cfg.Lying = lying
	return next
}

// Compact lets go of the memory that a long line of copies has left behind: a sector that
// two disks have shared is never reused. It copies the content if at least three quarters
// of the memory are such waste, and the cache is empty.
func (d *Disk) Compact() {
	const leastSlabs = 64
	old := d.content
	if len(old.slabs) < leastSlabs || len(d.cache.writes) > 0 || !d.Idle() {
		return
	}
	var live []int64
	for i, page := range old.pages {
		for n := 0; page != nil && n < sectorsPerPage; n++ {
			if page[n].frame != 0 {
				live = append(live, int64(i*sectorsPerPage+n))
			}
		}
	}
	if 4*len(live) > len(old.slabs)*framesPerSlab {
		return
	}
	d.content = newContent(d.cfg.Size)
	d.cache.content = d.content
	for _, sector := range live {
		d.content.write(sector, old.bytes(old.slot(sector).frame))
	}
}
