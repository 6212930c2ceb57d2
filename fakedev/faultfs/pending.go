package faultfs

import (
	"cmp"
	"slices"

	"github.com/powercut/powercut/fakedev/pending"
)

// Pending is what was unsynced at one moment: first name changes and truncations,
// oldest first, then bytes by file and offset, then lengths. It stays good whatever
// the filesystem does next, and is safe for concurrent use.
type Pending struct {
	pending.List[Item]
	snapshot *crash
}

// Pending lists what a power cut could take now. With sectors set, blocks can tear,
// as with [CrashConfig.Sectors].
func (f *FS) Pending(sectors bool) *Pending {
	c := newCrash(f, sectors)
	items := make([]Item, c.items)
	for i, d := range c.changes {
		items[i] = d.item()
	}
	for _, file := range c.files {
		for i := range file.pieces {
			items[file.first+i] = file.bytesItem(file.pieces[i : i+1])
		}
		if file.length != none {
			items[file.length] = file.lengthItem()
		}
	}
	return &Pending{pending.List[Item]{Items: items, Order: c.order()}, c}
}

// Draw returns the choice that [FS.CrashWith] makes. It ignores cfg.Sectors, which
// the list has settled.
func (p *Pending) Draw(cfg CrashConfig) pending.Choice { return p.snapshot.draw(cfg, p.Order) }

// Apply returns the filesystem after a power cut that landed the chosen items, and
// what it lost. It refuses an illegal choice. What [FS.Kill] says of copies holds.
func (p *Pending) Apply(choice pending.Choice) (*FS, []Loss, error) {
	if err := p.Check(choice); err != nil {
		return nil, nil, err
	}
	next, losses := newCrash(p.snapshot.fs, p.snapshot.sectors).land(choice)
	return next, losses, nil
}

// crash is a private copy of a filesystem, with its unsynced items numbered.
type crash struct {
	fs      *FS
	sectors bool
	changes []queuedChange // oldest first; these are the first items
	files   []dirtyFile
	items   int // how many there are
}

type queuedChange struct {
	*change
	owner *node
}

type dirtyFile struct {
	*node
	pieces []piece // in the order of their offsets
	first  int     // the item that is pieces[0]
	length int     // its Extended item, or none
}

const none = -1

// piece is the unsynced part of a block or sector.
type piece struct {
	from, to int64
	block    *span
}

func newCrash(f *FS, sectors bool) *crash {
	c := &crash{fs: f.Kill(), sectors: sectors}
	for _, n := range c.fs.queued.nodes {
		for i := range n.pending {
			c.changes = append(c.changes, queuedChange{&n.pending[i], n})
		}
	}
	slices.SortFunc(c.changes, func(a, b queuedChange) int {
		return cmp.Or(cmp.Compare(a.seq, b.seq), cmp.Compare(a.kind, b.kind))
	})
	c.items = len(c.changes)
	for _, n := range c.fs.dirty.nodes {
		c.files = append(c.files, dirtyFile{node: n, pieces: c.split(n), length: none})
	}
	slices.SortFunc(c.files, func(a, b dirtyFile) int { return cmp.Compare(a.number, b.number) })
	for i := range c.files {
		c.files[i].first = c.items
		c.items += len(c.files[i].pieces)
	}
	for i, file := range c.files {
		// Without ordering, the new length may land ahead of the last bytes.
		if c.fs.profile == Posix && len(file.pieces)+len(file.pending) > 0 {
			c.files[i].length = c.items
			c.items++
		}
	}
	return c
}

// split cuts a file's unsynced bytes into the pieces that land as one.
func (c *crash) split(n *node) []piece {
	pieces := make([]piece, 0, len(n.spans))
	for i := range n.spans {
		s, unit := &n.spans[i], int64(BlockSize)
		if c.sectors && c.canTear(n, s) {
			unit = sectorSize
		}
		for from := s.from; from < s.to; {
			to := min(s.to, (from/unit+1)*unit)
			pieces = append(pieces, piece{from, to, s})
			from = to
		}
	}
	slices.SortFunc(pieces, func(a, b piece) int { return cmp.Compare(a.from, b.from) })
	return pieces
}

// canTear is false where ext4 would write to a new place on the disk, which
// becomes part of the file only once all of it is written.
func (c *crash) canTear(n *node, s *span) bool {
	if c.fs.profile == Posix {
		return true
	}
	cut := slices.ContainsFunc(n.pending, func(r change) bool { return r.low <= s.index()*BlockSize })
	return !cut && n.synced != nil && n.synced.dataOf(s.index()) != nil
}
