package faultfs

import "slices"

// sync is fsync(2) of a file or a directory, or with dataOnly fdatasync(2), for some of its blocks.
func (f *FS) sync(n *node, blocks extent, dataOnly bool) {
	if f.lyingSync {
		return
	}
	seq := n.touched
	if n.dir == nil && dataOnly {
		seq = n.touchedData
	}
	f.commit(n, max(seq, n.lastGrowth(blocks)))
	if n.dir != nil || n.gone() {
		return
	}
	whole := blocks == onwards(0)
	f.disk.editContent(n, func(synced *content) {
		for i := range n.versions {
			if v := &n.versions[i]; v.data == nil && v.from < v.to && blocks.has(v.index()) {
				b := n.blocks.Edit(v.index())
				b.version, b.shared = 0, int32(len(b.data))
				synced.set(v.index(), b.data)
				synced.size = max(synced.size, v.reach)
			}
		}
		// XFS and btrfs record a length only once the write that reached it has succeeded.
		if whole && (f.profile == Ext4 || !n.hasFailedWrites(blocks)) {
			synced.size = n.size
		}
		synced.keepReserved(&n.content)
	})
	if whole && n.failures == 0 {
		clear(n.versions)
		n.versions = n.versions[:0]
	} else {
		n.forgetWritten(blocks)
	}
	if whole && len(n.versions) == 0 {
		n.rewrites, n.stops = 0, nil
		f.dirty.remove(n)
	}
}

// lastGrowth returns the last change before a write to those blocks took space or grew the
// file. Ext4 journals that only when it writes the block, so a sync of other blocks need not.
func (n *node) lastGrowth(blocks extent) (seq uint64) {
	for i := range n.versions {
		if v := &n.versions[i]; v.grew && blocks.has(v.index()) {
			seq = max(seq, v.after)
		}
	}
	return seq
}

// forgetWritten drops the versions of the blocks that a sync has just written.
func (n *node) forgetWritten(blocks extent) {
	written := map[int64]bool{}
	for i := range n.versions {
		if v := &n.versions[i]; v.data == nil && v.from < v.to && blocks.has(v.index()) {
			written[v.index()] = true
		}
	}
	n.keepVersions(func(v *version) bool { return !written[v.index()] })
}

// syncAll is syncfs(2).
func (f *FS) syncAll() {
	if f.lyingSync {
		return
	}
	f.landThrough(f.lastSeq)
	for _, n := range slices.Clone(f.dirty.nodes) {
		f.sync(n, onwards(0), false)
	}
}

// landBytes writes a range of one block to the disk, as a version has it.
func (f *FS) landBytes(n *node, v *version, from, to int64) {
	index, data := v.index(), v.data
	if data == nil {
		data = n.dataOf(index)
	}
	f.disk.editContent(n, func(synced *content) {
		if start, end := int(from%BlockSize), int(to-index*BlockSize); start > 0 || end < max(len(data), len(synced.dataOf(index))) {
			mixed := make([]byte, max(len(synced.dataOf(index)), min(end, len(data))))
			copy(mixed, synced.dataOf(index))
			clear(mixed[min(start, len(mixed)):min(end, len(mixed))])
			if start < len(data) {
				copy(mixed[start:], data[start:min(end, len(data))])
			}
			data = mixed
		}
		synced.set(index, data)
	})
}

// tear lands the first keep bytes past the durable length of a file.
func (f *FS) tear(n *node, keep int64) {
	f.commit(n, max(n.touched, n.lastGrowth(onwards(0))))
	f.disk.editContent(n, (*content).trim)
	start := f.disk.edit(n).size
	end := start + min(keep, n.size-start)
	torn, oldest := covering(start, end), map[int64]int64{}
	n.keepVersions(func(v *version) bool {
		index := v.index()
		if !torn.has(index) {
			return true
		}
		// What has landed stays, so the older versions of a block merge into its latest.
		if from, ok := oldest[index]; ok {
			v.from = min(v.from, from)
		}
		if oldest[index] = v.from; v.data != nil {
			return false
		}
		b := n.blocks.Edit(index)
		b.shared, v.fresh, v.to = int32(len(b.data)), false, index*BlockSize+int64(len(b.data))
		f.landBytes(n, v, max(start, index*BlockSize), min(end, (index+1)*BlockSize))
		if v.from >= start {
			v.from = max(v.from, end)
		}
		return v.from < v.to
	})
	f.disk.editContent(n, func(synced *content) { synced.size = end })
}
