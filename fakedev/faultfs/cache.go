package faultfs

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"
)

// node is a file or directory as programs see it. It is read from the disk when
// it is first looked up. Applying its pending changes to its record, in order,
// and then its spans, gives its present state.
type node struct {
	number  int64
	mode    fs.FileMode
	links   int32    // names
	refs    int32    // pending changes that add or remove one of its names
	opens   int32    // open Files
	places  [2]int32 // in FS.queued and FS.dirty
	parent  *node    // with name, its path; for a file with several, one that it has had
	name    string
	modTime int64
	touched uint64 // the last change that Ext4 commits when this node is synced

	synced  *record // nil while nothing of it is durable
	pending []change

	content
	spans []span

	dir *directory // nil for a file
}

// directory overlays the entries in its node's record.
type directory struct {
	children map[string]*node
	removed  map[string]bool // names that the record may still have
	complete bool            // children has every entry

	listing []fs.DirEntry // sorted; nil until asked for
	patches int           // to listing, since it was last asked for
}

// maxPatches is how many changes a listing follows before a new sort is cheaper.
const maxPatches = 32

// span is the unsynced part of one block.
type span struct {
	from, to int64  // offsets in the file
	after    uint64 // the last change made before the block took space or grew the file

	// The last write to the block. A whole Call would slow small appends.
	number         uint64
	name           string
	offset, length int64
}

func (s *span) call() Call {
	return Call{Number: s.number, Op: OpWrite, Name: s.name, Offset: s.offset, Length: s.length}
}

func (s *span) index() int64 { return s.from / BlockSize }

// nodeSet is an unordered set. Each member knows its own place in it.
type nodeSet struct {
	nodes []*node
	which int // index into node.places
}

func (s *nodeSet) add(n *node) {
	if n.places[s.which] == 0 {
		s.nodes = append(s.nodes, n)
		n.places[s.which] = int32(len(s.nodes))
	}
}

// remove moves the last member into n's place.
func (s *nodeSet) remove(n *node) {
	place, last := n.places[s.which], len(s.nodes)-1
	if place == 0 {
		return
	}
	s.nodes[place-1] = s.nodes[last]
	s.nodes[last].places[s.which] = place
	s.nodes[last], s.nodes = nil, s.nodes[:last]
	n.places[s.which] = 0
}

// load returns the node that the disk knows by number.
func (f *FS) load(number int64, parent *node, name string) *node {
	if n := f.loaded[number]; n != nil {
		return n
	}
	r := *f.disk.records.Get(number)
	n := &node{
		number: number, mode: r.mode, links: r.links, parent: parent, name: name,
		modTime: r.modTime, synced: r, content: r.borrow(),
	}
	if r.mode.IsDir() {
		n.dir = newDirectory(false)
	}
	f.loaded[number] = n
	return n
}

func newDirectory(complete bool) *directory {
	return &directory{children: map[string]*node{}, complete: complete}
}

// path names n in calls and losses.
func (n *node) path() string {
	if n.parent == nil {
		return "."
	}
	return n.parent.join(n.name)
}

func (n *node) join(name string) string { return path.Join(n.path(), name) }

// gone reports that no crash can bring n back.
func (n *node) gone() bool { return n.links == 0 && n.refs == 0 }

// child returns the entry of a directory, or nil.
func (f *FS) child(dir *node, name string) *node {
	d := dir.dir
	if n := d.children[name]; n != nil || d.complete {
		return n
	}
	if d.removed[name] || dir.synced == nil || dir.synced.entries == nil {
		return nil
	}
	number, ok := dir.synced.entries.Get(name)
	if !ok {
		return nil
	}
	d.children[name] = f.load(number, dir, name)
	return d.children[name]
}

// children returns every entry of a directory.
func (f *FS) children(dir *node) map[string]*node {
	if d := dir.dir; !d.complete {
		for name := range dir.synced.names {
			f.child(dir, name)
		}
		d.complete, d.removed = true, nil
	}
	return dir.dir.children
}

// list returns a directory's entries, sorted by name.
func (f *FS) list(dir *node) []fs.DirEntry {
	d := dir.dir
	if d.listing == nil {
		d.listing = make([]fs.DirEntry, 0, len(f.children(dir)))
		for name, n := range d.children {
			d.listing = append(d.listing, &dirEntry{name, Node{f, n}})
		}
		slices.SortFunc(d.listing, func(a, b fs.DirEntry) int { return compareName(a, b.Name()) })
	}
	d.patches = 0
	return slices.Clone(d.listing)
}

