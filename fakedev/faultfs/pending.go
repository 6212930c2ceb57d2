package faultfs

import (
	"cmp"
	"slices"

	"github.com/powercut/powercut/fakedev/pending"
)

// Pending is what was unsynced at one moment: first the changes of names, attributes and
// sizes, oldest first; then file by file its writes, oldest first, and the lengths that
// they gave it. It stays good whatever the filesystem does next, and is safe for concurrent use.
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
			items[file.firstPiece+i] = file.bytesItem(file.pieces[i : i+1])
		}
		for i, l := range file.lengths {
			items[file.firstLength+i] = Item{Kind: Extended, Name: file.path(), Length: l.size, Call: l.by.call().cleaned()}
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
	// Under Posix only; see visits.go.
	arrival      int  // the change that began the visit which this one ends, or none
	shortcut     bool // this stands for the removal of a visitor that a rename has replaced
	displacement bool // this stands for the removal of the file that the arrival replaced
}

type dirtyFile struct {
	*node
	pieces  []piece // oldest first
	lengths []length
	// The items that are pieces[0] and lengths[0].
	firstPiece, firstLength int
}

const none = -1

// piece is a version of one unit that lands whole: a block, or a sector of it.
type piece struct {
	*version
	from, to int64 // what the version changed of the unit
	unit     int64 // its size
	shownBy  int64 // the length that the file needs for all of that to show
	// These are indexes within the file, or none.
	length     int // the one that is shownBy, if the file was shorter
	previous   int // the piece that this one replaces
	superseded bool
}

func newCrash(f *FS, sectors bool) *crash {
	c := &crash{fs: f.Kill(), sectors: sectors}
	for _, n := range c.fs.queued.nodes {
		for i := range n.pending {
			c.changes = append(c.changes, queuedChange{change: &n.pending[i], owner: n, arrival: none})
		}
	}
	slices.SortFunc(c.changes, func(a, b queuedChange) int { return cmp.Compare(2*a.seq+a.half, 2*b.seq+b.half) })
	if c.fs.profile == Posix {
		c.changes = findVisits(c.changes)
	}
	c.items = len(c.changes)
	truncations := map[*node][]int{}
	for i, d := range c.changes {
		if d.kind == Resized {
			truncations[d.owner] = append(truncations[d.owner], i)
		}
	}
	for _, n := range c.fs.dirty.nodes {
		c.files = append(c.files, dirtyFile{node: n, pieces: c.split(n)})
	}
	slices.SortFunc(c.files, func(a, b dirtyFile) int { return cmp.Compare(a.number, b.number) })
	for i := range c.files {
		file := &c.files[i]
		c.listLengths(file, truncations[file.node])
		file.firstPiece, file.firstLength = c.items, c.items+len(file.pieces)
		c.items += len(file.pieces) + len(file.lengths)
	}
	return c
}

// split cuts a file's versions into pieces.
func (c *crash) split(n *node) []piece {
	const sectorsPerBlock = BlockSize / sectorSize
	pieces := make([]piece, 0, len(n.versions))
	latest := map[int64]*[sectorsPerBlock]int{} // by block and sector: 1 + the index of its last piece
	for i := range n.versions {
		v, unit := &n.versions[i], int64(BlockSize)
		// Ext4 writes a new block to a new place, which joins the file only once all of it is there.
		if c.sectors && (c.fs.profile == Posix || !v.fresh) {
			unit = sectorSize
		}
		last := latest[v.index()]
		if last == nil || v.fresh {
			last = new([sectorsPerBlock]int)
			if v.data != nil { // or else no later version follows
				latest[v.index()] = last
			}
		}
		for from := v.from; from < v.to; {
			to, sector := min(v.to, (from/unit+1)*unit), from%BlockSize/unit*unit/sectorSize
			p := piece{version: v, from: from, to: to, unit: unit, shownBy: min(to, v.reach), length: none, previous: last[sector] - 1}
			if c.fs.profile == Ext4 || to == v.to {
				p.shownBy = v.reach // lengths are written back with whole blocks
			}
			if p.previous != none {
				pieces[p.previous].superseded = true
			}
			pieces, from = append(pieces, p), to
			for s := range unit / sectorSize {
				last[sector+s] = len(pieces)
			}
		}
	}
	return pieces
}
