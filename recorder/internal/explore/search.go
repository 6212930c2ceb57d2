package explore

import (
	"cmp"
	"context"
	"slices"
)

// A search goes over a run's points several times. Each pass takes the variations that are
// unlike all those tried so far, by a finer measure than the pass before. So the first
// call from a new place comes before the hundredth round of a loop.
type pass uint8

const (
	// Equal states are tried once, and the simplest account of one is a kill. So those come first.
	eachKill      pass = iota // after each kind of call
	eachChange                // each kind of change: as soon as it is made, and at the end
	eachMilestone             // and at each kind of milestone
	eachPlace                 // and after each kind of call
	everyKill
	everyPoint // all the rest but for subsets
	subsets
)

// The bounds of an exploration, besides its states.
const (
	// maxWork counts the items and names that are gone through, each a fraction of a microsecond.
	maxWork  = 60_000_000
	callWork = 100
	// maxHangs is after how many time-outs it stops.
	maxHangs = 2
	// Once something has failed, it goes on only while new kinds of failure turn up: each
	// within this share of the budget, or this many states.
	quietShare, fewestQuiet = 16, 64
	// fruitlessWork is how much may go on subsets that give no new state.
	fruitlessWork = 2_000_000
	// mostAlike is how many culprits of one kind it looks into.
	mostAlike = 6
	// keptItems is up to how many items a point keeps its list of what is unsynced.
	keptItems = 64
)

// search is the exploration of one run.
type search struct {
	*Explorer
	trace  *Trace
	budget int // the count of states at which it stops
	batch  []trial
	listed []variation // of the point that is being visited
	// made has the state that each choice has given, so that no choice is landed twice.
	made map[stateKey]stateKey
	// fruitful is the work that had been done when a new state was last found.
	fruitful int
	// culprits are the changes whose loss fails, in the order in which that was found.
	culprits []*culprit
	byChange map[changeID]*culprit
	// These count, for each kind of variation, the culprits and the trials of their like.
	blamed, siblings map[signature]int
}

type changeID struct {
	call uint64
	half int
}

// culprit is a change whose loss fails at the point bad, and not at good or before.
type culprit struct {
	changeID
	variation variation
	good, bad int // indexes of points
}

func (x *Explorer) exhausted() bool {
	if x.hangs >= maxHangs || len(x.failures) > 0 && x.quiet > max(x.States/quietShare, fewestQuiet) {
		x.leftOut.AfterFailure = true
	}
	return x.err != nil || x.work > maxWork || x.leftOut.AfterFailure
}

func (s *search) over() bool { return s.states >= s.budget || s.exhausted() }

func (x *Explorer) search(ctx context.Context, t *Trace, budget int) {
	s := &search{Explorer: x, trace: t, budget: budget, made: map[stateKey]stateKey{}, byChange: map[changeID]*culprit{}, blamed: map[signature]int{}, siblings: map[signature]int{}}
	var order []int
	for i := range t.points {
		// Every part has the end, so that none is without states. The parts divide the runs with faults.
		if i%x.Parts == x.Part || i == len(t.points)-1 || t.fail != nil {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(t.points[a].rank, t.points[b].rank) })
	for p := eachKill; p <= subsets; p++ {
		s.fruitful = s.work
		for _, i := range order {
			if p == subsets && s.work-s.fruitful > fruitlessWork {
				break
			}
			if !s.over() || p == eachKill && i == order[0] {
				s.visit(ctx, p, i)
			}
		}
		s.flush(ctx)
		s.narrow(ctx)
	}
	x.leftOut.Points += t.skipped
	for _, i := range order {
		s.countLeftOut(t.points[i])
	}
	// Stopping after a failure is for this run alone: another's fault may show more.
	if x.hangs < maxHangs && x.Faults != 0 {
		x.stoppedEarly, x.leftOut.AfterFailure, x.quiet = x.stoppedEarly || x.leftOut.AfterFailure, false, 0
	}
}

// unsynced returns what is unsynced at a point.
func (s *search) unsynced(p *point) *Unsynced {
	u := p.unsynced
	if u == nil {
		if u = p.moment.Unsynced(); len(u.IDs) <= keptItems {
			p.unsynced = u
		}
		s.work += 4 * len(u.IDs)
	}
	return u
}

// visit tries the variations of a point that belong to a pass.
func (s *search) visit(ctx context.Context, p pass, index int) {
	point := s.trace.points[index]
	// Loops have many points, but a budget for unlike ones is not to go on them.
	kills := p == eachKill || p == everyKill
	if point.done != nil && (!slices.Contains(point.done, false) || kills && point.done[0]) ||
		p == eachMilestone && point.milestone == 0 || p == eachKill && (point.rank > 0 || s.states > s.budget/4 && point.rank > -2) {
		return
	}
	u := s.unsynced(point)
	s.listed = variations(s.listed[:0], u, s.Seed<<32+point.calls)
	all := s.listed
	if s.work += len(all); point.done == nil {
		point.done, point.kinds = make([]bool, len(all)), make([]variationKind, len(all))
		for i, v := range all {
			point.kinds[i] = v.kind
		}
	}
	for i, v := range all {
		if point.done[i] || v.kind >= subset != (p == subsets) || kills && v.kind != killed {
			continue
		}
		like := s.likeness(v, u)
		// Where one change is to blame, the next few of its kind may be too, each for a reason of its own.
		sibling := v.kind == lostAlone && index == len(s.trace.points)-1 && s.guilty[like] > 0 && s.siblings[like] < mostAlike
		if p < everyPoint && !kills && (s.isExplained(v, u, index) || !sibling && !s.isUnlike(p, like, point)) {
			continue
		}
		if sibling {
			s.siblings[like]++
		}
		if s.over() && (v.kind != killed || s.err != nil) {
			return
		}
		point.done[i] = true
		s.add(ctx, trial{point: point, index: index, unsynced: u, variation: v, like: like})
	}
}