func compareName(e fs.DirEntry, name string) int { return strings.Compare(e.Name(), name) }

// setChild points an entry at n, or with nil removes it.
func (f *FS) setChild(dir *node, name string, n *node) {
	d := dir.dir
	if d.listing != nil {
		f.patchListing(d, name, n)
	}
	if n != nil {
		d.children[name] = n
		return
	}
	delete(d.children, name)
	if !d.complete {
		if d.removed == nil {
			d.removed = map[string]bool{}
		}
		d.removed[name] = true
	}
}

func (f *FS) patchListing(d *directory, name string, n *node) {
	if d.patches++; d.patches > maxPatches {
		d.listing = nil
		return
	}
	i, found := slices.BinarySearchFunc(d.listing, name, compareName)
	if found {
		d.listing = slices.Delete(d.listing, i, i+1)
	}
	if n != nil {
		d.listing = slices.Insert(d.listing, i, fs.DirEntry(&dirEntry{name, Node{f, n}}))
	}
}

// write stores p in the cache, or as much of it as there is room for.
func (f *FS) write(n *node, p []byte, off int64) (written int, err error) {
	if off > maxFileSize-int64(len(p)) {
		return 0, syscall.EFBIG
	}
	for written < len(p) && err == nil {
		part := p[written:min(len(p), written+BlockSize-int(off%BlockSize))]
		if err = f.writeBlock(n, part, off); err == nil {
			written += len(part)
			off += int64(len(part))
		}
	}
	if written > 0 {
		n.modTime = f.tick()
		if !n.gone() {
			f.dirty.add(n)
		}
	}
	return written, err
}

func (f *FS) writeBlock(n *node, part []byte, off int64) error {
	b := n.blocks.Edit(off / BlockSize)
	hole, end := b.data == nil, off+int64(len(part))
	if hole {
		if n.stored >= n.reserved {
			if !f.fits(1) {
				return syscall.ENOSPC
			}
			f.charge(n, 1)
		}
		n.stored++
	}
	b.store(part, int(off%BlockSize), n.blocks.Tag(), off < BlockSize)
	if b.span == 0 {
		n.spans = append(n.spans, span{}) // filled in place, which is quicker than copying it in
		b.span = int32(len(n.spans))
		n.spans[b.span-1].from = off
	}
	s := &n.spans[b.span-1]
	s.from, s.to = min(s.from, off), max(s.to, end)
	s.number, s.name, s.offset, s.length = f.current.Number, f.current.Name, f.current.Offset, f.current.Length
	if hole || end > n.size {
		s.after, n.touched = f.lastSeq, f.lastSeq
		n.size = max(n.size, end)
	}
	return nil
}

func (f *FS) truncate(n *node, size int64) error {
	switch {
	case n.dir != nil:
		return syscall.EISDIR
	case size < 0:
		return syscall.EINVAL
	case size > maxFileSize:
		return syscall.EFBIG
	}
	before, space := n.size, n.space()
	n.resize(size)
	n.modTime = f.tick()
	f.charge(n, n.space()-space)
	if size < before {
		n.keepSpans(func(s *span) { s.to = min(s.to, size) })
	}
	if size != before && !n.gone() {
		f.lastSeq++
		f.enqueue(n, &change{kind: Resized, size: size, low: min(size, before)})
	}
	return nil
}

// keepSpans lets trim narrow each span, and drops those that become empty.
func (n *node) keepSpans(trim func(*span)) {
	kept := n.spans[:0]
	for _, s := range n.spans {
		index, place := s.index(), 0
		if trim(&s); s.from < s.to {
			kept = append(kept, s)
			place = len(kept)
		}
		if b := n.blocks.Get(index); b != nil && b.data != nil && int(b.span) != place {
			n.blocks.Edit(index).span = int32(place)
		}
	}
	n.spans = kept
}

// allocate reserves space for the file's first size bytes.
func (f *FS) allocate(n *node, size int64) error {
	if size > maxFileSize {
		return syscall.EFBIG
	}
	more := max(blocksFor(size)-n.space(), 0)
	if !f.fits(more) {
		return syscall.ENOSPC
	}
	f.charge(n, more)
	n.reserved = max(n.reserved, blocksFor(size))
	if !n.gone() {
		f.dirty.add(n)
	}
	return nil
}
