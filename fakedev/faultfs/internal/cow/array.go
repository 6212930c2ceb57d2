// Package cow provides a sparse array that is copied in constant time.
package cow

import (
	"iter"
	"slices"
	"sync/atomic"
)

const (
	digitBits = 6
	digitMask = 1<<digitBits - 1
)

// Tag marks memory that one owner alone may change. Zero is nobody's.
type Tag uint64

var lastTag atomic.Uint64

// NewTag returns a tag that nothing carries yet.
func NewTag() Tag { return Tag(lastTag.Add(1)) }

// Array is a radix tree indexed from 0, whose copies share every branch that
// neither has changed. The zero value holds the zero T at every index.
type Array[T any] struct {
	root  *branch[T]
	tag   Tag
	shift uint8 // of the root's digit; 0 when the root is a leaf
}

type branch[T any] struct {
	tag   Tag
	kids  []*branch[T]
	items []T
	sum   atomic.Uint64 // by Sum; 0 until that is known
}

// Borrow returns a copy of a, which itself must never be edited again. To go on
// editing both, replace the original with a second Borrow.
func (a Array[T]) Borrow() Array[T] {
	a.tag = 0
	return a
}

// Tag is the mark of what this copy alone owns. It is set by the first Edit.
func (a *Array[T]) Tag() Tag { return a.tag }

// Get returns item i for reading. Nil stands for the zero T.
func (a *Array[T]) Get(i int64) *T {
	b := a.root
	if b == nil || i>>(a.shift&63) > digitMask {
		return nil
	}
	for shift := a.shift; shift > 0; shift -= digitBits {
		digit := int(i >> (shift & 63) & digitMask)
		if digit >= len(b.kids) || b.kids[digit] == nil {
			return nil
		}
		b = b.kids[digit]
	}
	if digit := int(i & digitMask); digit < len(b.items) {
		return &b.items[digit]
	}
	return nil
}

// Edit returns item i for writing. The pointer is good until the next change.
func (a *Array[T]) Edit(i int64) *T {
	if !a.owns(a.root) { // checking here spares most writes a call
		a.own(&a.root)
	}
	for i>>a.shift > digitMask {
		a.root = &branch[T]{tag: a.tag, kids: []*branch[T]{a.root}}
		a.shift += digitBits
	}
	b := a.root
	for shift := a.shift; shift > 0; shift -= digitBits {
		slot := reach(&b.kids, int(i>>shift&digitMask))
		if b = *slot; !a.owns(b) {
			b = a.own(slot)
		}
	}
	return reach(&b.items, int(i&digitMask))
}

// Cut zeroes every item from i on.
func (a *Array[T]) Cut(i int64) {
	if i == 0 {
		a.root, a.shift = nil, 0
	}
	if a.root == nil || i>>a.shift > digitMask {
		return
	}
	b := a.own(&a.root)
	for shift := a.shift; shift > 0; shift -= digitBits {
		digit := int(i >> shift & digitMask)
		if digit >= len(b.kids) {
			return
		}
		b.kids = slices.Delete(b.kids, digit+1, len(b.kids))
		b = a.own(&b.kids[digit])
	}
	b.items = slices.Delete(b.items, min(int(i&digitMask), len(b.items)), len(b.items))
}

// From yields the stored items from i on, in order. Some may be the zero T.
func (a *Array[T]) From(i int64) iter.Seq2[int64, *T] {
	return func(yield func(int64, *T) bool) { a.root.walk(0, a.shift, i, yield) }
}

func (b *branch[T]) walk(base int64, shift uint8, from int64, yield func(int64, *T) bool) bool {
	if b == nil {
		return true
	}
	first := int(min(max(from-base, 0)>>shift, digitMask+1))
	for digit := first; digit < len(b.items); digit++ {
		if !yield(base+int64(digit), &b.items[digit]) {
			return false
		}
	}
	for digit := first; digit < len(b.kids); digit++ {
		if !b.kids[digit].walk(base+int64(digit)<<shift, shift-digitBits, from, yield) {
			return false
		}
	}
	return true
}

// Sum adds up what hash gives for each stored item. Branches remember their sums, so the
// array must be one that Borrow has returned, and hash always the same.
func (a *Array[T]) Sum(hash func(int64, *T) uint64) uint64 { return a.root.add(0, a.shift, hash) }

func (b *branch[T]) add(base int64, shift uint8, hash func(int64, *T) uint64) (sum uint64) {
	if b == nil {
		return 0
	}
	if sum = b.sum.Load(); sum != 0 {
		return sum
	}
	for digit := range b.items {
		sum += hash(base+int64(digit), &b.items[digit])
	}
	for digit, kid := range b.kids {
		sum += kid.add(base+int64(digit)<<shift, shift-digitBits, hash)
	}
	b.sum.Store(sum)
	return sum
}

func (a *Array[T]) owns(b *branch[T]) bool { return b != nil && b.tag == a.tag }

// own makes the branch at slot one that a may change.
func (a *Array[T]) own(slot **branch[T]) *branch[T] {
	if a.owns(*slot) {
		return *slot
	}
	if a.tag == 0 {
		a.tag = NewTag()
	}
	mine := &branch[T]{tag: a.tag}
	if shared := *slot; shared != nil {
		mine.kids, mine.items = slices.Clone(shared.kids), slices.Clone(shared.items)
	}
	*slot = mine
	return mine
}

// reach grows *s to have an element i, and points to it.
func reach[E any](s *[]E, i int) *E {
	if missing := i + 1 - len(*s); missing > 0 {
		*s = append(*s, make([]E, missing)...)
	}
	return &(*s)[i]
}
