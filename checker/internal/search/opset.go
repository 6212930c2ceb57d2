package search

import (
	"iter"
	"math/bits"
)

// maxOps is the most operations that one window can hold.
const maxOps = 256

// opSet is a set of indexes into a window's operations.
type opSet [maxOps / 64]uint64

func (s *opSet) add(i int)      { s[i/64] |= 1 << (i % 64) }
func (s *opSet) has(i int) bool { return s[i/64]&(1<<(i%64)) != 0 }

// covers reports whether every member of t is in s.
func (s *opSet) covers(t *opSet) bool {
	return t[0]&^s[0]|t[1]&^s[1]|t[2]&^s[2]|t[3]&^s[3] == 0
}

// except yields the members of s that are not in t, in ascending order.
func (s *opSet) except(t *opSet) iter.Seq[int] {
	return func(yield func(int) bool) {
		for w := range s {
			for word := s[w] &^ t[w]; word != 0; word &= word - 1 {
				if !yield(w*64 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}
