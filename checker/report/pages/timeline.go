package pages

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/checker/explain"
	"github.com/powercut/powercut/histories"
)

// The timeline's geometry, in pixels. Events stand at equal distances, since
// it is their order that the model judges.
const (
	eventPitch  = 24
	sidePadding = 40
	axisHeight  = 40
	rowHeight   = 22
	floorHeight = 14
	lanePadding = 6

	maxLanes = 12 // the objects drawn
	maxRows  = 16 // the overlapping operations drawn in one lane
)

type timeline struct {
	Width, Height int
	First, Last   checker.Position
	FailureX      int
	Lanes         []*lane
	Marks         []mark
	Ticks         []mark
	Steps         []step
	Omitted       int // operations in lanes and rows that are not drawn
}

// lane holds the operations on one object, or the syncs.
type lane struct {
	Name      string
	Failing   bool
	Y, Height int
	Bars      []bar
	Floors    []bar
	rowEnds   []checker.Position
}

// bar is an operation, or a stretch of the durable floor. Y counts from its lane's top.
type bar struct {
	X, Y, Width               int
	Class, Fill, Label, Title string
}

// LabelXs returns where a floor's label goes: often enough to be in view wherever the page is scrolled.
func (b bar) LabelXs() []int {
	const every, room = 400, 150
	xs := []int{3}
	for x := every; x+room < b.Width; x += every {
		xs = append(xs, x)
	}
	return xs
}

// mark is an event that concerns every lane.
type mark struct {
	X                   int
	Class, Label, Title string
}

// step points at an event of the story.
type step struct {
	X, Number int
	Title     string
}

// operation is an invocation with what ended it.
type operation struct {
	call   *explain.PlacedEvent
	answer *explain.PlacedEvent // nil if it was cut off, or is open at the end of the scene
	end    checker.Position
}

func newTimeline(scene explain.Scene, v *checker.Violation) *timeline {
	if len(scene.Events) == 0 {
		return nil
	}
	t := &timeline{Last: scene.Events[len(scene.Events)-1].Position}
	t.First = t.Last
	for i := len(scene.Events) - 2; i >= 0 && scene.Events[i].Position == t.First-1; i-- {
		t.First--
	}
	t.Width, t.FailureX = t.x(t.Last)+3*sidePadding, t.x(v.Position)
	operations := t.pair(scene.Events)
	objects, syncs := t.addLanes(operations, v)
	for _, op := range operations {
		if op.call.Op.Shape() == histories.Barrier {
			t.addBar(syncs, op, 0, v)
		}
		for obj, seq := range op.targets() {
			t.addBar(objects[obj], op, seq, v)
		}
	}
	t.addFloors(objects, scene.Floors)
	t.stack()
	t.annotate(v)
	return t
}

// x places an event. Those before the scene are drawn at its left edge.
func (t *timeline) x(p checker.Position) int {
	if p < t.First {
		return 0
	}
	return sidePadding + int(p-t.First)*eventPitch
}

// pair matches invocations with their ends, and turns the other events into marks.
func (t *timeline) pair(events []explain.PlacedEvent) []*operation {
	var operations []*operation
	open := map[uint64]*operation{}
	for i := range events {
		switch e := &events[i]; e.Type {
		case histories.Invoke:
			open[e.ID] = &operation{call: e, end: t.Last + 1}
			operations = append(operations, open[e.ID])
		case histories.Complete:
			if op := open[e.ID]; op != nil {
				op.answer, op.end = e, e.Position
				delete(open, e.ID)
			}
		case histories.Outage:
			for _, op := range open {
				op.end = e.Position
			}
			clear(open)
			t.Marks = append(t.Marks, mark{t.x(e.Position), e.Kind.String(), outageNames[e.Kind], describe(e)})
		case histories.Abort:
			t.Marks = append(t.Marks, mark{t.x(e.Position), "abort", e.Reason.String(), describe(e)})
		case histories.Fault, histories.End, histories.Unmodelled,
			histories.Began, histories.Called, histories.Printed, histories.Exited, histories.Held, histories.State, histories.Coverage:
			t.Marks = append(t.Marks, mark{t.x(e.Position), e.Type.String(), e.Type.String(), describe(e)})
		}
	}
	return operations
}

var outageNames = map[histories.OutageKind]string{histories.Power: "power cut", histories.Kill: "kill", histories.Restart: "restart"}

func describe(e *explain.PlacedEvent) string { return fmt.Sprintf("event %d: %s", e.Position, e.Event) }

// targets returns the objects that an operation names, each with the seq that it names.
func (op *operation) targets() map[uint64]uint64 {
	targets := map[uint64]uint64{}
	for entry := range op.call.Named {
		targets[entry.Obj] = max(targets[entry.Obj], entry.Seq)
	}
	return targets
}

