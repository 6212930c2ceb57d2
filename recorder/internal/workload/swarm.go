package workload

import "math/rand/v2"

// drawSwarm replaces a default workload with one drawn from the seed. A bug
// that the full mix hides often shows when some actions are missing and others
// are frequent, so each run has its own mix, and most are cramped for space.
func drawSwarm(w *Workload, t Traits, rng *rand.Rand) {
	pick := newPicker(rng)
	p := &w.Weights
	p.Wait = pick(100, 250, 500, 500, 1000)
	p.Write = scale(rng, p.Write, 0)
	p.Delete = scale(rng, 2*p.Delete, 20)
	p.Read = scale(rng, p.Read, 10)
	p.Sync = scale(rng, p.Sync, 8)
	p.Restart = scale(rng, p.Restart, 30)
	p.Crash = scale(rng, 4, 0)
	p.Kill = scale(rng, 3, 35)
	p.Fault = scale(rng, 1, 70)
	w.Faults = Faults(rng.IntN(int(FailAny) + 1))

	w.MaxInflight = pick(1, 2, 4, 8, 8, 16, 32)
	w.PerObject = pick(1, 1, 2, 3, 4, 6)
	w.Objects = pick(1, 2, 3, 4, 4, 8, 16)
	w.RecoveryCut = pick(0, 20, 40, 60)
	w.Aftershock = pick(0, 10, 25, 50)
	w.Ambush = pick(0, 10, 30, 100)
	w.Survival = pick(DrawnSurvival, DrawnSurvival, DrawnSurvival, 50, 50, rng.IntN(101))
	w.Scatter = pick(0, 50, 100)

	t.Data.drawSwarm(w, rng)
	if t.Faults&DiskFull != 0 {
		w.Faults |= DiskFull * Faults(rng.IntN(2))
	}
}

// scale multiplies a weight by 1/4 to 4, and now and then switches it off.
func scale(rng *rand.Rand, weight, offPercent int) int {
	if chance(rng, offPercent) {
		return 0
	}
	return max(1, weight*newPicker(rng)(1, 2, 4, 4, 8, 16)/4)
}
