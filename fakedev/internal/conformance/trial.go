//go:build linux

package conformance

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/powercut/powercut/fakedev/faultfs"
)

// subject is a way to make calls on faultfs, under one profile.
type subject struct {
	name string
	// pending returns what is unsynced after the calls.
	pending func(s sequence, calls []call) (*faultfs.Pending, error)
}

// direct calls faultfs's own methods.
func direct(profile faultfs.Profile) subject {
	return subject{profile.String(), func(s sequence, calls []call) (*faultfs.Pending, error) {
		m := newModel(profile, s)
		err := m.doAll(calls)
		return m.Pending(false), err
	}}
}

// moments lists the points at which the model may be cut to explain the outcome, each as
// the calls that it has made by then. In the middle of a call it has either not made that
// call, or has made it and not begun its sync.
func (o outcome) moments() [][]call {
	if !o.midCall {
		return [][]call{o.calls}
	}
	before, last := slices.Clip(o.calls[:len(o.calls)-1]), o.calls[len(o.calls)-1]
	if last = last.withoutSync(); last.Op == voidSync {
		return [][]call{before}
	}
	return [][]call{append(before, last), before}
}

// withEvictions adds the ways in which calls can have gone if a punch first dropped its pages
// from the cache, as it does on XFS. That shows only in pages that a sync has failed to write.
func withEvictions(moments [][]call) [][]call {
	for _, calls := range moments {
		for i, c := range calls {
			if c.Op == punch && slices.ContainsFunc(calls[:i], isFailedSync) {
				c.Op = evict
				moments = append(moments, slices.Insert(slices.Clone(calls), i, c))
			}
		}
	}
	return moments
}

// explain returns the search that came nearest to the kernel's tree. If its distance is not
// 0 and exact is set, then every legal choice has been tried.
func (sub subject) explain(s sequence, o outcome, exact bool) (*search, error) {
	var searches []*search
	for _, calls := range withEvictions(o.moments()) {
		p, err := sub.pending(s, calls)
		if err != nil {
			return nil, fmt.Errorf("on %s: %w", sub.name, err)
		}
		next := newSearch(p, o)
		if searches = append(searches, next); next.guess() {
			return next, nil
		}
	}
	var undecided error
	for i := 0; exact && i < len(searches); i++ {
		if found, err := searches[i].exhaust(); found {
			return searches[i], nil
		} else if err != nil {
			undecided = err
		}
	}
	return slices.MinFunc(searches, func(a, b *search) int { return a.distance - b.distance }), undecided
}

// mismatch is a state that the kernel left, and that the model cannot.
type mismatch struct {
	subject  subject
	sequence sequence
	outcome  outcome
	search   *search
}

// shrink takes calls away for as long as the kernel leaves a state that guessing does not find.
func (m mismatch) shrink(k *kernel) mismatch {
	small := m
	for shrunk := true; shrunk; {
		shrunk = false
		for _, s := range small.sequence.simpler() {
			if next, ok := m.subject.refute(k, s); ok {
				small, shrunk = next, true
				break
			}
		}
	}
	return small
}

// confirm tries every choice, first for the shrunk sequence since it has far fewer. It returns
// the search that has found the state after all, or else the mismatch as an error.
func (m mismatch) confirm(k *kernel) (*search, error) {
	var err error
	for _, m = range []mismatch{m.shrink(k), m} {
		if m.search, err = m.subject.explain(m.sequence, m.outcome, true); m.search == nil {
			break
		} else if m.search.distance > 0 {
			return nil, errors.Join(errors.New(m.String()), err)
		}
	}
	return m.search, err
}

// refute runs a sequence with its own survival of the disk's cache, and with the extremes.
func (sub subject) refute(k *kernel, s sequence) (mismatch, bool) {
	if newModel(faultfs.Posix, s).doAll(s.Calls) != nil {
		return mismatch{}, false
	}
	for _, percent := range slices.Compact([]int{100, s.SurvivalPercent, 0}) {
		s.SurvivalPercent = percent
		if o, err := k.run(s); err != nil {
			break
		} else if found, err := sub.explain(s, o, false); err == nil && found.distance > 0 && sub.blame(k.fs, s, o) == "" {
			return mismatch{sub, s, o, found}, true
		}
	}
	return mismatch{}, false
}

// simpler lists the sequences that are one step plainer.
func (s sequence) simpler() (all []sequence) {
	change := func(edit func(*sequence)) {
		next := s
		next.Start, next.Calls = slices.Clone(s.Start), slices.Clone(s.Calls)
		edit(&next)
		all = append(all, next)
	}
	if s.CutBefore > 0 {
		change(func(s *sequence) { s.CutBefore = 0 })
	}
	for i := range slices.Backward(s.Calls) {
		change(func(s *sequence) { s.Calls = slices.Delete(s.Calls, i, i+1) })
	}
	if s.HoldOpen {
		change(func(s *sequence) { s.HoldOpen = false })
	}
	for i, c := range s.Start {
		if c.Op == write {
			change(func(s *sequence) { s.Start = slices.Delete(s.Start, i, i+1) })
		}
	}
	return all
}

// story tells the starting tree, the calls and the cut.
func (s sequence) story(o outcome) string {
	var text strings.Builder
	start := treeOf(newModel(faultfs.Posix, s).FS)
	fmt.Fprintf(&text, "from this durable tree:\n%s", start.against(start))
	fmt.Fprintf(&text, "these calls, with descriptors %s:\n", map[bool]string{false: "closed after each", true: "held open"}[s.HoldOpen])
	for _, c := range o.calls {
		fmt.Fprintf(&text, "    %v\n", c)
	}
	fmt.Fprintf(&text, "and a cut %s the last, which %d%% of the disk's cache survives,\n",
		map[bool]string{false: "after", true: "during"}[o.midCall], s.SurvivalPercent)
	return text.String()
}

func (m mismatch) String() string {
	return fmt.Sprintf("%sleave on the kernel's filesystem:\n%sThe nearest that %s can leave is:\n%s",
		m.sequence.story(m.outcome), m.outcome.tree.against(m.search.nearest), m.subject.name, m.search.nearest.against(m.outcome.tree))
}
