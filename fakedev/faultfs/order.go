package faultfs

import "slices"

// needs is what the survivors of a crash, seen newest first, require of the
// changes that were made before them. These rules are all the order there is.
type needs struct {
	through uint64          // every change up to this seq
	moveIn  uint64          // the first half of the rename with this seq
	slots   map[slot]bool   // the changes to these names
	owners  map[*node]bool  // the changes that wait in these nodes
	named   map[*node]bool  // the changes that name these directories
	reach   map[*node]int64 // the truncations of these files below an offset
}

type slot struct {
	dir  *node
	name string
}

// keepPrerequisites adds to the draws whatever a survivor cannot do without.
func (c *crash) keepPrerequisites() {
	ordered := c.fs.profile == Ext4
	need := needs{
		slots: map[slot]bool{}, owners: map[*node]bool{},
		named: map[*node]bool{}, reach: map[*node]int64{},
	}
	for _, file := range c.files {
		need.addFile(file, ordered)
	}
	for i := range slices.Backward(c.changes) {
		d := &c.changes[i]
		if d.keep = d.keep || need.has(d); d.keep {
			need.addChange(d, ordered)
		}
	}
	for i := range c.changes {
		d := &c.changes[i]
		d.keep = d.keep || d.seq <= need.through
	}
}

func (need *needs) addFile(file drawnFile, ordered bool) {
	if file.keepLength {
		need.owners[file.node] = true
	}
	var reach int64
	for _, p := range file.pieces {
		if !p.keep {
			continue
		}
		// New bytes never mix with those that a truncation cut away.
		reach = (p.index() + 1) * BlockSize
		if ordered { // a longer file is a journal entry like any other
			need.through = max(need.through, p.after)
		}
	}
	need.reach[file.node] = reach
}

func (need *needs) addChange(d *drawnChange, ordered bool) {
	if ordered || d.barrier() {
		need.through = max(need.through, d.seq)
		return
	}
	if d.kind == resized {
		need.owners[d.owner] = true
		return
	}
	// A name goes through the values that it really had, in order.
	for _, name := range [...]string{d.added, d.dropped} {
		if name != "" {
			need.slots[slot{d.owner, name}] = true
		}
	}
	if dir := d.deletedDir(); dir != nil {
		need.owners[dir] = true
	}
	// No draw takes a file's old name without giving it the new one.
	if d.kind == movedOut {
		need.moveIn = d.seq
		for dir := d.move.into; dir != nil; dir = dir.parent {
			need.named[dir] = true
		}
	}
}

func (need *needs) has(d *drawnChange) bool {
	if d.seq <= need.through || d.seq == need.moveIn || need.owners[d.owner] {
		return true
	}
	if d.kind == resized {
		return d.low < need.reach[d.owner]
	}
	return need.slots[slot{d.owner, d.added}] || need.slots[slot{d.owner, d.dropped}] || need.named[d.node]
}
