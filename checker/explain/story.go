package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/powercut/powercut/histories"
)

// How much a story tells beside what became of the changes that it is about.
const (
	recentOps     = 4 // the last operations on the object, or on any if there is none
	recentOutages = 8 // the last since the object gave an answer
	recentFaults  = 3 // the last before each outage that is told
	inFlightShown = 6
)

const cutOff = "cut off"

// span is an operation from its invocation to its outcome, or another event.
type span struct {
	at, end Position
	event   histories.Event
	outcome string // empty while it is in flight
	ok      bool
	faults  []*span // of an outage: the last ones before it
}

// touches reports whether the span is an operation on obj, and the seq that it names.
func (sp *span) touches(obj uint64) (seq uint64, ok bool) {
	for entry := range sp.event.Named {
		if entry.Obj == obj {
			return entry.Seq, true
		}
	}
	return 0, false
}

// fate follows one change, and picks the first span of each kind that bears on it.
type fate struct {
	Change
	made                                   *span // the operation that made the change, once it has ended
	synced, stabilized, undone, pastOutage bool
}

// story gathers the spans that bear on one violation.
type story struct {
	*Violation
	commit  histories.Commit
	fates   []*fate
	notes   map[*span][]string // the spans to tell, and what each means
	recent  []*span
	outages []*span
	faults  []*span // since the last outage
}

// AddStories reads a history again, from its start, to give each violation its story.
func AddStories(src histories.Source, violations []Violation) error {
	stories := make([]*story, len(violations))
	for i := range violations {
		stories[i] = newStory(&violations[i], src.Header().Commit)
	}
	open, next := map[uint64]*span{}, 0
	return histories.Each(src, func(at Position, e *histories.Event) bool {
		for _, sp := range follow(open, at, e) {
			for _, s := range stories[next:] {
				s.consider(sp)
			}
		}
		for ; next < len(stories) && stories[next].Position == at; next++ {
			stories[next].Explanation.Story = stories[next].tell(open)
		}
		return next < len(stories)
	})
}

// follow keeps track of the open spans, and returns those that an event ends.
func follow(open map[uint64]*span, at Position, e *histories.Event) []*span {
	var ended []*span
	switch e.Type {
	case histories.Invoke:
		sp := &span{at: at, event: *e}
		sp.event.Entries = slices.Clone(e.Entries)
		open[e.ID] = sp
		return nil
	case histories.Complete:
		sp := open[e.ID]
		if sp == nil {
			return nil
		}
		delete(open, e.ID)
		sp.end, sp.ok, sp.outcome = at, e.Status == histories.OK, outcomeOf(e)
		return []*span{sp}
	case histories.Outage:
		ended = inOrder(slices.Collect(maps.Values(open)))
		for _, sp := range ended {
			sp.end, sp.outcome = at, cutOff
		}
		clear(open)
	case histories.Fault, histories.Abort, histories.End, histories.Unmodelled,
		histories.Began, histories.Called, histories.Printed, histories.Exited, histories.Held, histories.State, histories.Coverage:
	}
	return append(ended, &span{at: at, end: at, event: cloneEvent(e)})
}

func outcomeOf(completion *histories.Event) string {
	outcome := string(completion.Status)
	if completion.Status != histories.OK {
		return headline(outcome, maxStatusRunes)
	}
	var newest uint64
	for _, run := range completion.Data {
		newest = max(newest, run.Seq)
	}
	if completion.Version != 0 {
		return fmt.Sprintf("version %d", completion.Version)
	} else if newest != 0 {
		return fmt.Sprintf("seq %d", newest)
	}
	return outcome
}

func inOrder(spans []*span) []*span {
	slices.SortFunc(spans, func(a, b *span) int { return cmp.Compare(a.at, b.at) })
	return spans
}

func newStory(v *Violation, commit histories.Commit) *story {
	s := &story{Violation: v, commit: commit, notes: map[*span][]string{}}
	for i, id := range v.Explanation.Changes {
		if id.Seq != 0 && !slices.Contains(v.Explanation.Changes[:i], id) {
			s.fates = append(s.fates, &fate{Change: id})
		}
	}
	return s
}

func (s *story) note(sp *span, meaning ...string) { s.notes[sp] = append(s.notes[sp], meaning...) }

func (s *story) concerns(sp *span) bool {
	if s.Obj == nil {
		return sp.event.Type == histories.Invoke
	}
	_, ok := sp.touches(*s.Obj)
	return ok
}

// consider takes in a span that has ended.
func (s *story) consider(sp *span) {
	switch {
	case sp.end == s.Position, sp.at == s.Outage, sp.at == s.Explanation.FailedSync:
		s.note(sp)
	case s.concerns(sp):
		s.recent = keepLast(s.recent, sp, recentOps)
		if sp.outcome != cutOff && sp.end < s.Outage {
			s.outages = nil
		}
	}
	for _, f := range s.fates {
		s.advance(f, sp)
	}
	switch sp.event.Type {
	case histories.Fault:
		s.faults = keepLast(s.faults, sp, recentFaults)
	case histories.Outage:
		sp.faults, s.faults = s.faults, nil
		if s.Outage != 0 {
			s.outages = keepLast(s.outages, sp, recentOutages)
		}
	case histories.Invoke, histories.Complete, histories.Abort, histories.End, histories.Unmodelled,
		histories.Began, histories.Called, histories.Printed, histories.Exited, histories.Held, histories.State, histories.Coverage:
	}
}

