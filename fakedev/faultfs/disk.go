package faultfs

import (
	"github.com/tidwall/btree"

	"github.com/powercut/powercut/fakedev/faultfs/internal/cow"
)

// disk is all that is durable. Copies of a filesystem share it until they
// change it, which is why a crash does not pay for what is stored.
type disk struct {
	records    cow.Array[*record] // by node number; only those with a durable name
	tag        cow.Tag            // of the records that no copy shares
	usedBlocks int64
}

// record is the durable state of one file or directory.
type record struct {
	tag cow.Tag
	attributes
	links   int32 // durable names
	modTime int64
	content
	entries *btree.Map[string, int64] // of a directory; nil until it has one
}

// edit returns n's record, ready to be changed.
func (d *disk) edit(n *node) *record {
	r := n.synced
	if r != nil && r.tag == d.tag {
		return r
	}
	r = &record{attributes: n.attributes, modTime: n.modTime}
	if shared := n.synced; shared != nil {
		*r = *shared
		r.content = shared.borrow()
		if shared.entries != nil {
			entries := *shared.entries // Copy writes to its receiver, which others may be reading
			r.entries = entries.Copy()
		}
	}
	r.tag, n.synced = d.tag, r
	if r.links > 0 {
		*d.records.Edit(n.number) = r
	}
	return r
}

// editContent lets change alter n's durable bytes.
func (d *disk) editContent(n *node, change func(*content)) {
	r := d.edit(n)
	before := r.space
	change(&r.content)
	r.modTime = n.modTime
	if r.links > 0 {
		d.usedBlocks += r.space - before
	}
}

// addName makes a name in dir durable.
func (d *disk) addName(dir *node, name string, n *node) {
	parent := d.edit(dir)
	if parent.entries == nil {
		parent.entries = new(btree.Map[string, int64])
	}
	parent.entries.Set(name, n.number)
	r := d.edit(n)
	if r.links++; r.links == 1 {
		*d.records.Edit(n.number) = r
		d.usedBlocks += r.space
	}
}

// removeName makes the removal of n's name from dir durable.
func (d *disk) removeName(dir *node, name string, n *node) {
	d.edit(dir).entries.Delete(name)
	d.unlink(n)
}

func (d *disk) unlink(n *node) {
	r := d.edit(n)
	if r.links--; r.links == 0 {
		*d.records.Edit(n.number) = nil
		d.usedBlocks -= r.space
	}
}

// names yields a directory's durable entries.
func (r *record) names(yield func(name string, number int64) bool) {
	if r != nil && r.entries != nil {
		r.entries.Scan(yield)
	}
}
