package workload

import (
	"fmt"

	"github.com/powercut/powercut/histories"
)

// Choices is what the user has fixed. The rest is the default, or the seed's draw.
type Choices struct {
	Swarm       bool
	Knobs       map[string]int // by flag
	Faults      Faults         // 0 if not chosen
	EmptyValues bool
	// Expendable says that the store can die without taking its files with it. Some
	// default seeds then inject errors.
	Expendable bool
	// Configs is how many configurations the seeds take in turn, each of which gets its share of those.
	Configs int
}

func (c Choices) fixed(flag string) bool {
	_, set := c.Knobs[flag]
	return set
}

// Validate checks the choices against the default workload.
func (c Choices) Validate(t Traits) error {
	for _, k := range Knobs {
		if c.fixed(k.Flag) && !k.appliesTo(t.Data) {
			return fmt.Errorf("--%s does not apply to this store (%s)", k.Flag, k.Defaults())
		}
	}
	w := t.Data.defaults()
	c.apply(&w)
	return w.Validate(t)
}

// Workload resolves the choices for one seed.
func (c Choices) Workload(t Traits, seed uint64) Workload {
	w, rng := t.Data.defaults(), NewDice(seed).Rand
	if c.Swarm {
		drawSwarm(&w, t, rng)
	} else if c.Expendable && seed/uint64(max(c.Configs, 1))%3 == 0 {
		w.Weights.Fault = 1
	}
	c.apply(&w)
	if enlarge := sizeOf(t.Data, seed, w.Large); enlarge != nil {
		enlarge(&w, newPicker(rng))
		c.apply(&w)
	}
	w.fit(t.Data, c.fixed)
	return w
}

// Naming returns the keys of a seed's objects.
func (c Choices) Naming(data Data, seed uint64) histories.Naming {
	if data != Keys || c.fixed("objects") {
		return 0
	}
	return histories.Naming(seed*goldenRatio>>32) | 1
}

func (c Choices) apply(w *Workload) {
	if c.Faults != 0 {
		// Naming the errors asks for some, unless their weight is chosen too.
		w.Faults, w.Weights.Fault = c.Faults, max(w.Weights.Fault, 2)
	}
	for _, k := range Knobs {
		if value, set := c.Knobs[k.Flag]; set {
			*k.field(w) = value
		}
	}
	if w.EmptyValues = c.EmptyValues; !c.fixed("value-size") {
		w.ValueSize = max(w.ValueSize, w.ValueUnit)
	}
	if w.LifeTime > 0 && w.LongLife == 0 && !c.fixed("long-life") {
		w.LongLife = 100 // the pauses need a long life to be in
	}
}
