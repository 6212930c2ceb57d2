package faultfs

import (
	"io/fs"
	"path"
	"slices"
	"strings"
)

// node is a file or directory as programs see it. It is read from the disk when
// it is first looked up. Applying its pending changes to its record, in order,
// and then its versions, gives its present state.
type node struct {
	number int64
	attributes
	links   int32    // names
	refs    int32    // pending changes that add or remove one of its names
	opens   int32    // open Files
	places  [2]int32 // in FS.queued and FS.dirty
	parent  *node    // with name, its path; for a file with several, one that it has had
	name    string
	modTime int64
	// The last change that an fsync of the node commits, and that an fdatasync does.
	touched, touchedData uint64

	synced  *record // nil while nothing of it is durable
	pending []change

	content
	versions  []version // oldest first
	stops     []length  // see noteStop
	rewrites  uint32    // of unsynced blocks, since the last sync
	failures  uint32    // of syncs
	anonymous bool      // made by O_TMPFILE, and yet to be linked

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
		number: number, attributes: r.attributes, links: r.links, parent: parent, name: name,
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
func (n *node) gone() bool { return n.links == 0 && n.refs == 0 && !n.anonymous }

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
