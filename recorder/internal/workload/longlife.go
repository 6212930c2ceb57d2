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
	// stalls says that the pauses are many and short, and each comes in the middle of a
	// change, so that a timer finds the store busy. Otherwise it finds it idle.
	stalls, stallDue bool
	wakes            bool // the first timer that is seen to fire ends the first stage
}

// stallMillis is no more than a real disk takes now and then, so no store should mind.
const stallMillis = 100

func (l *longLife) growing() bool { return l.grow > 0 }
func (l *longLife) lasts() bool   { return l.grow+l.watch > 0 }

// beginLife draws whether the life that begins is a long one.
func (g *Generator) beginLife() {
	w, l := g.w, &g.long
	if *l = (longLife{}); w.LongLife == 0 || !chance(g.rng, w.LongLives) {
		return
	}
	changes := w.LongLife - g.rng.IntN(1+w.LongLife/2)
	*l, g.aftershock = longLife{grow: changes, watch: changes}, 0
	// Timers have all sorts of periods, and several short lives cost as much as a long one.
	millis := w.LifeTime >> g.rng.IntN(5)
	if millis == 0 || g.paused+millis > 2*w.LifeTime {
		return
	}
	l.stalls, l.wakes, l.pauses = chance(g.rng, 33), chance(g.rng, 60), 1+millis/stallMillis
	if !l.stalls {
		l.pauses = max(1, min(l.pauses/2, 1<<g.rng.IntN(4)))
	}
	l.grow = max(l.grow, l.pauses+1)
	l.pauseEvery, l.pauseMillis = l.grow/(l.pauses+1), millis/l.pauses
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
		if l.pauses--; !l.stalls {
			return Pause
		}
		l.stallDue = true
	default:
		if l.grow--; l.grow == 0 {
			g.beginWatch()
		}
	}
	return action
}

// pause makes a step the life's next pause.
func (g *Generator) pause(s *Step) {
	l := &g.long
	s.Action, s.Millis, s.Stall, s.Wake = Pause, l.pauseMillis, l.stalls, l.wakes
	l.stallDue, g.paused = false, g.paused+s.Millis
	// What a store puts off until it is idle, or takes for done by then, is at risk now.
	g.promiseNext = !l.stalls && l.pauses == 0 && g.weights[Crash] > 0 && chance(g.rng, 70)
}

// lastPromise draws the one operation between a rare moment and a power cut. Each kind is worth
// trying there, however rare it is otherwise, and most of all a sync.
func (g *Generator) lastPromise(s *Step) {
	g.promiseNext = false
	if action := []Action{Write, Write, Delete, Read, Sync, Sync, Sync, Sync}[g.rng.IntN(8)]; g.weights[action] > 0 {
		g.fill(s, action)
	}
	g.cutNext = true
}

func (g *Generator) beginWatch() {
	if g.long.grow = 0; g.ambushes() {
		g.untilAmbush = 1 + g.rng.IntN(2<<g.rng.IntN(3))
	} else {
		g.long = longLife{}
	}
}

// WaitsForRoom reports whether the step is to wait for room, where it would otherwise be dropped.
func (g *Generator) WaitsForRoom() bool { return g.long.growing() || g.cutNext }

// Woken says that the store's own work, which is to say a timer, has ended a pause. The
// outage then comes in that work, or soon after it.
func (g *Generator) Woken() {
	if g.promiseNext = false; chance(g.rng, 25) {
		g.beginWatch()
	} else if g.long = (longLife{}); g.weights[Crash] > 0 {
		g.aftershock = 2 + g.rng.IntN(24)
	}
}

// CutsAtAnswer draws whether a power cut is to follow the very answer to the step that has just
// run. It may where that is a rare one: a last promise, or one with a long list.
func (g *Generator) CutsAtAnswer(s *Step) bool {
	const longList = 32
	percent := 10
	if s.Action == Rollback { // a long one needs several long stabilizes before it
		percent = 50
	}
	due := g.cutNext
	g.cutNext = false
	return due || len(s.Objs) > longList && g.weights[Crash] > 0 && chance(g.rng, percent)
}

// AwaitThenCut makes a step wait for that answer or, once it has come, cut the power.
func (g *Generator) AwaitThenCut(s *Step, answered bool) {
	if *s = (Step{Dice: s.Dice, Action: Await}); answered {
		g.fill(s, Crash)
	}
}
