package faultfs

import "github.com/powercut/powercut/fakedev/pending"

// A visit is a file's stay at a name, if its arrival and its end are both unsynced. Btrfs logs
// where a file is and not where it has been, so under [Posix] a visit can leave no trace:
//
//	create t; rename t f; create t; rename t g    can leave g without f
//	rename a f; rename b f                        can leave a, and b's file as f
//	rename a b; rename b c; create a              can leave c, the new a, and the old b
//	rename a f; rename b f                        can leave b alone
//
// In the first two, a change lands without the arrival before it. The others take an item that
// no call made. In the third the rename to b has to land, to free a, so the removal of the file
// that it displaced is an item. In the last, a shortcut removes a's file from where it was.

// skippable reports a change that can begin a visit. To skip half of a change that lands whole
// could give a directory two parents, and to skip one that deletes a directory could delete
// it before it is empty.
func (c *change) skippable() bool {
	return c.added != "" && c.kind != Exchanged && !c.barrier() && c.deletedDir() == nil
}

// findVisits tells each change that ends a visit which began it, and adds those items.
func findVisits(changes []queuedChange) []queuedChange {
	all, arrivals := make([]queuedChange, 0, len(changes)), map[slot]int{}
	for _, d := range changes {
		left, entered := slot{d.owner, d.dropped}, slot{d.owner, d.added}
		if arrival, ok := arrivals[left]; ok {
			d.arrival = arrival
		}
		if arrival, ok := arrivals[entered]; ok && d.skippable() && all[arrival].kind == Renamed {
			removal := &change{seq: d.seq, call: d.call, kind: Removed, node: d.replaced, dropped: d.added}
			all = append(all, queuedChange{change: removal, owner: d.owner, arrival: arrival, shortcut: true})
		}
		delete(arrivals, left)
		if delete(arrivals, entered); d.skippable() {
			arrivals[entered] = len(all)
		}
		if all = append(all, d); d.arrival != none && all[d.arrival].replaced != nil {
			rename := all[d.arrival]
			d.change = &change{seq: d.seq, call: rename.call, kind: Removed, node: rename.replaced, dropped: d.dropped}
			d.displacement = true
			all = append(all, d)
		}
	}
	return all
}

// nameOrder makes each name go through values that it really had, in order.
type nameOrder struct {
	*pending.Order
	histories map[slot]*nameHistory
	origins   map[int][]int // for each change that takes a name away, what it needs for that
}

// nameHistory is what the next change to a name must wait for. It can skip the latest visit,
// and no earlier one that ended in a departure, which keeps the order linear.
type nameHistory struct {
	settled            []int
	arrival, departure int // of the latest visit, or none
}

func (o nameOrder) history(dir *node, name string) *nameHistory {
	h := o.histories[slot{dir, name}]
	if h == nil {
		h = &nameHistory{arrival: none, departure: none}
		o.histories[slot{dir, name}] = h
	}
	return h
}

func (o nameOrder) arrive(i int, d queuedChange) {
	h := o.history(d.owner, d.added)
	o.Add(i, h.settled...)
	if h.departure != none {
		o.AddGiven(i, h.departure, h.arrival) // if that file has come, it must have gone
		h.settled = []int{h.arrival, h.departure}
	} else if h.arrival != none && !d.skippable() {
		h.settled = []int{h.arrival}
	}
	if h.arrival, h.departure = i, none; !d.skippable() {
		o.Add(i, h.settled...)
		h.settled, h.arrival = []int{i}, none
	}
}

func (o nameOrder) depart(i int, d queuedChange) {
	switch h := o.history(d.owner, d.dropped); {
	case d.shortcut:
		o.origins[i] = o.origins[d.arrival]
	case d.displacement:
		o.Add(i, h.departure)
		h.departure = i
	case d.arrival != none:
		o.origins[i], h.departure = o.origins[d.arrival], i
	default:
		o.origins[i], h.settled = h.settled, []int{i}
	}
	o.Add(i, o.origins[i]...)
}

// landChange lands a change on the names as they are, whichever visits have been skipped.
func (c *crash) landChange(i int, choice pending.Choice) {
	d := &c.changes[i]
	if d.shortcut && choice[d.arrival] {
		return // the rename that replaced the file removes it
	}
	for from := d.arrival; from != none && !choice[from]; from = c.changes[from].arrival {
		d.dropped = c.changes[from].dropped // the name that the file still has, if any
	}
	if c.fs.profile == Posix && d.skippable() {
		d.replaced = c.fs.durableChild(d.owner, d.added)
	}
	c.fs.land(d.owner, d.change)
}

// durableChild returns what a name leads to on the disk, or nil.
func (f *FS) durableChild(dir *node, name string) *node {
	if dir.synced != nil && dir.synced.entries != nil {
		if number, ok := dir.synced.entries.Get(name); ok {
			return f.load(number, dir, name)
		}
	}
	return nil
}

// traceless marks what nobody can miss: shortcuts, and arrivals that replaced nothing, if the
// file has moved on.
func (c *crash) traceless(choice pending.Choice) []bool {
	marks := make([]bool, len(c.changes))
	for i := len(marks) - 1; i >= 0; i-- {
		if from := c.changes[i].arrival; from != none && (choice[i] || marks[i]) && c.changes[from].replaced == nil {
			marks[from] = true
		}
		marks[i] = marks[i] || c.changes[i].shortcut
	}
	return marks
}
