package workload

import "math/rand/v2"

// Generator draws a run's steps.
type Generator struct {
	Traits
	w       *Workload
	rng     *rand.Rand
	weights [actions]int
	total   int
	left    int // steps; each wait counts as one
	// aftershock counts down the actions to a power cut; it is 0 when none is due.
	aftershock int
	// untilAmbush counts down the events of background work to an ambush, likewise.
	untilAmbush int
	long        longLife
	paused      int // milliseconds, so far
	// promiseNext says that the next step is one more operation before a power cut, and
	// cutNext that this step is that one.
	promiseNext, cutNext bool
}

// NewGenerator returns the generator of a valid workload.
func NewGenerator(w *Workload, t Traits, rng *rand.Rand) *Generator {
	g := &Generator{Traits: t, w: w, rng: rng, left: w.Steps, total: w.Weights.total()}
	for action := range g.weights {
		g.weights[action] = w.Weights.of(Action(action))
	}
	return g
}

// Next draws the next step, or reports false at the end of the run.
//
// While the store is closing or opening, recovery is the most events that it has
// taken to do so, and the step may interrupt it. Otherwise recovery is 0.
func (g *Generator) Next(recovery int) (Step, bool) {
	if g.untilAmbush == 0 && g.ambushes() {
		g.untilAmbush = 1 + g.rng.IntN(2*g.w.Ambush)
	}
	if g.left == 0 {
		return Step{}, false
	}
	s := Step{Dice: g.rng.Uint32()}
	if recovery > 0 && g.canInterrupt() && chance(g.rng, g.w.RecoveryCut) {
		g.left--
		// The draw leans to the beginning, so that a short recovery is hit too.
		s.Early, s.Waits = true, min(g.w.Steps, g.rng.IntN(1+recovery>>g.rng.IntN(3)))
		g.fill(&s, g.pick(Crash, Fault))
		return s, true
	}
	if recovery > 0 && g.weights[Crash] > 0 && chance(g.rng, g.w.Aftershock) {
		// What recovery left unsynced is at risk only until the store next syncs.
		g.aftershock = 1 + g.rng.IntN(2<<g.rng.IntN(4))
	}
	if recovery > 0 {
		g.beginLife()
	}
	if g.long.stallDue {
		s.Waits = min(g.w.Steps, g.rng.IntN(6))
		g.pause(&s)
		return s, true
	}
	if g.promiseNext {
		g.lastPromise(&s)
		return s, true
	}
	for g.left > 0 {
		g.left--
		action := g.pickAny()
		if g.long.lasts() {
			action = g.prolong(action)
		}
		if action != Wait {
			if g.aftershock == 1 {
				action = Crash
			}
			g.aftershock = max(0, g.aftershock-1)
			g.fill(&s, action)
			break
		}
		s.Waits++
	}
	return s, true
}

func (g *Generator) ambushes() bool { return g.w.Ambush > 0 && g.weights[Crash]+g.weights[Kill] > 0 }

// WatchesBackground reports whether the generator wants to hear of the store's background work.
func (g *Generator) WatchesBackground() bool { return g.untilAmbush > 0 && !g.long.growing() }

// Background hears of an event of background work, after that many of a step's waits.
// It may end the waits there, and turn the step into an ambush. It reports whether it did.
func (g *Generator) Background(s *Step, waits int) bool {
	if g.untilAmbush--; g.untilAmbush > 0 {
		return false
	}
	last := Kill
	if g.w.LongLife > 0 {
		// What rare work leaves unsynced may show only once a promise rests on it.
		if g.long, last = (longLife{}), Fault; g.weights[Crash] > 0 && chance(g.rng, 60) {
			g.promiseNext, s.Waits = true, waits
			return true
		}
	}
	*s = Step{Dice: s.Dice, Waits: waits}
	g.fill(s, g.pick(Crash, last))
	return true
}

func (g *Generator) canInterrupt() bool {
	return g.weights[Crash]+g.weights[Kill]+g.weights[Fault] > 0
}

func (g *Generator) pickAny() Action { return g.find(Wait, g.rng.IntN(g.total)) }

// pick draws by weight among the actions from first to last.
func (g *Generator) pick(first, last Action) Action {
	total := 0
	for _, weight := range g.weights[first : last+1] {
		total += weight
	}
	return g.find(first, g.rng.IntN(total))
}

func (g *Generator) find(action Action, draw int) Action {
	for draw >= g.weights[action] {
		draw -= g.weights[action]
		action++
	}
	return action
}

// fill gives a step its action, and draws the action's arguments.
func (g *Generator) fill(s *Step, action Action) {
	switch s.Action = action; action {
	case Write, Delete, Read, Sync, Stabilize, Rollback:
		g.Data.drawArguments(s, g.w, g.rng)
	case Pause:
		g.pause(s)
	case Crash:
		s.Cut = Cut{Survival: g.w.Survival, Scatter: chance(g.rng, g.w.Scatter)}
		if g.w.Survival == DrawnSurvival {
			s.Cut.Survival = []int{0, 50, 50, 90, 100, g.rng.IntN(101)}[g.rng.IntN(6)]
		}
	case Fault:
		kinds := g.w.Faults.among(g.Faults)
		s.Fault = kinds[g.rng.IntN(len(kinds))]
	case Wait, Await, Restart, Kill:
	}
}
