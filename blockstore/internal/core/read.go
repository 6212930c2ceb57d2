package core

import (
	"fmt"
	"maps"
	"slices"
)

// Found is what a read learns besides the bytes.
type Found struct {
	Exists  bool
	Version uint64
	Bitmap  string
}

// Read fills buf with an object's newest version, from granule first on.
func (s *State) Read(id uint64, first int, buf []byte, done func(Found, error)) {
	o := s.objects[id]
	switch {
	case !o.Exists():
		done(Found{}, nil)
	case o.frozen:
		o.deferred = append(o.deferred, func() { s.Read(id, first, buf, done) })
	default:
		top := o.Chain.Top()
		found := Found{true, top.Version, top.Bitmap}
		ticket := o.startRead()
		s.gather(o.Chain, Range(first, first+len(buf)/Sector), window{buf, first}, func(err error) {
			o.endRead(ticket)
			done(found, err)
		})
	}
}

// Objects returns every object, in order.
func (s *State) Objects() []*Object {
	objects := make([]*Object, 0, len(s.objects))
	for _, id := range slices.Sorted(maps.Keys(s.objects)) {
		objects = append(objects, s.objects[id])
	}
	return objects
}

// gathering is one read of granules that lie in several layers.
type gathering struct {
	*State
	object uint64
	into   window
	parts  Join
	err    error // the first
}

// gather puts the wanted granules of the chain's newest version in a window.
// Each comes from the newest layer that has it.
func (s *State) gather(c Chain, want Mask, into window, done func(error)) {
	g := &gathering{State: s, object: c.Top().Object, into: into}
	for _, r := range slices.Backward(c[c.bottom():]) {
		if take := want.And(r.Mask); !take.Empty() {
			g.readLayer(r.Layer, take)
			want = want.Without(take)
		}
	}
	for first, end := range want.Runs() {
		clear(into.slice(first, end))
	}
	g.parts.Then(func() { done(g.err) })
}

// readLayer reads straight into the window, but for checksum blocks of which
// only a part is wanted.
func (g *gathering) readLayer(l Layer, take Mask) {
	unwanted := g.widen(take).And(l.Mask).Without(take)
	for _, block := range g.checksumBlocks(unwanted) {
		g.readEdge(l, block, take.And(block))
		take = take.Without(block)
	}
	if !take.Empty() {
		g.readVerified(l, take, g.into, g.parts.Add())
	}
}

// readEdge reads a whole checksum block aside, and copies out the part to take.
func (g *gathering) readEdge(l Layer, block, take Mask) {
	buf := g.Disk.Borrow(block.Count())
	aside := window{buf.Bytes, block.First()}
	done := g.parts.Add()
	g.readVerified(l, block.And(l.Mask), aside, func() {
		for first, end := range take.Runs() {
			copy(g.into.slice(first, end), aside.slice(first, end))
		}
		buf.Free()
		done()
	})
}

// readVerified reads m, which is all that the layer has of some checksum blocks.
func (g *gathering) readVerified(l Layer, m Mask, into window, done func()) {
	left := 0
	landed := func(err error) {
		if g.err == nil {
			g.err = err
		}
		if left--; left > 0 {
			return
		}
		if g.err == nil && g.Checksummed && !g.matches(l, m, into) {
			g.err = fmt.Errorf("object %d, granules %d to %d: %w", g.object, m.First(), m.End()-1, ErrChecksum)
		}
		done()
	}
	for first, end := range m.Runs() {
		left++
		g.Disk.Read(l.Origin+int64(first), into.slice(first, end), landed)
	}
}