func keepLast(spans []*span, sp *span, most int) []*span {
	return append(spans[max(len(spans)+1-most, 0):], sp)
}

// advance notes the span if it is news about the fate's change.
func (s *story) advance(f *fate, sp *span) {
	e := &sp.event
	seq, touches := sp.touches(f.Obj)
	first := func(seen *bool, meaning string) {
		if !*seen {
			*seen = true
			s.note(sp, fmt.Sprintf(meaning, s.name(f.Change)))
		}
	}
	switch {
	case f.made == nil:
		if e.Op.IsChange() && touches && seq == f.Seq {
			f.made = sp
			s.note(sp)
			if s.commit == histories.CommitImmediate || e.Sync {
				f.synced = sp.ok
			}
		}
	case f.undone:
	case e.Type == histories.Outage && !f.pastOutage:
		f.pastOutage = true
		s.note(sp)
	case sp.ok:
		switch e.Op {
		case histories.Sync:
			if !f.pastOutage && f.made.ok && sp.at > f.made.end {
				first(&f.synced, "covers %s")
			} else if f.pastOutage && s.commit == histories.CommitSync {
				first(&f.synced, "covers %s, if it was recovered")
			}
		case histories.Stabilize:
			if touches && seq >= f.Seq {
				first(&f.stabilized, "makes %s stable")
			}
		case histories.Rollback:
			if touches && seq < f.Seq {
				first(&f.undone, "takes back %s")
			}
		case histories.Delete:
			if touches && seq > f.Seq && f.made.event.Op != histories.Delete {
				first(&f.undone, "removes %s")
			}
		case histories.Write, histories.Put, histories.Read:
		}
	}
}

func (s *story) name(id Change) string {
	if s.Obj != nil && *s.Obj == id.Obj {
		return fmt.Sprintf("seq %d", id.Seq)
	}
	return fmt.Sprintf("object %d's seq %d", id.Obj, id.Seq)
}

// tell returns the story, given the spans that are in flight at the violation.
func (s *story) tell(open map[uint64]*span) []Step {
	for _, sp := range slices.Concat(s.recent, s.outages, s.faults) {
		s.note(sp)
	}
	// A mishandled error often shows only after an outage.
	for _, sp := range slices.Collect(maps.Keys(s.notes)) {
		for _, fault := range sp.faults {
			s.note(fault)
		}
	}
	inFlight := 0
	for _, sp := range inOrder(slices.Collect(maps.Values(open))) {
		followed := slices.ContainsFunc(s.fates, func(f *fate) bool {
			return sp.event.Op.IsChange() && f.Change == Change{sp.event.Obj, sp.event.Seq}
		})
		if followed || inFlight < inFlightShown && s.concerns(sp) && (s.Obj == nil || sp.event.Op.Shape() != histories.Query) {
			inFlight++
			s.note(sp)
		}
	}
	var steps []Step
	for _, sp := range inOrder(slices.Collect(maps.Keys(s.notes))) {
		steps = append(steps, Step{sp.at, s.describe(sp)})
	}
	return steps
}

func (s *story) describe(sp *span) string {
	e := sp.event
	if e.Type == histories.Outage {
		return strings.TrimSuffix(outageNames[e.Kind]+": "+headline(strings.ReplaceAll(strings.TrimSpace(e.Account(shownLosses)), "\n", "; "), maxHeadlineRunes), ": ")
	}
	if e.Type != histories.Invoke {
		return e.String()
	}
	// Of a stabilize or a rollback, only the objects in the story matter.
	own := slices.DeleteFunc(slices.Clone(e.Entries), func(entry histories.Entry) bool {
		return !slices.ContainsFunc(s.Explanation.Changes, func(id Change) bool { return id.Obj == entry.Obj })
	})
	if len(own) > 0 {
		e.Entries = own
	}
	text := e.String() + ": still in flight"
	if sp.outcome != "" {
		text = fmt.Sprintf("%s: %s at event %d", e, sp.outcome, sp.end)
	}
	if meanings := s.notes[sp]; len(meanings) > 0 {
		text += " (" + strings.Join(meanings, "; ") + ")"
	}
	return text
}

// ShortStory tells all of a short history up to the violation at the given position, a line
// an event. An answer joins its invocation's line if nothing came between them, and reads are
// left out but for one that ends the story.
func ShortStory(src histories.Source, violation Position) (string, error) {
	const losses = 64 // as good as all, in a history that is there to be read
	var lines []string
	var told Position // the event on the last line
	open := map[uint64]*span{}
	err := histories.Each(src, func(at Position, e *histories.Event) bool {
		text, ended := e.String(), follow(open, at, e)
		if e.Type == histories.Outage {
			text = histories.Event{Type: e.Type, Kind: e.Kind}.String()
			for line := range strings.Lines(histories.Printable(e.Account(losses))) {
				text += "\n        " + strings.TrimSuffix(line, "\n")
			}
		}
		hidden := e.Op.Shape() == histories.Query
		if e.Type == histories.Complete && len(ended) > 0 {
			call, answer := ended[0], strings.TrimPrefix(text, fmt.Sprintf("#%d", e.ID))
			if call.event.Op.Shape() == histories.Query {
				text, hidden = call.event.String()+answer, at < violation
			} else if hidden = call.at == told; hidden {
				lines[len(lines)-1] += answer
			}
		}
		if !hidden {
			lines, told = append(lines, fmt.Sprintf("%4d  %s", at, text)), at
		}
		return at < violation
	})
	return strings.Join(lines, "\n"), err
}