// likeness is the same for variations that do the same to like changes.
func (s *search) likeness(v variation, u *Unsynced) signature {
	like := signature(v.kind)
	if v.kind > nothing && v.kind < subset {
		c := &u.Changes[v.change]
		like = like.with(uint64(s.trace.likeness(c.Call))).with(uint64(c.Half)).with(v.place(c))
	}
	return like
}

// isUnlike reports whether a pass takes a variation, and if so remembers it.
func (s *search) isUnlike(p pass, like signature, at *point) bool {
	if s.trace.fail != nil {
		like = like.with(uint64(s.trace.failure))
	}
	ways := [...]signature{
		eachChange:    like.with(uint64(max(-at.rank-1, 0))), // the end stands apart
		eachMilestone: like.with(uint64(at.milestone)).with(1),
		eachPlace:     like.with(uint64(at.like)).with(2),
	}
	if s.tried[ways[p]] {
		return false
	}
	for _, way := range ways {
		s.tried[way] = true
	}
	return true
}

// isExplained reports whether a variation loses a change whose loss has failed already.
func (s *search) isExplained(v variation, u *Unsynced, index int) bool {
	if len(s.culprits) == 0 || v.kind == killed {
		return false
	}
	if !v.kind.loses() {
		// It loses much, so probably a culprit too. Without a verification that costs little to try.
		return s.Verifies && slices.ContainsFunc(u.Changes, func(c Change) bool { return s.blames(&c, index) })
	}
	return s.blames(&u.Changes[v.change], index)
}

func (s *search) blames(c *Change, index int) bool {
	culprit := s.byChange[changeID{c.Call.Number, c.Half}]
	return culprit != nil && culprit.bad <= index
}

// learn takes in whether a trial has failed.
func (s *search) learn(t *trial, failed bool) {
	if t.culprit != nil {
		if t.culprit.good = max(t.culprit.good, t.index); failed {
			t.culprit.good, t.culprit.bad = t.good, t.index
		}
		return
	}
	if !failed {
		return
	}
	if s.guilty[t.like]++; s.guilty[t.like] == 1 {
		s.quiet = 0
	}
	if !t.kind.loses() {
		return
	}
	c := &t.unsynced.Changes[t.change]
	id := changeID{c.Call.Number, c.Half}
	if known := s.byChange[id]; known == nil {
		made := c.Call
		s.trace.renumber(&made)
		first, _ := slices.BinarySearchFunc(s.trace.points, made.Number, func(p *point, calls uint64) int { return cmp.Compare(p.calls, calls) })
		if s.blamed[t.like]++; s.blamed[t.like] > mostAlike {
			first = t.index // its like have been narrowed down often enough
		}
		s.byChange[id] = &culprit{id, t.variation, first - 1, t.index}
		s.culprits = append(s.culprits, s.byChange[id])
	} else if t.index < known.bad {
		known.variation, known.good, known.bad = t.variation, min(known.good, t.index-1), t.index
	}
}

// narrow bisects for the first point at which the loss of each culprit fails. The call
// before that point is the one that should have waited for it.
func (s *search) narrow(ctx context.Context) {
	for more := true; more && s.err == nil && s.hangs < maxHangs && s.states < s.budget && s.work < maxWork; {
		more = false
		for _, c := range s.culprits {
			if c.bad-c.good < 2 {
				continue
			}
			index := (c.good + c.bad) / 2
			point := s.trace.points[index]
			t := trial{point: point, index: index, unsynced: s.unsynced(point), variation: c.variation, culprit: c, good: c.good}
			t.change = slices.IndexFunc(t.unsynced.Changes, func(change Change) bool { return changeID{change.Call.Number, change.Half} == c.changeID })
			if more = true; t.change < 0 || int(t.at) >= len(t.unsynced.Changes[t.change].Parts) && t.kind.tears() {
				c.good = index
			} else {
				s.queue(t)
			}
		}
		quiet := s.quiet
		s.flush(ctx)
		s.quiet = quiet
	}
}

func (s *search) countLeftOut(p *point) {
	if p.done == nil {
		s.leftOut.Points++
	}
	for i, kind := range p.kinds {
		switch {
		case p.done[i] || kind == drawn:
		case kind == subset:
			s.leftOut.Subsets++
		default:
			s.leftOut.States++
		}
	}
	p.unsynced, p.done, p.kinds = nil, nil, nil
}
