package workload

import "fmt"

// Knob is a number in a [Workload] that a flag sets.
type Knob struct {
	Flag, Help string
	min, max   int
	unit       int  // the value is a multiple of it, where it is not 0
	only       Data // nil if it applies to every kind
	field      func(*Workload) *int
}

const (
	maxWeight     = 1_000_000
	maxSteps      = 1_000_000_000
	maxObjectSize = 512 << 10
	maxLogSize    = 1 << 30
	maxLifeTime   = 600_000 // milliseconds
)

// Knobs lists every such number, in the order of the help text.
var Knobs = []Knob{
	knob("steps", "steps a seed", 1, maxSteps, func(w *Workload) *int { return &w.Steps }),
	knob("max-inflight", "operations in flight", 1, 1024, func(w *Workload) *int { return &w.MaxInflight }),
	knob("per-object", "operations in flight on one object", 1, 64, func(w *Workload) *int { return &w.PerObject }),
	knob("objects", "objects, or the keys k0, k1 and so on", 1, 100_000, func(w *Workload) *int { return &w.Objects }),
	knob("object-size", "bytes an object", 4*Granule, maxObjectSize, func(w *Workload) *int { return &w.ObjectSize }).in(Granule).onlyFor(Blocks),
	knob("value-size", "bytes in the largest write or value; on a disk 0 is the object's size", 0, 1<<20, func(w *Workload) *int { return &w.ValueSize }),
	knob("value-unit", "bytes of which each value's length is a multiple", 1, 1<<20, func(w *Workload) *int { return &w.ValueUnit }).onlyFor(Keys),
	knob("log-size", "bytes of journal to ask for; 0 is the store's usual size", 0, maxLogSize, func(w *Workload) *int { return &w.LogSize }).in(Granule).onlyFor(Blocks),
	knob("spare-blocks", "data blocks to ask for beyond one an object; 0 is the store's usual room", 0, 1024, func(w *Workload) *int { return &w.SpareBlocks }).onlyFor(Blocks),
	knob("compact-after", "changes to ask the store to gather before background work; 0 is its usual number", 0, 1<<20, func(w *Workload) *int { return &w.CompactAfter }).onlyFor(Blocks),
	knob("max-entries", "objects in the longest stabilize or rollback", 1, 100_000, func(w *Workload) *int { return &w.MaxEntries }).onlyFor(Blocks),
	knob("version-bits", "version numbers begin just below 2 to this power; with 0 they begin at 1", 0, 48, func(w *Workload) *int { return &w.VersionBits }).onlyFor(Blocks),
	knob("long-life", "the most changes that a long life has before any outage; 0 for no long lives", 0, 100_000_000, func(w *Workload) *int { return &w.LongLife }),
	knob("life-time", "the most milliseconds for which a long life pauses; a run pauses for up to twice that", 0, maxLifeTime, func(w *Workload) *int { return &w.LifeTime }).onlyFor(Keys),

	weight("wait", "letting one event happen", func(w *Workload) *int { return &w.Weights.Wait }),
	weight("write", "a write or put", func(w *Workload) *int { return &w.Weights.Write }),
	weight("delete", "a delete", func(w *Workload) *int { return &w.Weights.Delete }),
	weight("read", "a read", func(w *Workload) *int { return &w.Weights.Read }),
	weight("sync", "a sync", func(w *Workload) *int { return &w.Weights.Sync }),
	weight("stabilize", "a stabilize", func(w *Workload) *int { return &w.Weights.Stabilize }).onlyFor(Blocks),
	weight("rollback", "a rollback", func(w *Workload) *int { return &w.Weights.Rollback }).onlyFor(Blocks),
	weight("restart", "a clean restart", func(w *Workload) *int { return &w.Weights.Restart }),
	weight("crash", "a power cut", func(w *Workload) *int { return &w.Weights.Crash }),
	weight("kill", "killing the process", func(w *Workload) *int { return &w.Weights.Kill }),
	weight("fault", "an injected error", func(w *Workload) *int { return &w.Weights.Fault }),

	percent("large", "seeds that draw larger sizes than these defaults", func(w *Workload) *int { return &w.Large }),
	percent("long-life", "lives that are long", func(w *Workload) *int { return &w.LongLives }),
	percent("full-read", "reads that take the whole object", func(w *Workload) *int { return &w.FullRead }).onlyFor(Blocks),
	percent("full-write", "writes that cover the whole object", func(w *Workload) *int { return &w.FullWrite }).onlyFor(Blocks),
	percent("partial-rollback", "rollbacks that keep some unstable versions", func(w *Workload) *int { return &w.PartialRollback }).onlyFor(Blocks),
	percent("synced", "puts and deletes that ask to be synced", func(w *Workload) *int { return &w.Synced }).onlyFor(Keys),
	percent("recovery-cut", "opens and clean closes that an outage or error interrupts", func(w *Workload) *int { return &w.RecoveryCut }),
	percent("aftershock", "opens that a power cut follows within a few actions", func(w *Workload) *int { return &w.Aftershock }),
	percent("scatter", "power cuts that tear at any sector", func(w *Workload) *int { return &w.Scatter }),
	knob("survival", "percent of unsynced writes that survive a power cut; with -1 each cut draws it", DrawnSurvival, 100, func(w *Workload) *int { return &w.Survival }),
	knob("ambush", "events of background work between the extra outages that land in it; 0 for none", 0, maxWeight, func(w *Workload) *int { return &w.Ambush }),
}

func knob(flag, help string, lo, hi int, field func(*Workload) *int) Knob {
	return Knob{Flag: flag, Help: help, min: lo, max: hi, field: field}
}

func weight(name, of string, field func(*Workload) *int) Knob {
	return knob("p-"+name, "weight of "+of, 0, maxWeight, field)
}

func percent(name, of string, field func(*Workload) *int) Knob {
	return knob("p-"+name, "percent of "+of, 0, 100, field)
}

func (k Knob) in(unit int) Knob {
	k.unit = unit
	return k
}

func (k Knob) onlyFor(data Data) Knob {
	k.only = data
	return k
}

func (k Knob) appliesTo(data Data) bool { return k.only == nil || k.only == data }

// Check says why a value is out of range.
func (k Knob) Check(value int) error {
	if value < k.min || value > k.max {
		return fmt.Errorf("must be from %d to %d", k.min, k.max)
	}
	if k.unit != 0 && value%k.unit != 0 {
		return fmt.Errorf("must be a multiple of %d", k.unit)
	}
	return nil
}

// Defaults describes the knob's default for each kind of data, for the help text.
func (k Knob) Defaults() string {
	forBlocks, forKeys := Blocks.defaults(), Keys.defaults()
	d, f := *k.field(&forBlocks), *k.field(&forKeys)
	switch {
	case k.only == Blocks:
		return fmt.Sprintf("block stores only, default %d", d)
	case k.only == Keys:
		return fmt.Sprintf("file stores only, default %d", f)
	case d == f:
		return fmt.Sprintf("default %d", d)
	}
	return fmt.Sprintf("default %d; file stores %d", d, f)
}
