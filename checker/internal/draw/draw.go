// Package draw makes the picture of the operations that lead to a wrong answer.
package draw

import (
	"fmt"
	"html"
	"slices"
	"strings"

	"github.com/anishathalye/porcupine"

	"github.com/powercut/powercut/checker/internal/model"
	"github.com/powercut/powercut/checker/internal/search"
	"github.com/powercut/powercut/histories"
)

// What a picture may cost. It illustrates a verdict, and decides none.
const (
	pictureStates = 256
	pictureWork   = 1 << 18
)

// node is one state of the model, with the operations that it had applied at the start.
type node = search.Start

// picture replays the last few operations before a failure for porcupine to draw.
// Its state is a set of the model's, so that an outage is one step, and an
// operation that need not take effect has a place in the order all the same.
type picture struct {
	rules  *model.Rules
	ops    []*model.Op
	failed model.Position
	work   int
}

// Window returns porcupine's view of a trail, as a self-contained HTML page.
func Window(rules *model.Rules, trail search.Trail) (string, error) {
	p := &picture{rules: rules, ops: trail.Ops, failed: trail.Failed, work: pictureWork}
	spec := porcupine.Model{
		Init: func() any { return trail.Starts },
		Step: func(state, input, _ any) (bool, any) {
			next := p.step(state.([]node), input.(int))
			return len(next) > 0, next
		},
		Equal: func(a, b any) bool {
			return slices.EqualFunc(a.([]node), b.([]node), func(a, b node) bool {
				return a.Chain[0].Change == b.Chain[0].Change && a.Current().Change == b.Current().Change
			})
		},
		// The page sets an operation's description as text, and a state's as markup.
		DescribeOperation: func(input, _ any) string { return describeOp(p.ops[input.(int)]) },
		DescribeState:     func(state any) string { return html.EscapeString(describeStates(state.([]node))) },
	}
	_, info := porcupine.CheckOperationsVerbose(spec, p.history(), 0)
	p.work = 1 << 30 // drawing takes the steps of the orders again, and needs them to succeed
	var page strings.Builder
	err := porcupine.Visualize(spec, info, &page)
	return page.String(), err
}

// history returns the operations that began before the failure, each in the first free lane.
func (p *picture) history() []porcupine.Operation {
	var history []porcupine.Operation
	var lanes []model.Position // when each is free again
	for i, op := range p.ops {
		if op.Call > p.failed || op.Kind == histories.Read && op.End > p.failed {
			continue
		}
		end := min(op.Deadline(), p.failed+1)
		if next := slices.IndexFunc(p.ops[i+1:], func(op *model.Op) bool { return op.Outage != nil }); next >= 0 {
			end = max(op.Call, min(end, p.ops[i+1+next].Call-1))
		}
		lane := slices.IndexFunc(lanes, func(free model.Position) bool { return free < op.Call })
		if lane < 0 {
			lane, lanes = len(lanes), append(lanes, 0)
		}
		lanes[lane] = end
		history = append(history, porcupine.Operation{ClientId: lane, Input: i, Call: int64(op.Call), Return: int64(end)})
	}
	return history
}

func (p *picture) step(states []node, i int) []node {
	if p.work -= len(states); p.work < 0 {
		return nil
	}
	var next []node
	add := func(n node, state model.State) {
		n.State = state
		if len(next) < pictureStates && !slices.ContainsFunc(next, func(m node) bool { return slices.Equal(m.Applied, n.Applied) && m.Equal(&state) }) {
			next = append(next, n)
		}
	}
	op := p.ops[i]
	for _, n := range states {
		if op.Outage != nil {
			for survivor := p.rules.Floor(&n.State, op); survivor < len(n.Chain); survivor++ {
				add(n, n.Survive(op, survivor))
			}
			continue
		}
		done := slices.Contains(n.Applied, i)
		if done || op.Deadline() > p.failed {
			add(n, n.State)
		}
		if !done && p.rules.Step(&n.State, op) {
			p.rules.Settle(&n.State, n.Now)
			add(n, n.State)
		}
	}
	return next
}

func describeOp(op *model.Op) string {
	switch {
	case op.Outage != nil:
		return "outage: " + op.Outage.Kind.String()
	case op.Kind == histories.Read:
		return fmt.Sprintf("#%d read: %s", op.ID, describeAnswer(op))
	case op.Outcome == model.Indeterminate:
		return fmt.Sprintf("#%d %s seq %d, perhaps", op.ID, op.Kind, op.Seq)
	}
	return fmt.Sprintf("#%d %s seq %d", op.ID, op.Kind, op.Seq)
}

func describeAnswer(read *model.Op) string {
	switch {
	case !read.Found:
		return string(histories.NotFound)
	case read.Garbled != nil:
		return "foreign bytes"
	case read.Ambiguous():
		return read.Short.String()
	case read.Data.Newest() == 0:
		return "no records"
	}
	return fmt.Sprintf("seq %d", read.Data.Newest())
}

func describeStates(states []node) string {
	const shown = 8
	var names []string
	for _, n := range states {
		if name := n.Current().String(); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if len(names) > shown {
		names = append(names[:shown], fmt.Sprintf("%d more", len(names)-shown))
	}
	return strings.Join(names, " or ")
}
