//go:build linux

package conformance

import (
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/fakedev/pending"
)

// reordering is a kind of state: something is lost, though something later has landed or a
// later sync has returned.
type reordering struct{ lost, later string }

// census counts the kinds of state that the kernel left, and those of random cuts of the
// Ext4 profile after the same calls.
type census struct{ kernel, model map[reordering]int }

func newCensus() census { return census{map[reordering]int{}, map[reordering]int{}} }

// event is a call, or one of its items.
type event struct {
	call int   // in the sequence
	file int64 // the number of the node that the call names
	what string
}

// reorderings returns the kinds of the state that the kernel left, which choice explains,
// and those of a random state.
func reorderings(s sequence, calls []call, choice pending.Choice) (kernel, model []reordering) {
	m := newModel(faultfs.Ext4, s)
	var (
		events []event
		ends   []uint64 // the number of faultfs's last call for each
		syncs  []event
	)
	for i, c := range calls {
		before := m.numberOf(c.Path)
		must(m.do(c))
		if before == 0 {
			before = m.numberOf(c.Path)
		}
		events, ends = append(events, event{i, before, c.Op.String()}), append(ends, uint64(len(m.Calls())))
		if c.Op.syncs() {
			syncs = append(syncs, events[i])
		}
	}
	p := m.Pending(false)
	items := make([]event, len(p.Items))
	for i, item := range p.Items {
		items[i] = events[sort.Search(len(ends)-1, func(j int) bool { return ends[j] >= item.Call.Number })]
		items[i].what = classOf(item.Kind)
	}
	drawn := p.Draw(faultfs.CrashConfig{UnsyncedPercent: 50, Seed: s.Seed})
	return kindsOf(p, choice, items, syncs), kindsOf(p, drawn, items, syncs)
}

// numberOf returns 0 for a name that does not exist.
func (m *model) numberOf(name string) int64 {
	info, err := m.Lstat(name)
	if err != nil {
		return 0
	}
	return info.Sys().(faultfs.Inode).Number
}

func classOf(kind faultfs.Kind) string {
	switch kind {
	case faultfs.Written:
		return "bytes"
	case faultfs.Extended:
		return "growth"
	case faultfs.Resized:
		return "truncation"
	case faultfs.Punched:
		return "punch"
	case faultfs.Attributed:
		return "mode"
	case faultfs.Created, faultfs.MadeDir, faultfs.Linked, faultfs.Removed, faultfs.Renamed, faultfs.MovedIn, faultfs.MovedOut, faultfs.Exchanged:
	}
	return "name"
}

// kindsOf counts only the items whose fate shows: the tree would differ if it were the
// other, and that of every other call the same.
func kindsOf(p *faultfs.Pending, choice pending.Choice, items, syncs []event) (kinds []reordering) {
	state := leave(p, choice)
	lost, kept := []event{}, slices.Clone(syncs)
	for i, item := range items {
		other, alone := flipped(p, choice, i), true
		for j := range other {
			alone = alone && (other[j] == choice[j] || items[j].call == item.call)
		}
		switch {
		case !alone || leave(p, other).distance(state) == 0:
		case choice[i]:
			kept = append(kept, item)
		default:
			lost = append(lost, item)
		}
	}
	for _, early := range lost {
		for _, late := range kept {
			kind := reordering{early.what, late.what}
			if early.file != late.file {
				kind.later += " elsewhere"
			}
			if early.call < late.call && !slices.Contains(kinds, kind) {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds
}

func (c census) add(kernel, model []reordering) {
	for _, kind := range kernel {
		c.kernel[kind]++
	}
	for _, kind := range model {
		c.model[kind]++
	}
}

// String is a table of the kinds that only the model showed, with how often it did.
func (c census) String() string {
	rows := map[string][]string{}
	for kind, count := range c.model {
		if c.kernel[kind] == 0 {
			rows[kind.lost] = append(rows[kind.lost], fmt.Sprintf("%s (%d)", kind.later, count))
		}
	}
	text := fmt.Sprintf("the kernel showed %d kinds of state; the ext4 profile also left these:\n| Lost | Despite a later |\n|---|---|\n", len(c.kernel))
	for _, lost := range slices.Sorted(maps.Keys(rows)) {
		slices.Sort(rows[lost])
		text += fmt.Sprintf("| %s | %s |\n", lost, strings.Join(rows[lost], ", "))
	}
	return text
}
