package faultfs

import (
	"math/rand/v2"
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

// draw makes a random legal choice. Recorded histories replay only while it takes
// the same numbers from the PRNG, in the same order.
func (c *crash) draw(cfg CrashConfig, order pending.Order) pending.Choice {
	rng := rand.New(rand.NewPCG(cfg.Seed, 0x9e3779b97f4a7c15))
	lands := func() bool { return rng.IntN(100) < cfg.UnsyncedPercent }
	choice, spared := make(pending.Choice, c.items), map[int]bool{}
	for _, index := range cfg.Spare {
		spared[index] = true
	}
	prefix := drawPrefix(rng, cfg.UnsyncedPercent, len(c.changes))
	for i, d := range c.changes {
		drawn := i < prefix
		if c.fs.profile == Posix {
			drawn = lands()
		}
		choice[i] = drawn && !c.follows(d) || spared[i]
	}
	for _, file := range c.files {
		if lands() && file.length != none {
			choice[file.length] = true
		}
		loss, inLoss := 0, false // adjoining pieces that draw a loss are spared as one
		for i, p := range file.pieces {
			drawn := lands()
			if drawn || !inLoss || file.pieces[i-1].to != p.from {
				loss = file.first + i
			}
			choice[file.first+i], inLoss = drawn || spared[loss], !drawn
		}
	}
	order.Complete(choice)
	return choice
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
