package core

import "github.com/bits-and-blooms/bitset"

// Allocator hands out runs of units, lowest first: freed space is reused at
// once, and the part of the disk that recovery reads stays small.
type Allocator struct {
	used       bitset.BitSet // grows on demand
	size, free int64
}

// NewAllocator returns an allocator of size free units.
func NewAllocator(size int64) *Allocator { return &Allocator{size: size, free: size} }

// Full reports whether every unit is taken.
func (a *Allocator) Full() bool { return a.free == 0 }

// Used returns how many units are taken.
func (a *Allocator) Used() int64 { return a.size - a.free }

// Take allocates the lowest n adjacent free units.
func (a *Allocator) Take(n int64) (start int64, ok bool) {
	for from := uint(0); ; {
		gap, found := a.used.NextClear(from)
		if !found {
			gap = max(from, a.used.Len())
		}
		end, bounded := a.used.NextSet(gap)
		if !bounded || int64(end-gap) >= n {
			return int64(gap), a.Claim(int64(gap), n)
		}
		from = end
	}
}

// Claim allocates the given units, unless one is taken or out of range.
func (a *Allocator) Claim(start, n int64) bool {
	if next, ok := a.used.NextSet(uint(start)); start+n > a.size || ok && int64(next) < start+n {
		return false
	}
	for i := start + n - 1; i >= start; i-- {
		a.used.Set(uint(i))
	}
	a.free -= n
	return true
}

// Free gives units back.
func (a *Allocator) Free(start, n int64) {
	for i := range n {
		a.used.Clear(uint(start + i))
	}
	a.free += n
}
