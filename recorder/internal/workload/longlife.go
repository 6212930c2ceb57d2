package workload

// By its weights alone a workload ends a life within a few changes. A long life is
// the exception, and has two stages:
//
//  1. It grows: a drawn number of changes, and of pauses, pass with no outage or error.
//  2. It is watched: for as many changes again, only the store's background work can
//     end it. So a rotation that comes once in a thousand changes is still hit.
type longLife struct {
	grow, watch int // the changes that are left of each stage
	// pauses are left of the first stage, each of pauseMillis, one every pauseEvery changes.
	pauses, pauseEvery, pauseMillis int
}

func (l *longLife) growing() bool { return l.grow > 0 }
func (l *longLife) lasts() bool   { return l.grow+l.watch > 0 }

// beginLife draws whether the life that begins is a long one.
func (g *Generator) beginLife() {
	w := g.w
	if g.long = (longLife{}); w.LongLife == 0 || !chance(g.rng, w.LongLives) {
		return
	}
	changes := w.LongLife - g.rng.IntN(1+w.LongLife/2)
	g.long, g.aftershock = longLife{grow: changes, watch: changes}, 0
	if 2*g.paused < 3*w.LifeTime { // that is, in two lives
		pauses := min(changes, 1<<g.rng.IntN(4))
		g.long.pauses, g.long.pauseEvery, g.long.pauseMillis = pauses, max(1, changes/(pauses+1)), w.LifeTime/pauses
	}
}

// prolong returns the action that takes the place of a drawn one in a long life.
func (g *Generator) prolong(action Action) Action {
	l := &g.long
	switch {
	case g.left < min(g.w.Steps/4, fewestOutages*g.w.stepsPerOutage()): // what it has built must still meet some outages
		*l = longLife{}
	case action.IsOutage() || action == Fault:
		return Wait
	case action != Write && action != Delete:
	case !l.growing():
		l.watch--
	case l.pauses > 0 && l.grow <= l.pauses*l.pauseEvery:
		// What a store puts off until it is idle, or takes for done by then, is at risk now.
		if l.pauses--; l.pauses == 0 && g.weights[Crash] > 0 && chance(g.rng, 50) {
			l.grow, l.watch = 0, 0
			g.shakeSoon()
			g.aftershock++ // the pause itself is an action
		}
		return Pause
	default:
		if l.grow--; l.grow == 0 {
			g.beginWatch()
		}
	}
	return action
}

func (g *Generator) beginWatch() {
	if g.long.grow = 0; g.ambushes() {
		g.patience = 1 + g.rng.IntN(2<<g.rng.IntN(3))
	} else {
		g.long = longLife{}
	}
}

// Woken says that the store's own work, which is to say a timer, has ended a pause.
func (g *Generator) Woken() {
	if g.long.growing() && chance(g.rng, 50) {
		g.beginWatch()
	}
}
