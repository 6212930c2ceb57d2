package core

import (
	"hash/crc32"
	"iter"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"
)

// A checksum block is Span granules of an object. Its checksum in a layer
// covers the granules that the layer has, in order, and skips the holes. Data
// is summed with XXH3, which is twice as fast as the CRC32C that metadata has.

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func crc(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

func dataSum(b []byte) uint32 { return uint32(xxh3.Hash(b)) }

// Seal puts the CRC of the rest of b in its first four bytes, and returns it.
func Seal(b []byte) uint32 {
	sum := crc(b[4:])
	le.PutUint32(b, sum)
	return sum
}

// Sealed reports whether b is as [Seal] left it.
func Sealed(b []byte) bool { return le.Uint32(b) == crc(b[4:]) }

// window is a buffer that holds an object's granules from first on.
type window struct {
	buf   []byte
	first int
}

func (w window) slice(first, end int) []byte {
	return w.buf[(first-w.first)*Sector : (end-w.first)*Sector]
}

// sum returns the checksum of the granules in m.
func (w window) sum(m Mask) uint32 {
	var sum uint32
	for first, end := range m.Runs() {
		sum = bits.RotateLeft32(sum, 1) ^ dataSum(w.slice(first, end))
	}
	return sum
}

// checksumBlocks yields the number and the granules of each checksum block that m touches.
func (g *Geometry) checksumBlocks(m Mask) iter.Seq2[int, Mask] {
	return func(yield func(int, Mask) bool) {
		for rest := m; !rest.Empty(); {
			i := rest.First() / g.Span
			block := Range(i*g.Span, min((i+1)*g.Span, g.Granules))
			if !yield(i, block) {
				return
			}
			rest = rest.Without(block)
		}
	}
}

// widen returns m with all the granules that share a checksum with it.
func (g *Geometry) widen(m Mask) Mask {
	if !g.Checksummed || g.Span == 1 {
		return m
	}
	for _, block := range g.checksumBlocks(m) {
		m = m.Or(block)
	}
	return m
}

// sumRange returns the checksum blocks for which r stores a checksum. A record
// that owns a block has them all, so that compaction never changes its size.
func (g *Geometry) sumRange(r *Record) (first, n int) {
	switch {
	case r.Kind == Small:
		first = r.Mask.First() / g.Span
		return first, (r.Mask.End()-1)/g.Span + 1 - first
	case g.Checksummed:
		return 0, (g.Granules + g.Span - 1) / g.Span
	}
	return 0, 0
}

// sumWrite gives a new Big or Small the checksums of its data.
func (g *Geometry) sumWrite(r *Record, data []byte) {
	first, n := g.sumRange(r)
	if n == 0 {
		return
	}
	r.Sums, r.firstSum = make([]uint32, n), first
	w := window{data, r.Mask.First()}
	for i, block := range g.checksumBlocks(r.Mask) {
		r.Sums[i-first] = w.sum(block.And(r.Mask))
	}
}

// resummed returns a block's layer with another mask, and with the checksums
// that cover stale taken afresh from w.
func (g *Geometry) resummed(l Layer, mask, stale Mask, w window) Layer {
	l.Mask = mask
	if g.Checksummed {
		l.Sums = slices.Clone(l.Sums)
		for i, block := range g.checksumBlocks(stale) {
			l.Sums[i] = w.sum(block.And(mask))
		}
	}
	return l
}

// matches reports whether w agrees with the layer's checksums that cover m.
func (g *Geometry) matches(l Layer, m Mask, w window) bool {
	for i, block := range g.checksumBlocks(m) {
		if w.sum(block.And(l.Mask)) != l.Sums[i-l.firstSum] {
			return false
		}
	}
	return true
}
