package core

import (
	"iter"
	"math/bits"
)

// MaxGranules is the most granules that an object can have.
const MaxGranules = 128

// Mask is a set of an object's granules.
type Mask struct{ lo, hi uint64 }

// Range returns the granules from first up to, but not including, end.
func Range(first, end int) Mask { return below(end).Without(below(first)) }

func below(n int) Mask {
	if n < 64 {
		return Mask{1<<n - 1, 0}
	}
	return Mask{^uint64(0), 1<<(n-64) - 1}
}

// Or returns the union.
func (m Mask) Or(o Mask) Mask { return Mask{m.lo | o.lo, m.hi | o.hi} }

// And returns the intersection.
func (m Mask) And(o Mask) Mask { return Mask{m.lo & o.lo, m.hi & o.hi} }

// Without returns the difference.
func (m Mask) Without(o Mask) Mask { return Mask{m.lo &^ o.lo, m.hi &^ o.hi} }

// Empty reports whether the set has no granule.
func (m Mask) Empty() bool { return m == Mask{} }

// Count returns the number of granules.
func (m Mask) Count() int { return bits.OnesCount64(m.lo) + bits.OnesCount64(m.hi) }

// First returns the lowest granule, or MaxGranules if there is none.
func (m Mask) First() int {
	if m.lo != 0 {
		return bits.TrailingZeros64(m.lo)
	}
	return 64 + bits.TrailingZeros64(m.hi)
}

// End returns one more than the highest granule, or 0 if there is none.
func (m Mask) End() int {
	if m.hi != 0 {
		return 64 + bits.Len64(m.hi)
	}
	return bits.Len64(m.lo)
}

// Runs yields the first and the end of each stretch of adjacent granules.
func (m Mask) Runs() iter.Seq2[int, int] {
	return func(yield func(first, end int) bool) {
		for rest := m; !rest.Empty(); {
			first := rest.First()
			end := Range(first, MaxGranules).Without(rest).First()
			if !yield(first, end) {
				return
			}
			rest = rest.Without(below(end))
		}
	}
}
