package faultfs

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
)

// CrashConfig says how much of what was not synced had reached the disk anyway.
// The zero value keeps none of it.
type CrashConfig struct {
	// UnsyncedPercent is the chance that each unsynced block, name change and
	// truncation landed. Below 0 counts as 0, and above 100 as 100.
	UnsyncedPercent int
	// Seed decides the draws: one state and one seed give one result.
	Seed uint64
	// Sectors draws for each 512-byte sector, so that blocks tear.
	Sectors bool
	// Spare lists the Index of each [Loss] that is to land after all, along
	// with whatever cannot land later than it. The other draws stay as they were.
	Spare []int
}

// Loss is something unsynced that a crash took.
type Loss struct {
	// Index identifies the loss among crashes of one state with one
	// configuration, whatever they spare.
	Index int
	what  string
}

// String says what was lost, such as "log: bytes 4096-8191".
func (l Loss) String() string { return l.what }

// Crash returns the filesystem after a power cut that took everything unsynced.
// What [FS.Kill] says of copies holds for it too.
func (f *FS) Crash() *FS { return f.CrashWith(CrashConfig{}) }

// CrashWith returns the filesystem after a power cut that spared a random share
// of what was unsynced. A block can land while the one before it does not,
// which leaves zeros in the gap, and a name can land without its bytes.
func (f *FS) CrashWith(cfg CrashConfig) *FS {
	next, _ := f.CrashReport(cfg)
	return next
}

// CrashReport is [FS.CrashWith], and also lists what was lost.
func (f *FS) CrashReport(cfg CrashConfig) (*FS, []Loss) {
	c := &crash{
		fs:     f.Kill(),
		cfg:    cfg,
		rng:    rand.New(rand.NewPCG(cfg.Seed, 0x9e3779b97f4a7c15)),
		spared: map[int]bool{},
	}
	for _, index := range cfg.Spare {
		c.spared[index] = true
	}
	c.drawChanges()
	c.drawBytes()
	c.keepPrerequisites()
	c.landChanges()
	c.landBytes()
	c.dropUnnamed()
	next := boot(c.fs.settings, c.fs.counters, c.fs.disk)
	next.mount()
	return next, c.losses
}

// Durable returns the bytes that name would have after [FS.Crash], and whether
// it would exist.
func (f *FS) Durable(name string) ([]byte, bool) {
	crashed := f.Crash()
	var e entry
	err := crashed.find(&e, crashed.root, name)
	if err != nil {
		return nil, false
	}
	return e.node.readAll(), true
}

// Tear makes durable the first keep bytes that a file has past its durable
// length, as when the power fails in the middle of an append. A keep beyond
// that tail takes all of it, and 0 or less none. Pending truncations of the file
// land first. Under [Posix] the name is left as durable as it was.
func (f *FS) Tear(name string, keep int) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	var e entry
	err := f.find(&e, f.root, name)
	switch {
	case err != nil:
	case e.node.dir != nil:
		err = syscall.EISDIR
	case keep > 0:
		f.tear(e.node, int64(keep))
	}
	return pathError("tear", name, err)
}

// crash works on a private copy of the filesystem. It lands what the draws keep,
// and the copy's disk is then the result.
type crash struct {
	fs     *FS
	cfg    CrashConfig
	rng    *rand.Rand
	spared map[int]bool

	changes []drawnChange // oldest first; the position is the loss index
	files   []drawnFile
	losses  []Loss
}

type drawnChange struct {
	*change
	owner *node
	keep  bool
}

type drawnFile struct {
	*node
	pieces     []piece // in the order of their offsets
	keepLength bool
}

// piece is the unsynced part of a block or sector.
type piece struct {
	span
	loss int // shared by neighbours that drew a loss together
	keep bool
}

func (c *crash) draw() bool { return c.rng.IntN(100) < c.cfg.UnsyncedPercent }

func (c *crash) drawChanges() {
	for _, n := range c.fs.queued.nodes {
		for i := range n.pending {
			c.changes = append(c.changes, drawnChange{change: &n.pending[i], owner: n})
		}
	}
	slices.SortFunc(c.changes, func(a, b drawnChange) int {
		return cmp.Or(cmp.Compare(a.seq, b.seq), cmp.Compare(a.kind, b.kind))
	})
	prefix := c.drawPrefix()
	for i := range c.changes {
		d := &c.changes[i]
		drawn := i < prefix
		if c.fs.profile == Posix {
			drawn = c.draw()
		}
		d.keep = drawn && !c.follows(d) || c.spared[i]
	}
}

// drawPrefix picks how many changes an ordered journal had committed. Every
// length can come up, and the mean is the configured share.
func (c *crash) drawPrefix() int {
	lean := 2*min(max(c.cfg.UnsyncedPercent, 0), 100) - 100
	roll, length := c.rng.IntN(100), c.rng.IntN(len(c.changes)+1)
	switch {
	case roll < lean:
		return len(c.changes)
	case roll < -lean:
		return 0
	}
	return length
}

