package faultfs

import (
	"bytes"
	"io/fs"
	"iter"
	"path"

	"github.com/zeebo/xxh3"

	"github.com/powercut/powercut/fakedev/faultfs/internal/cow"
)

// Summary tells apart what names lead to. Its zero value is that of a name that leads to nothing.
type Summary struct {
	Exists bool
	Mode   fs.FileMode
	// Size and Digest are those of a file's bytes, or of a symbolic link's target.
	Size   int64
	Digest uint64
	// Attributes is a digest of the mode, the owner and the extended attributes.
	Attributes uint64

	content *content
	target  string
}

// Head returns the first bytes, at most that many.
func (s Summary) Head(most int) string {
	if s.target != "" || !s.Exists {
		return s.target[:min(len(s.target), most)]
	}
	head := make([]byte, min(s.Size, int64(most)))
	s.content.read(head, 0)
	return string(head)
}

// summarize takes content that nobody will change. It reads only the blocks that no
// earlier summary has.
func summarize(a attributes, c *content) Summary {
	s := Summary{Exists: true, Mode: a.mode, Size: c.size + int64(len(a.target)), content: c, target: a.target}
	s.Digest = c.blocks.Sum(func(index int64, b *block) uint64 {
		if data := bytes.TrimRight(b.data, "\x00"); len(data) > 0 {
			return xxh3.HashSeed(data, uint64(index))
		}
		return 0
	})
	if a.target != "" {
		s.Digest = xxh3.HashString(a.target)
	}
	s.Attributes = uint64(a.mode) ^ (uint64(a.owner.UID)<<32|uint64(a.owner.GID))*0x9e3779b97f4a7c15
	for name, value := range a.extended {
		s.Attributes += xxh3.HashStringSeed(value, xxh3.HashString(name))
	}
	return s
}

// Summaries yields what is at a path and below it, as programs see it. It follows no link
// at the end of the path. Rules and hooks do not see it, and the loop must not call f.
func (f *FS) Summaries(name string) iter.Seq2[string, Summary] {
	return func(yield func(string, Summary) bool) {
		f.mu.Lock()
		defer f.mu.Unlock()
		var walk func(string, *node) bool
		walk = func(name string, n *node) bool {
			n.content = n.borrow()
			if !yield(name, summarize(n.attributes, new(n.content))) {
				return false
			}
			if n.dir != nil {
				for base, child := range f.children(n) {
					if !walk(path.Join(name, base), child) {
						return false
					}
				}
			}
			return true
		}
		var e entry
		if f.find(&e, f.root, name) == nil {
			walk(path.Clean(name), e.node)
		}
	}
}

// Difference is a name that two filesystems do not share.
type Difference struct {
	Name    string
	Was, Is Summary
	// Rewritten says that it leads to another file, or to one with another modification time.
	Rewritten bool
}

// Differences compares what is durable with what is in base. It yields every name that
// differs, in no set order, and may yield some that are the same. Between copies of one
// filesystem it reads no file that they share, and returns how many names it has passed.
func (f *FS) Differences(base *FS, yield func(*Difference)) (names int) {
	c := comparison{was: base.durable(), is: f.durable(), yield: yield}
	c.compare("", ".", rootNumber, rootNumber)
	return c.names
}

// durable returns the disk's records, which nothing changes from now on.
func (f *FS) durable() cow.Array[*record] {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.disk.records, f.disk.tag = f.disk.records.Borrow(), cow.NewTag()
	return f.disk.records
}

type comparison struct {
	was, is cow.Array[*record]
	yield   func(*Difference)
	names   int
	found   Difference
}

// compare takes what a name in dir leads to on each side, as a node's number or 0. A
// directory's path ends in a slash, and the root's is empty.
func (c *comparison) compare(dir, name string, wasNumber, isNumber int64) {
	c.names++
	was, is := recordAt(&c.was, wasNumber), recordAt(&c.is, isNumber)
	if was != is {
		d := &c.found
		*d = Difference{Name: dir + name, Was: was.summary(), Is: is.summary()}
		d.Rewritten = was == nil || is == nil || wasNumber != isNumber || was.modTime != is.modTime
		c.yield(d)
	}
	if (was == nil || was.entries == nil) && (is == nil || is.entries == nil) {
		return
	}
	if name != "." {
		dir += name + "/"
	}
	shared := 0
	for child, number := range is.names {
		old := number
		if was != is {
			old = was.entry(child)
		}
		if c.compare(dir, child, old, number); old != 0 {
			shared++
		}
	}
	if was == nil || was.entries == nil || was.entries.Len() == shared {
		return
	}
	for child, number := range was.names {
		if is.entry(child) == 0 {
			c.compare(dir, child, number, 0)
		}
	}
}

func recordAt(records *cow.Array[*record], number int64) *record {
	if number == 0 {
		return nil
	}
	return *records.Get(number)
}

// entry returns the number that a durable name leads to, or 0.
func (r *record) entry(name string) (number int64) {
	if r != nil && r.entries != nil {
		number, _ = r.entries.Get(name)
	}
	return number
}

func (r *record) summary() Summary {
	if r == nil {
		return Summary{}
	}
	return summarize(r.attributes, &r.content)
}

// Unsynced estimates how much is unsynced, as a count of nodes, changes and blocks. That is
// what a copy costs.
func (f *FS) Unsynced() (count int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, n := range f.dirty.nodes {
		count += 1 + len(n.versions)
	}
	for _, n := range f.queued.nodes {
		count += 1 + 2*len(n.pending)
	}
	return count
}
