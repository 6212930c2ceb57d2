package workload

import (
	"cmp"
	"math/bits"
	"math/rand/v2"
)

// Generator draws a run's steps.
type Generator struct {
	w       *Workload
	medium  Medium
	rng     *rand.Rand
	weights [Fault + 1]int
	total   int
	left    int // steps; each wait counts as one
	// aftershock counts down the actions to a power cut; it is 0 when none is due.
	aftershock int
	// patience counts down the events of background work to an ambush, likewise.
	patience int
	long     longLife
	paused   int // milliseconds, so far
	// baiting says that the next step is to be one more operation, and stalked that this
	// step is that one: a power cut follows its answer.
	baiting, stalked bool
}

// NewGenerator returns the generator of a valid workload.
func NewGenerator(w *Workload, m Medium, rng *rand.Rand) *Generator {
	return &Generator{w: w, medium: m, rng: rng, left: w.Steps, weights: w.Weights.byAction(), total: w.Weights.total()}
}

// Next draws the next step, or reports false at the end of the run.
//
// While the store is closing or opening, recovery is the most events that it has
// taken to do so, and the step may interrupt it. Otherwise recovery is 0.
func (g *Generator) Next(recovery int) (Step, bool) {
	if g.patience == 0 && g.ambushes() {
		g.patience = 1 + g.rng.IntN(2*g.w.Ambush)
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
	if g.baiting {
		g.bait(&s)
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

// Lurking reports whether the generator wants to hear of the store's background work.
func (g *Generator) Lurking() bool { return g.patience > 0 && !g.long.growing() }

// Background hears of an event of background work, after that many of a step's waits.
// It may end the waits there, and turn the step into an ambush. It reports whether it did.
func (g *Generator) Background(s *Step, waits int) bool {
	if g.patience--; g.patience > 0 {
		return false
	}
	last := Kill
	if g.w.LongLife > 0 {
		// What rare work leaves unsynced may show only once a promise rests on it.
		if g.long, last = (longLife{}), Fault; g.weights[Crash] > 0 && chance(g.rng, 60) {
			g.baiting, s.Waits = true, waits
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
	s.Action = action
	w, onDisk := g.w, g.medium == Disk
	switch {
	case action == Write && onDisk && chance(g.rng, w.FullWrite):
		s.Length = w.ObjectSize
	case action == Write && onDisk && w.Large > 0 && w.ObjectSize == maxObjectSize && chance(g.rng, 60):
		// Of so many granules, an even draw would hardly ever be one or two.
		s.Offset, s.Length = g.granules(min(cmp.Or(w.ValueSize, w.ObjectSize), Granule<<g.rng.IntN(2)))
	case action == Write && onDisk:
		s.Offset, s.Length = g.granules(w.ValueSize)
	case action == Write:
		s.Length, s.Sync = g.valueLength(), chance(g.rng, w.Synced)
	case action == Pause:
		g.pause(s)
	case action == Delete && !onDisk:
		s.Sync = chance(g.rng, w.Synced)
	case action == Read && onDisk && !chance(g.rng, w.FullRead):
		s.Offset, s.Length = g.granules(0)
	case action == Stabilize && chance(g.rng, 25), action == Rollback && chance(g.rng, w.PartialRollback):
		s.Lag = 1 + g.rng.IntN(2)
	case action == Crash:
		s.Cut = Cut{Survival: w.Survival, Scatter: chance(g.rng, w.Scatter)}
		if w.Survival == DrawnSurvival {
			s.Cut.Survival = []int{0, 50, 50, 90, 100, g.rng.IntN(101)}[g.rng.IntN(6)]
		}
	case action == Fault:
		kinds := w.Faults.on(g.medium)
		s.Fault = kinds[g.rng.IntN(len(kinds))]
	}
}

// granules draws a range of an object, of at most limit bytes unless that is 0.
func (g *Generator) granules(limit int) (offset, length int) {
	count := g.w.ObjectSize / Granule
	first := g.rng.IntN(count)
	room := count - first
	if limit > 0 {
		room = min(room, limit/Granule)
	}
	return first * Granule, (1 + g.rng.IntN(room)) * Granule
}

// valueLength draws the length of a value.
func (g *Generator) valueLength() int {
	w := g.w
	if w.EmptyValues && chance(g.rng, 3) {
		return 0
	}
	// Small values share a sector and large ones span several: both are common.
	units := max(1, w.ValueSize/w.ValueUnit>>(2*g.rng.IntN(4)))
	length := 1 + g.rng.IntN(units)
	if w.ValueUnit > 1 {
		return length * w.ValueUnit
	}
	// Where any length may occur, so must those at which encodings and buffers change.
	switch g.rng.IntN(16) {
	case 0:
		length = 1 + g.rng.IntN(2*recordSize)
	case 1, 2:
		length = 1<<g.rng.IntN(bits.Len(uint(w.ValueSize))) + g.rng.IntN(3) - 1
	}
	return max(1, min(length, w.ValueSize))
}