// follows reports the second half of a rename that lands whole.
func (c *crash) follows(d *drawnChange) bool {
	return d.kind == movedOut && (d.barrier() || c.fs.profile == Ext4)
}

func (c *crash) drawBytes() {
	nodes := slices.Clone(c.fs.dirty.nodes)
	slices.SortFunc(nodes, func(a, b *node) int { return cmp.Compare(a.number, b.number) })
	index := len(c.changes)
	for _, n := range nodes {
		// Without ordering, the new length may land ahead of the last bytes.
		file := drawnFile{node: n, pieces: c.split(n), keepLength: c.draw() && c.fs.profile == Posix}
		inLoss := false
		for i := range file.pieces {
			p := &file.pieces[i]
			p.loss = index
			index++
			drawn := c.draw()
			if !drawn && inLoss && file.pieces[i-1].to == p.from {
				p.loss = file.pieces[i-1].loss
			}
			p.keep, inLoss = drawn || c.spared[p.loss], !drawn
		}
		c.files = append(c.files, file)
	}
}

// split cuts a file's unsynced bytes into the pieces that land as one.
func (c *crash) split(n *node) []piece {
	slices.SortFunc(n.spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	pieces := make([]piece, 0, len(n.spans))
	for _, s := range n.spans {
		unit := int64(BlockSize)
		if c.cfg.Sectors && c.canTear(n, s) {
			unit = sectorSize
		}
		for from := s.from; from < s.to; {
			to := min(s.to, (from/unit+1)*unit)
			pieces = append(pieces, piece{span: span{from, to, s.after}})
			from = to
		}
	}
	return pieces
}

// canTear is false where ext4 would write to a new place on the disk, which
// becomes part of the file only once all of it is written.
func (c *crash) canTear(n *node, s span) bool {
	if c.fs.profile == Posix {
		return true
	}
	cut := slices.ContainsFunc(n.pending, func(r change) bool { return r.low <= s.index()*BlockSize })
	return !cut && n.synced != nil && n.synced.dataOf(s.index()) != nil
}

func (c *crash) landChanges() {
	for i := range c.changes {
		if d := &c.changes[i]; d.keep {
			c.fs.land(d.owner, d.change)
		} else if !c.follows(d) {
			c.losses = append(c.losses, Loss{i, c.describe(d)})
		}
	}
}

func (c *crash) describe(d *drawnChange) string {
	dir := d.owner
	switch d.kind {
	case created:
		if d.node.dir != nil {
			return "mkdir " + dir.join(d.added)
		}
		return "create " + dir.join(d.added)
	case linked:
		return "link " + dir.join(d.added)
	case removed:
		return "remove " + dir.join(d.dropped)
	case renamed:
		return "rename " + dir.join(d.dropped) + " -> " + dir.join(d.added)
	case movedIn:
		return "rename " + d.move.from + " -> " + d.move.to
	case movedOut:
		return "remove " + d.move.from + ", renamed to " + d.move.to
	default:
		return fmt.Sprintf("%s: length set to %d", d.owner.path(), d.size)
	}
}

func (c *crash) landBytes() {
	for _, file := range c.files {
		if file.links == 0 && (file.synced == nil || file.synced.links == 0) {
			continue // deleted, and it stays so
		}
		if file.keepLength {
			c.fs.landLength(file.node, file.size)
		}
		for rest := file.pieces; len(rest) > 0; {
			first, count := rest[0], 1
			for count < len(rest) && first.joins(rest[count-1], rest[count]) {
				count++
			}
			c.landRun(file.node, first, rest[count-1].to)
			rest = rest[count:]
		}
	}
}

// joins reports whether next belongs to the run from p to last: one loss, or
// bytes of one block that all land.
func (p piece) joins(last, next piece) bool {
	if p.keep {
		return next.keep && next.from == last.to && next.index() == p.index()
	}
	return next.loss == p.loss
}

func (c *crash) landRun(n *node, first piece, to int64) {
	if !first.keep {
		c.losses = append(c.losses, Loss{first.loss, fmt.Sprintf("%s: bytes %d-%d", n.path(), first.from, to-1)})
		return
	}
	c.fs.landBytes(n, first.from, to)
	// Lengths are written back with whole blocks, not with sectors.
	if c.fs.profile == Ext4 || !c.cfg.Sectors {
		c.fs.landLength(n, min(n.size, (first.index()+1)*BlockSize))
	}
}

// dropUnnamed frees what was durable only inside directories whose own names
// were lost.
func (c *crash) dropUnnamed() {
	var lost []*node
	for _, n := range c.fs.loaded {
		if n.dir != nil && n.synced != nil && n.synced.links == 0 {
			lost = append(lost, n)
		}
	}
	for i := 0; i < len(lost); i++ {
		for name, number := range lost[i].synced.names {
			n := c.fs.load(number, lost[i], name)
			if c.fs.disk.unlink(n); n.dir != nil {
				lost = append(lost, n)
			}
		}
	}
}
