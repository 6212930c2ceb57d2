package checker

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

// deed is an operation from its invocation to its outcome, or another event.
type deed struct {
	at, end Position
	event   histories.Event
	outcome string // empty while it is in flight
	ok      bool
	faults  []*deed // of an outage: the last ones before it
}

// touches reports whether the deed is an operation on obj, and the seq that it names.
func (d *deed) touches(obj uint64) (seq uint64, ok bool) {
	if op := d.event.Op; op.IsChange() || op == histories.Read {
		return d.event.Seq, d.event.Obj == obj
	}
	i := slices.IndexFunc(d.event.Entries, func(e histories.Entry) bool { return e.Obj == obj })
	if i < 0 {
		return 0, false
	}
	return d.event.Entries[i].Seq, true
}

// thread follows one change, and picks the first deed of each kind that bears on it.
type thread struct {
	changeID
	change                              *deed
	synced, stabilized, undone, outaged bool
}

// story gathers the deeds that bear on one violation.
type story struct {
	*finding
	header  *histories.Header
	threads []*thread
	notes   map[*deed][]string // the deeds to tell, and what each means
	recent  []*deed
	outages []*deed
	faults  []*deed // since the last outage
}

// tellStories reads a history again to give each violation its story.
func tellStories(src histories.Source, violations []Violation, findings []*finding) error {
	header := src.Header()
	stories := make([]*story, len(findings))
	for i, f := range findings {
		stories[i] = newStory(f, &header)
	}
	open, next := map[uint64]*deed{}, 0
	return eachEvent(src, func(at Position, e *histories.Event) bool {
		for _, d := range follow(open, at, e) {
			for _, s := range stories[next:] {
				s.consider(d)
			}
		}
		for ; next < len(stories) && stories[next].Position == at; next++ {
			violations[next].Explanation.Story = stories[next].tell(open)
		}
		return next < len(stories)
	})
}

