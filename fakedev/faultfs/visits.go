package faultfs

import "github.com/powercut/powercut/fakedev/pending"

// A visit is a file's stay at a name, if its arrival and its departure are both unsynced. Btrfs
// logs where a file is and not where it has been, so under [Posix] a visit can leave no trace:
//
//	create t; rename t f; create t; rename t g    can leave g without f
//	rename a b; rename b c; create a              can leave c, the new a, and the old b
//
// For the first, a departure lands without its arrival. In the second the rename to b has to
// land, to free a, so the file that it displaced is an item of its own.

// findVisits gives each departure its arrival, and puts each displacement after its departure.
func findVisits(changes []queuedChange) []queuedChange {
	all, arrivals := make([]queuedChange, 0, len(changes)), map[slot]int{}
	for _, d := range changes {
		left, entered := slot{d.owner, d.dropped}, slot{d.owner, d.added}
		if arrival, ok := arrivals[left]; ok {
			d.arrival = arrival
		}
		delete(arrivals, left)
		delete(arrivals, entered)
		// To skip one half of a change that lands whole could give a directory two parents.
		if d.added != "" && d.kind != Exchanged && !d.barrier() {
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

// landChange lands a change, whether or not the visit that it ends has begun on the disk.
func (c *crash) landChange(d queuedChange, choice pending.Choice) {
	if d.arrival == none {
		c.fs.land(d.owner, d.change)
		return
	}
	direct := *d.change
	for from := d.arrival; from != none && !choice[from]; from = c.changes[from].arrival {
		direct.dropped = c.changes[from].dropped // the name that the file still has, if any
	}
	c.fs.land(d.owner, &direct)
}

// traceless marks the arrivals that nobody can miss: the file has moved on, and they replaced nothing.
func (c *crash) traceless(choice pending.Choice) []bool {
	marks := make([]bool, len(c.changes))
	for i := len(marks) - 1; i >= 0; i-- {
		if from := c.changes[i].arrival; from != none && (choice[i] || marks[i]) && c.changes[from].replaced == nil {
			marks[from] = true
		}
	}
	return marks
}
