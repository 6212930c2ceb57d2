package disk

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/powercut/powercut/fakedev/pending"
)

// Item is one sector of a write that is not durable yet.
type Item struct {
	Request
	Cached bool  // the write had completed; otherwise it was in flight
	Sector int64 // counted from the start of the disk
}

func (it Item) String() string { return fmt.Sprintf("sector %d of the %v", it.Sector, it.Request) }

// Pending is what was not durable at one moment: the cached writes in order of
// completion, then those in flight in order of submission. It stays good whatever
// the disk does next. Like a disk, it is not safe for concurrent use.
type Pending struct {
	pending.List[Item]
	snapshot *Disk
	writes   []write
	scatter  bool
}

// Pending lists what a power cut could take now. A cached write lands whole and
// one in flight as a prefix, or with scatter either as any subset of its sectors.
func (d *Disk) Pending(scatter bool) *Pending {
	p := &Pending{snapshot: d.fork(nil), writes: d.atRisk(), scatter: scatter}
	for i, w := range p.writes {
		p.writes[i].data = slices.Clone(w.data) // the store will reuse its buffer
		first := len(p.Items)
		for n := range w.count {
			p.Items = append(p.Items, Item{w.Request, w.cached(), w.first + int64(n)})
			if n > 0 && !scatter {
				p.Add(first+n, first+n-1)
			}
		}
		if w.cached() && w.count > 1 && !scatter {
			p.Add(first, first+w.count-1)
		}
	}
	return p
}

// Draw returns the choice that [Disk.PowerLoss] makes with that PRNG. It ignores
// cut.Scatter, which the list has settled.
func (p *Pending) Draw(cut Cut, rng *rand.Rand) pending.Choice {
	cut.Scatter = p.scatter
	return cut.draw(rng, p.writes)
}

// Apply returns a disk after a power cut that landed the chosen items, and what it
// lost. It refuses an illegal choice. The new disk draws from rng, and has no
// OnFault, Trace or errors to deliver. It shares the original's sectors, and copies
// only their table: 8 bytes for each.
func (p *Pending) Apply(choice pending.Choice, rng *rand.Rand) (*Disk, []Loss, error) {
	if err := p.Check(choice); err != nil {
		return nil, nil, err
	}
	next := p.snapshot.fork(rng)
	return next, next.cutPower(p.writes, slices.Clone(choice)), nil
}

// atRisk returns the writes that are not durable, in the order of [Pending].
func (d *Disk) atRisk() []write {
	writes := slices.Clone(d.cache.writes)
	for _, req := range d.inFlight.writes() {
		writes = append(writes, write{Request: req.identity(), span: sectorsOf(req.Request), data: req.Buf})
	}
	return writes
}

// fork copies the media and the cache, for a power cut to work on.
func (d *Disk) fork(rng *rand.Rand) *Disk {
	next := &Disk{cfg: d.cfg, rng: rng, now: d.now, requests: d.requests, misuse: d.misuse, content: d.content.fork()}
	next.cfg.OnFault, next.cfg.Trace = nil, nil
	next.cache = cache{next.content, slices.Clone(d.cache.writes), slices.Clone(d.cache.replaced), d.cache.completed}
	return next
}