// follow keeps track of the open deeds, and returns those that an event ends.
func follow(open map[uint64]*deed, at Position, e *histories.Event) []*deed {
	var ended []*deed
	switch e.Type {
	case histories.Invoke:
		d := &deed{at: at, event: *e}
		d.event.Entries = slices.Clone(e.Entries)
		open[e.ID] = d
		return nil
	case histories.Complete:
		d := open[e.ID]
		if d == nil {
			return nil
		}
		delete(open, e.ID)
		d.end, d.ok, d.outcome = at, e.Status == histories.OK, outcomeOf(e)
		return []*deed{d}
	case histories.Outage:
		ended = inOrder(slices.Collect(maps.Values(open)))
		for _, d := range ended {
			d.end, d.outcome = at, cutOff
		}
		clear(open)
	}
	return append(ended, &deed{at: at, end: at, event: histories.Event{Type: e.Type, Kind: e.Kind, Reason: e.Reason, Detail: e.Detail}})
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

func inOrder(deeds []*deed) []*deed {
	slices.SortFunc(deeds, func(a, b *deed) int { return cmp.Compare(a.at, b.at) })
	return deeds
}

func newStory(f *finding, header *histories.Header) *story {
	s := &story{finding: f, header: header, notes: map[*deed][]string{}}
	for i, id := range f.changes {
		if id.seq != 0 && !slices.Contains(f.changes[:i], id) {
			s.threads = append(s.threads, &thread{changeID: id})
		}
	}
	return s
}

func (s *story) note(d *deed, meaning ...string) { s.notes[d] = append(s.notes[d], meaning...) }

func (s *story) concerns(d *deed) bool {
	if s.Obj == nil {
		return d.event.Type == histories.Invoke
	}
	_, ok := d.touches(*s.Obj)
	return ok
}

// consider takes in a deed that has ended.
func (s *story) consider(d *deed) {
	switch {
	case d.end == s.Position, d.at == s.Outage:
		s.note(d)
	case s.concerns(d):
		s.recent = keepLast(s.recent, d, recentOps)
		if d.outcome != cutOff && d.end < s.Outage {
			s.outages = nil
		}
	}
	for _, t := range s.threads {
		s.advance(t, d)
	}
	switch d.event.Type {
	case histories.Fault:
		s.faults = keepLast(s.faults, d, recentFaults)
	case histories.Outage:
		d.faults, s.faults = s.faults, nil
		if s.Outage != 0 {
			s.outages = keepLast(s.outages, d, recentOutages)
		}
	}
}

func keepLast(deeds []*deed, d *deed, most int) []*deed {
	return append(deeds[max(len(deeds)+1-most, 0):], d)
}

// advance notes the deed if it is news about the thread's change.
func (s *story) advance(t *thread, d *deed) {
	e := &d.event
	seq, touches := d.touches(t.obj)
	first := func(seen *bool, meaning string) {
		if !*seen {
			*seen = true
			s.note(d, fmt.Sprintf(meaning, s.name(t.changeID)))
		}
	}
	switch {
	case t.change == nil:
		if e.Op.IsChange() && touches && seq == t.seq {
			t.change = d
			s.note(d)
			if s.header.Commit == histories.CommitImmediate || e.Sync {
				t.synced = d.ok
			}
		}
	case t.undone:
	case e.Type == histories.Outage && !t.outaged:
		t.outaged = true
		s.note(d)
	case e.Op == histories.Sync && d.ok && d.at > t.change.end && !t.outaged && t.change.ok:
		first(&t.synced, "covers %s")
	case e.Op == histories.Sync && d.ok && t.outaged && s.header.Commit == histories.CommitSync:
		first(&t.synced, "covers %s, if it was recovered")
	case !touches:
	case e.Op == histories.Stabilize && d.ok && seq >= t.seq:
		first(&t.stabilized, "makes %s stable")
	case e.Op == histories.Rollback && seq < t.seq && d.ok:
		first(&t.undone, "takes back %s")
	case e.Op == histories.Delete && seq > t.seq && d.ok && t.change.event.Op != histories.Delete:
		first(&t.undone, "removes %s")
	}
}

func (s *story) name(id changeID) string {
	if s.Obj != nil && *s.Obj == id.obj {
		return fmt.Sprintf("seq %d", id.seq)
	}
	return fmt.Sprintf("object %d's seq %d", id.obj, id.seq)
}

// tell returns the story, given the deeds that are in flight at the violation.
func (s *story) tell(open map[uint64]*deed) []Step {
	for _, d := range slices.Concat(s.recent, s.outages, s.faults) {
		s.note(d)
	}
	// A mishandled error often shows only after an outage.
	for _, d := range slices.Collect(maps.Keys(s.notes)) {
		for _, fault := range d.faults {
			s.note(fault)
		}
	}
	inFlight := 0
	for _, d := range inOrder(slices.Collect(maps.Values(open))) {
		followed := slices.ContainsFunc(s.threads, func(t *thread) bool {
			return d.event.Op.IsChange() && t.changeID == changeID{d.event.Obj, d.event.Seq}
		})
		if followed || inFlight < inFlightShown && s.concerns(d) && (s.Obj == nil || d.event.Op != histories.Read) {
			inFlight++
			s.note(d)
		}
	}
	var steps []Step
	for _, d := range inOrder(slices.Collect(maps.Keys(s.notes))) {
		steps = append(steps, Step{d.at, s.describe(d)})
	}
	return steps
}

func (s *story) describe(d *deed) string {
	e := d.event
	if e.Type == histories.Outage {
		return strings.TrimSuffix(outageNames[e.Kind]+": "+headline(strings.ReplaceAll(strings.TrimSpace(e.Detail), "\n", "; "), maxHeadlineRunes), ": ")
	}
	if e.Type != histories.Invoke {
		return e.String()
	}
	// Of a stabilize or a rollback, only the objects in the story matter.
	own := slices.DeleteFunc(slices.Clone(e.Entries), func(entry histories.Entry) bool {
		return !slices.ContainsFunc(s.changes, func(id changeID) bool { return id.obj == entry.Obj })
	})
	if len(own) > 0 {
		e.Entries = own
	}
	text := e.String() + ": still in flight"
	if d.outcome != "" {
		text = fmt.Sprintf("%s: %s at event %d", e, d.outcome, d.end)
	}
	if meanings := s.notes[d]; len(meanings) > 0 {
		text += " (" + strings.Join(meanings, "; ") + ")"
	}
	return text
}
