package faultfs

import (
	"sort"

	"github.com/powercut/powercut/fakedev/pending"
)

// order returns what each item needs. The rules in this file are all the order there is.
func (c *crash) order() (o pending.Order) {
	c.orderChanges(&o)
	for i := range c.files {
		c.orderWrites(&o, &c.files[i])
	}
	return o
}

type slot struct {
	dir  *node
	name string
}

// aspect is a node's attributes, or else its size and blocks. Each changes in order.
type aspect struct {
	node       *node
	attributes bool
}

func (c *crash) orderChanges(o *pending.Order) {
	owned := map[*node][]int{} // the changes that wait in each node, oldest first
	lastOwn := map[aspect]int{}
	lastNaming := map[*node]int{} // the latest change that names each directory
	barrier := 0                  // the latest change that needs all before it, or under Posix all names of directories
	names := nameOrder{o, map[slot]*nameHistory{}, map[int][]int{}}
	for i, d := range c.changes {
		secondHalf := i > 0 && c.changes[i-1].seq == d.seq
		if secondHalf && c.follows(d) {
			o.Add(i-1, i)
			o.Add(i, i-1)
		}
		if c.fs.profile == Ext4 || d.barrier() {
			for ; barrier < i; barrier++ {
				if earlier := c.changes[barrier]; c.fs.profile == Ext4 || earlier.barrier() || earlier.ofName() && earlier.node.dir != nil {
					o.Add(i, barrier)
				}
			}
		}
		owned[d.owner] = append(owned[d.owner], i)
		if c.fs.profile == Ext4 {
			continue
		}
		if !d.ofName() {
			own := aspect{d.owner, d.kind == Attributed}
			if earlier, ok := lastOwn[own]; ok {
				o.Add(i, earlier)
			}
			lastOwn[own] = i
			continue
		}
		if d.added != "" {
			names.arrive(i, d)
		}
		if d.dropped != "" {
			names.depart(i, d)
		}
		o.Add(i, owned[d.deletedDir()]...)
		// No crash takes a file's old name without giving it the new one, whole path and all.
		if d.kind == MovedOut && !d.barrier() {
			if d.node.links == 0 { // unless the file has been deleted since
				continue
			}
			if secondHalf {
				o.Add(i, i-1)
			}
			for dir := d.move.into; dir != nil; dir = dir.parent {
				if naming, ok := lastNaming[dir]; ok {
					o.Add(i, naming)
				}
			}
		}
		if d.node.dir != nil {
			lastNaming[d.node] = i
		}
	}
}

// orderWrites lets a block that is on the disk be overwritten at any time, whatever else is
// pending: also a truncation, whose old bytes then show around the new.
func (c *crash) orderWrites(o *pending.Order, file *dirtyFile) {
	// On ext4 a new block and a new length are journal entries like any other.
	journalled := func(item int, v *version) {
		if c.fs.profile != Ext4 {
			return
		}
		if n := sort.Search(len(c.changes), func(j int) bool { return c.changes[j].seq > v.after }); n > 0 {
			o.Add(item, n-1)
		}
	}
	for i, p := range file.pieces {
		if p.previous != none {
			o.Add(file.firstPiece+i, file.firstPiece+p.previous)
		}
		if p.fresh {
			journalled(file.firstPiece+i, p.version)
		}
	}
	for i, l := range file.lengths {
		if i > 0 && file.lengths[i-1].truncation == l.truncation {
			o.Add(file.firstLength+i, file.firstLength+i-1)
		} else if l.truncation != none && c.fs.profile == Ext4 { // btrfs can log a length over the old bytes
			o.Add(file.firstLength+i, l.truncation)
		}
		journalled(file.firstLength+i, l.by)
	}
}

// follows reports the second half of a rename or an exchange that lands whole.
func (c *crash) follows(d queuedChange) bool {
	return d.half == 1 && (d.kind == Exchanged || d.barrier() || c.fs.profile == Ext4)
}
