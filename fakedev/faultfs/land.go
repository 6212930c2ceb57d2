package faultfs

import "github.com/powercut/powercut/fakedev/pending"

// land writes the chosen items to the disk, and boots a filesystem from it. That
// uses up the crash.
func (c *crash) land(choice pending.Choice) (*FS, []Loss) {
	var losses []Loss
	for i, d := range c.changes {
		if choice[i] {
			c.fs.land(d.owner, d.change)
		} else if !c.follows(d) {
			losses = append(losses, Loss{i, d.item()})
		}
	}
	for i := range c.files {
		losses = c.landFile(&c.files[i], choice, losses)
	}
	c.dropUnnamed()
	next := boot(c.fs.settings, c.fs.counters, c.fs.disk)
	next.mount()
	return next, losses
}

// landFile lands a file's chosen bytes and length, and appends the other bytes to losses.
func (c *crash) landFile(file *dirtyFile, choice pending.Choice, losses []Loss) []Loss {
	if file.links == 0 && (file.synced == nil || file.synced.links == 0) {
		return losses // deleted, and it stays so
	}
	if file.length != none && choice[file.length] {
		c.fs.landLength(file.node, file.size)
	}
	pieces, kept := file.pieces, choice[file.first:]
	for i, end := 0, 0; i < len(pieces); i = end {
		// A run of adjoining pieces is one loss, or bytes of one block that all land.
		block := pieces[i].block
		for end++; end < len(pieces); end++ {
			if next := pieces[end]; next.from != pieces[end-1].to || kept[end] != kept[i] || kept[i] && next.block != block {
				break
			}
		}
		if !kept[i] {
			losses = append(losses, Loss{file.first + i, file.bytesItem(pieces[i:end])})
			continue
		}
		c.fs.landBytes(file.node, pieces[i].from, pieces[end-1].to)
		// Lengths are written back with whole blocks, not with sectors.
		if c.fs.profile == Ext4 || !c.sectors {
			c.fs.landLength(file.node, min(file.size, (block.index()+1)*BlockSize))
		}
	}
	return losses
}

// dropUnnamed frees what was durable only inside directories whose own names
// were lost.
func (c *crash) dropUnnamed() {
	var lost []*node
	for _, n := range c.fs.loaded {
		if n.dir != nil && n.synced != nil && n.synced.links == 0 {
			lost = append(lost, n)
		}
	}
	for i := 0; i < len(lost); i++ {
		for name, number := range lost[i].synced.names {
			n := c.fs.load(number, lost[i], name)
			if c.fs.disk.unlink(n); n.dir != nil {
				lost = append(lost, n)
			}
		}
	}
}
