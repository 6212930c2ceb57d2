// Package pending describes the states that a power cut may leave, in terms that
// suit any device. The device lists the items that are not yet durable, and which
// needs which. A choice says which of them land, and is legal if none lands
// without what it needs.
package pending

import (
	"fmt"
	"slices"
)

// Choice says, by index, whether each item of a [List] lands.
type Choice []bool

// Dependency says that one item lands only if another does. Two items that need
// each other land together.
type Dependency struct {
	Item, Needs int
	// Given is an item without which the dependency does not hold. Mostly it is Item itself.
	Given int
}

// Order holds direct dependencies only, which keeps it linear in the items: of
// three that land in order, the third needs the second but does not name the
// first. Its methods take a few passes if it is sorted by item, and items mostly
// need earlier ones.
type Order []Dependency

// Add notes that item needs each of the others.
func (o *Order) Add(item int, needs ...int) {
	for _, other := range needs {
		o.AddGiven(item, other, item)
	}
}

// AddGiven notes that item needs another, but only if the given one lands too.
func (o *Order) AddGiven(item, needs, given int) { *o = append(*o, Dependency{item, needs, given}) }

// Complete makes c legal by landing whatever its landed items need.
func (o Order) Complete(c Choice) {
	for changed := true; changed; {
		changed = false
		for _, d := range slices.Backward(o) {
			if d.brokenBy(c) {
				c[d.Needs], changed = true, true
			}
		}
	}
}

// Prune makes c legal by losing whatever needs its lost items.
func (o Order) Prune(c Choice) {
	for changed := true; changed; {
		changed = false
		for _, d := range o {
			if d.brokenBy(c) {
				c[d.Item], changed = false, true
			}
		}
	}
}

func (d Dependency) brokenBy(c Choice) bool { return c[d.Item] && c[d.Given] && !c[d.Needs] }

// List is all that was pending on a device at one moment.
type List[T fmt.Stringer] struct {
	Items []T
	Order
}

// Check returns why c is not a legal choice, or nil.
func (l List[T]) Check(c Choice) error {
	if len(c) != len(l.Items) {
		return fmt.Errorf("the choice covers %d items, but %d are pending", len(c), len(l.Items))
	}
	for _, d := range l.Order {
		if d.brokenBy(c) {
			return fmt.Errorf("item %d (%v) cannot land without item %d (%v)", d.Item, l.Items[d.Item], d.Needs, l.Items[d.Needs])
		}
	}
	return nil
}
