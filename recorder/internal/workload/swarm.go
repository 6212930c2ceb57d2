package workload

import "math/rand/v2"

// drawSwarm replaces a default workload with one drawn from the seed. A bug
// that the full mix hides often shows when some actions are missing and others
// are frequent, so each run has its own mix, and most are cramped for space.
func drawSwarm(w *Workload, m Medium, rng *rand.Rand) {
	pick := newPicker(rng)
	// scale multiplies a weight by 1/4 to 4, and now and then switches it off.
	scale := func(weight, offPercent int) int {
		if chance(rng, offPercent) {
			return 0
		}
		return max(1, weight*pick(1, 2, 4, 4, 8, 16)/4)
	}
	p := &w.Weights
	p.Wait = pick(100, 250, 500, 500, 1000)
	p.Write = scale(p.Write, 0)
	p.Delete = scale(2*p.Delete, 20)
	p.Read = scale(p.Read, 10)
	p.Sync = scale(p.Sync, 8)
	p.Restart = scale(p.Restart, 30)
	p.Crash = scale(4, 0)
	p.Kill = scale(3, 35)
	p.Fault = scale(1, 70)
	w.Faults = Faults(rng.IntN(int(failAny) + 1))

	w.MaxInflight = pick(1, 2, 4, 8, 8, 16, 32)
	w.PerObject = pick(1, 1, 2, 3, 4, 6)
	w.Objects = pick(1, 2, 3, 4, 4, 8, 16)
	w.RecoveryCut = pick(0, 20, 40, 60)
	w.Aftershock = pick(0, 10, 25, 50)
	w.Ambush = pick(0, 10, 30, 100)
	w.Survival = pick(DrawnSurvival, DrawnSurvival, DrawnSurvival, 50, 50, rng.IntN(101))
	w.Scatter = pick(0, 50, 100)

	if m == Filesystem {
		w.ValueSize = pick(64, 1<<10, 4<<10, 12<<10, 64<<10)
		w.Synced = pick(0, 10, 30, 100)
		w.Faults |= DiskFull * Faults(rng.IntN(2))
		return
	}
	p.Stabilize = scale(p.Stabilize, 5)
	p.Rollback = scale(2*p.Rollback, 20)
	w.ObjectSize = pick(16<<10, 32<<10, 64<<10, 128<<10, 128<<10, 256<<10)
	w.ValueSize = pick(0, 0, Granule, 2*Granule, 4*Granule)
	w.FullRead = pick(0, 25, 100)
	w.FullWrite = pick(0, 5, 20, 50)
	w.LogSize = w.ObjectSize * pick(0, 2, 2, 4, 8)
	w.SpareBlocks = pick(0, 1, 2, 2, 4)
	w.CompactAfter = pick(1, 1, 2, 4, 8, 32)
	w.PartialRollback = pick(0, 30, 60)
	if chance(rng, 16) {
		// The opposite of cramped: long stretches of small writes in which nothing
		// makes the store fsync. An object's unsynced metadata then spreads over
		// several sectors, which a power cut can part.
		w.LogSize, w.SpareBlocks, w.CompactAfter, w.Ambush = 0, 0, pick(64, 128, 256), 0
		w.FullWrite, w.ValueSize, w.Survival = 0, pick(1, 2, 4)*Granule, 50
		p.Write, p.Sync, p.Stabilize, p.Delete, p.Restart = 240, pick(1, 2, 4), pick(2, 4, 8), min(p.Delete, 2), min(p.Restart, 1)
	}
	w.VersionBits, w.Large = pick(0, 0, 0, 8, 16, 31, 32), 40
}