// addLanes makes lanes for the failing object, the syncs, and the objects that were busy last.
func (t *timeline) addLanes(operations []*operation, v *checker.Violation) (objects map[uint64]*lane, syncs *lane) {
	objects, syncs = map[uint64]*lane{}, &lane{Name: "syncs"}
	add := func(obj uint64) {
		if objects[obj] == nil && len(objects) < maxLanes {
			objects[obj] = &lane{Name: fmt.Sprintf("object %d", obj)}
		}
	}
	if v.Obj != nil {
		add(*v.Obj)
		objects[*v.Obj].Failing = true
		t.Lanes = append(t.Lanes, objects[*v.Obj])
	}
	for _, op := range slices.Backward(operations) {
		for _, obj := range slices.Sorted(maps.Keys(op.targets())) {
			add(obj)
		}
	}
	t.Lanes = append(t.Lanes, syncs)
	for _, obj := range slices.Sorted(maps.Keys(objects)) {
		if !objects[obj].Failing {
			t.Lanes = append(t.Lanes, objects[obj])
		}
	}
	return objects, syncs
}

// addBar puts an operation in the first free row of a lane.
func (t *timeline) addBar(l *lane, op *operation, seq uint64, v *checker.Violation) {
	if l == nil {
		t.Omitted++
		return
	}
	culprit := op.answer != nil && op.answer.Position == v.Position
	row := slices.IndexFunc(l.rowEnds, func(end checker.Position) bool { return end < op.call.Position })
	if row < 0 {
		if len(l.rowEnds) >= maxRows && !culprit {
			t.Omitted++
			return
		}
		row, l.rowEnds = len(l.rowEnds), append(l.rowEnds, 0)
	}
	l.rowEnds[row] = op.end

	const overhang = eventPitch/2 - 2
	b := bar{X: t.x(op.call.Position) - overhang, Y: lanePadding + row*rowHeight, Class: op.call.Op.String(), Title: describe(op.call)}
	b.Width = t.x(op.end) - b.X
	if op.answer == nil {
		b.Class, b.Title = b.Class+" open", b.Title+"\nnot answered"
	} else {
		b.Width += overhang
		b.Title += "\n" + describe(op.answer)
		if op.answer.Status != histories.OK && op.answer.Status != histories.NotFound {
			b.Class += " failed"
		}
	}
	if culprit {
		b.Class += " culprit"
	}
	if op.call.Op.Shape() == histories.Query {
		seq = op.newestSeen()
	}
	if seq != 0 && op.call.Op != histories.Delete {
		b.Fill = seqFill(seq)
	}
	b.Label = fitLabel(float64(b.Width), op.labels(seq)...)
	l.Bars = append(l.Bars, b)
}

// newestSeen returns the highest seq in the answer of a read.
func (op *operation) newestSeen() (seq uint64) {
	if op.answer != nil {
		for _, run := range op.answer.Data {
			seq = max(seq, run.Seq)
		}
	}
	return seq
}

// labels returns ever shorter names for an operation.
func (op *operation) labels(seq uint64) []string {
	name := op.call.Op.String()
	initial := strings.ToUpper(name[:1])
	switch op.call.Op {
	case histories.Write, histories.Put, histories.Delete:
	case histories.Sync:
		return []string{name}
	case histories.Stabilize:
		initial = "St"
	case histories.Rollback:
		initial = "Rb"
	case histories.Read:
		if op.answer != nil && op.answer.Status == histories.NotFound {
			return []string{"read: absent", "R none", initial}
		}
		if seq == 0 {
			return []string{name, initial}
		}
	}
	return []string{fmt.Sprintf("%s %d", name, seq), fmt.Sprintf("%s %d", initial, seq), initial}
}

func (t *timeline) addFloors(objects map[uint64]*lane, floors []explain.Floor) {
	ends := map[uint64]int{} // where each object's next floor starts
	firsts := map[uint64]int{}
	for i, floor := range slices.Backward(floors) {
		firsts[floor.Obj] = i
	}
	for i, floor := range slices.Backward(floors) {
		l := objects[floor.Obj]
		if l == nil {
			continue
		}
		b := bar{X: t.x(floor.Position), Y: lanePadding + max(len(l.rowEnds), 1)*rowHeight, Fill: seqFill(floor.Seq)}
		if i == firsts[floor.Obj] {
			b.X = 0
		}
		b.Width, ends[floor.Obj] = cmp.Or(ends[floor.Obj], t.Width)-b.X, b.X
		b.Title = fmt.Sprintf("durable: seq %d", floor.Seq)
		if floor.Seq == 0 {
			b.Title = "nothing durable"
		}
		b.Label = fitLabel(float64(b.Width), b.Title, fmt.Sprint(floor.Seq))
		l.Floors = append(l.Floors, b)
	}
}

// stack sets each lane's place, now that its rows are known.
func (t *timeline) stack() {
	t.Height = axisHeight
	for _, l := range t.Lanes {
		l.Y, l.Height = t.Height, 2*lanePadding+max(len(l.rowEnds), 1)*rowHeight
		if len(l.Floors) > 0 {
			l.Height += floorHeight
		}
		t.Height += l.Height
	}
}

// annotate adds the event numbers and the steps of the story.
func (t *timeline) annotate(v *checker.Violation) {
	told := map[checker.Position]bool{}
	for i, s := range v.Explanation.Story {
		if s.Position >= t.First && s.Position <= t.Last {
			t.Steps, told[s.Position] = append(t.Steps, step{t.x(s.Position), i + 1, s.Text}), true
		}
	}
	const tickEvery = 5
	for p := t.First; p <= t.Last; p++ {
		if p%tickEvery == 0 && !told[p-1] && !told[p] && !told[p+1] {
			t.Ticks = append(t.Ticks, mark{X: t.x(p), Label: fmt.Sprint(p)})
		}
	}
}
