package faultfs

import (
	"math/rand/v2"
	"slices"
	"syscall"

	"github.com/powercut/powercut/fakedev/pending"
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
	c := newCrash(f, cfg.Sectors)
	return c.land(c.draw(cfg, c.order()))
}

// Durable returns the bytes that name would have after [FS.Crash], and whether
// it would exist.
func (f *FS) Durable(name string) ([]byte, bool) {
	crashed := f.Crash()
	var e entry
	err := crashed.follow(&e, crashed.root, name)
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
	err := f.follow(&e, f.root, name)
	switch {
	case err != nil:
	case e.node.dir != nil:
		err = syscall.EISDIR
	case keep > 0:
		f.tear(e.node, int64(keep))
	}
	return pathError("tear", name, err)
}

// draw makes a random legal choice.
func (c *crash) draw(cfg CrashConfig, order pending.Order) pending.Choice {
	d := dice{rand.New(rand.NewPCG(cfg.Seed, 0x9e3779b97f4a7c15)), cfg.UnsyncedPercent}
	choice := make(pending.Choice, c.items)
	prefix := drawPrefix(d.Rand, cfg.UnsyncedPercent, len(c.changes))
	for i, change := range c.changes {
		drawn := i < prefix
		if c.fs.profile == Posix {
			drawn = d.lands()
		}
		choice[i] = drawn && !c.follows(change)
	}
	for i := range c.files {
		c.files[i].drawBytes(d, choice)
	}
	order.Complete(choice)
	for i := range c.files {
		c.files[i].drawLength(d, choice, c.fs.profile)
	}
	order.Complete(choice)
	if len(cfg.Spare) > 0 {
		c.spare(cfg.Spare, choice)
		order.Complete(choice)
	}
	return choice
}

type dice struct {
	*rand.Rand
	percent int
}

func (d dice) lands() bool { return d.IntN(100) < d.percent }

// sometimes is for the states between all and nothing, which 0 and 100 percent never give.
func (d dice) sometimes(outOf int) bool {
	return d.IntN(outOf) == 0 && d.percent > 0 && d.percent < 100
}

// drawBytes decides once for each unit, so that one which was written often is as likely to be lost.
func (file *dirtyFile) drawBytes(d dice, choice pending.Choice) {
	for i, p := range file.pieces {
		if p.superseded {
			continue
		}
		if !d.lands() {
			if p.previous == none || !d.sometimes(2) {
				continue
			}
			// One of the earlier versions, each as likely.
			for count, older := 1, p.previous; older != none; count, older = count+1, file.pieces[older].previous {
				if d.IntN(count) == 0 {
					i = older
				}
			}
		}
		choice[file.firstPiece+i] = true
	}
}

// drawLength mostly lands the length that the chosen bytes need, or a later one. It lands no
// truncation along with it, or bytes would seldom be seen without theirs.
func (file *dirtyFile) drawLength(d dice, choice pending.Choice, profile Profile) {
	count := slices.IndexFunc(file.lengths, func(l length) bool { return l.truncation != none && !choice[l.truncation] })
	if count < 0 || profile == Posix && d.sometimes(4) {
		count = len(file.lengths)
	}
	lagging := d.sometimes(4)
	for i, p := range file.pieces {
		if !lagging && choice[file.firstPiece+i] && p.length != none && p.length < count {
			choice[file.firstLength+p.length] = true
		}
	}
	// A journal is committed far more often than data is written back, so lengths lean to landing.
	switch ahead := d.lands() || d.sometimes(3); {
	case lagging:
		count = d.IntN(count + 1)
	case !ahead:
		count = 0
	case count > 0 && d.sometimes(2):
		count = 1 + d.IntN(count)
	}
	if count > 0 {
		choice[file.firstLength+count-1] = true
	}
}

// spare chooses all of each loss that begins at one of those items.
func (c *crash) spare(items []int, choice pending.Choice) {
	spared := map[int]bool{}
	for _, item := range items {
		if spared[item] = item >= 0; item >= 0 && item < len(c.changes) {
			choice[item] = true
		}
	}
	drawn := slices.Clone(choice)
	for _, file := range c.files {
		for i, p := range file.pieces { // a spared truncation must not hide the bytes that followed it
			if choice[file.firstPiece+i] && p.length != none && spared[file.lengths[p.length].truncation] {
				choice[file.firstLength+p.length] = true
			}
		}
		for first, end := range file.runs(func(i int, p *piece) bool {
			return !drawn[file.firstPiece+i] || p.length != none && !drawn[file.firstLength+p.length]
		}) {
			for i, on := first, false; i < end; i++ {
				if on = on || spared[file.firstPiece+i]; on {
					if choice[file.firstPiece+i] = true; file.pieces[i].length != none {
						choice[file.firstLength+file.pieces[i].length] = true
					}
				}
			}
		}
	}
}

// drawPrefix picks how many changes an ordered journal had committed. Every
// length can come up, and the mean is the configured share.
func drawPrefix(rng *rand.Rand, percent, changes int) int {
	lean := 2*min(max(percent, 0), 100) - 100
	roll, length := rng.IntN(100), rng.IntN(changes+1)
	switch {
	case roll < lean:
		return changes
	case roll < -lean:
		return 0
	}
	return length
}
