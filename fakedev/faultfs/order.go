package faultfs

import (
	"sort"

	"github.com/powercut/powercut/fakedev/pending"
)

// order returns what each item needs. The rules in this file are all the order there is.
func (c *crash) order() (o pending.Order) {
	owned := map[*node][]int{} // the changes that wait in each node, oldest first
	c.orderChanges(&o, owned)
	for i := range c.files {
		c.orderBytes(&o, &c.files[i], owned[c.files[i].node])
	}
	for _, file := range c.files {
		if file.length != none {
			o.Add(file.length, last(owned[file.node])...)
		}
	}
	return o
}

type slot struct {
	dir  *node
	name string
}

func (c *crash) orderChanges(o *pending.Order, owned map[*node][]int) {
	lastAt := map[slot]int{}      // the latest change to each name
	lastNaming := map[*node]int{} // the latest change that names each directory
	barrier := 0                  // the latest change that needs all before it
	for i, d := range c.changes {
		secondHalf := i > 0 && c.changes[i-1].seq == d.seq
		if secondHalf && c.follows(d) {
			o.Add(i-1, i)
		}
		if c.fs.profile == Ext4 || d.barrier() {
			for ; barrier < i; barrier++ {
				o.Add(i, barrier)
			}
		}
		if d.kind == Resized {
			o.Add(i, last(owned[d.owner])...)
		}
		owned[d.owner] = append(owned[d.owner], i)
		if c.fs.profile == Ext4 || d.kind == Resized {
			continue
		}
		// A name goes through the values that it really had, in order.
		for _, name := range [...]string{d.added, d.dropped} {
			if earlier, ok := lastAt[slot{d.owner, name}]; ok && name != "" {
				o.Add(i, earlier)
			}
			lastAt[slot{d.owner, name}] = i
		}
		o.Add(i, owned[d.deletedDir()]...)
		// No crash takes a file's old name without giving it the new one, whole path and all.
		if d.kind == MovedOut && !d.barrier() {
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

// orderBytes keeps new bytes from mixing with those that a truncation cut away: a
// block needs the last truncation that reached below its end.
func (c *crash) orderBytes(o *pending.Order, file *dirtyFile, truncations []int) {
	// Going down the file, each block's truncation is no later than the one before.
	for i := len(file.pieces) - 1; i >= 0; i-- {
		block := file.pieces[i].block
		for len(truncations) > 0 && c.changes[last(truncations)[0]].low >= (block.index()+1)*BlockSize {
			truncations = truncations[:len(truncations)-1]
		}
		o.Add(file.first+i, last(truncations)...)
		if c.fs.profile == Ext4 { // a longer file is a journal entry like any other
			if n := sort.Search(len(c.changes), func(j int) bool { return c.changes[j].seq > block.after }); n > 0 {
				o.Add(file.first+i, n-1)
			}
		}
	}
}

// follows reports the second half of a rename that lands whole.
func (c *crash) follows(d queuedChange) bool {
	return d.kind == MovedOut && (d.barrier() || c.fs.profile == Ext4)
}

// last returns the last of items, if there is one.
func last(items []int) []int { return items[max(len(items)-1, 0):] }
