package sweep

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

// MaxSeeds bounds a sweep, whose manifest lists every seed.
const MaxSeeds = 1_000_000

// The default sweep: each of the blockstore's 24 configurations twice with fixed
// seeds, so that a regression shows at once, and then fresh ground.
const (
	DefaultFixed  = 48
	DefaultRandom = 152
)

// Random seeds come from here. They stay clear of the numbers that people type,
// and below 2^53, so that jq and JavaScript keep them exact.
const (
	randomBase = 1 << 32
	randomSpan = 1 << 46
)

// Range is the seeds from First to Last. It is the value of a flag, as "A-B".
type Range struct {
	First, Last uint64
}

// Set parses "A-B", or a single seed.
func (r *Range) Set(text string) error {
	first, last, isRange := strings.Cut(text, "-")
	if !isRange {
		last = first
	}
	a, errA := strconv.ParseUint(strings.TrimSpace(first), 10, 64)
	b, errB := strconv.ParseUint(strings.TrimSpace(last), 10, 64)
	switch {
	case errA != nil || errB != nil:
		return fmt.Errorf("want two whole numbers, as in 1-100")
	case a > b:
		return fmt.Errorf("the first seed is above the last")
	case b-a >= MaxSeeds:
		return fmt.Errorf("a sweep has at most %d seeds", MaxSeeds)
	}
	*r = Range{a, b}
	return nil
}

func (r Range) String() string { return fmt.Sprintf("%d-%d", r.First, r.Last) }

// Type names the flag's argument.
func (*Range) Type() string { return "A-B" }

// Shard is one of Count parts of a sweep. It is the value of a flag, as "I/N".
type Shard struct {
	Index, Count int
}

// maxShards keeps the random seeds of a shard plentiful.
const maxShards = 10_000

// Set parses "I/N".
func (s *Shard) Set(text string) error {
	index, count, _ := strings.Cut(text, "/")
	i, errI := strconv.Atoi(strings.TrimSpace(index))
	n, errN := strconv.Atoi(strings.TrimSpace(count))
	switch {
	case errI != nil || errN != nil:
		return fmt.Errorf("want two whole numbers, as in 0/4")
	case n < 1 || n > maxShards:
		return fmt.Errorf("the count of shards must be from 1 to %d", maxShards)
	case i < 0 || i >= n:
		return fmt.Errorf("the index counts from 0, so it must be from 0 to %d", n-1)
	}
	*s = Shard{i, n}
	return nil
}

func (s Shard) String() string { return fmt.Sprintf("%d/%d", s.Index, s.Count) }

// Type names the flag's argument.
func (*Shard) Type() string { return "I/N" }

// Seeds says which seeds a sweep runs.
type Seeds struct {
	Fixed  Range
	Random int
	// Configs is how many configurations the random seeds are spread over.
	Configs int
}

// Draw lists one shard's seeds.
//
// The sweep's places, the fixed seeds and then the random ones, are dealt out to
// the shards in turn. A random seed's remainders name both the configuration of
// its place and its shard, so shards need not meet to stay even and disjoint.
func (s Seeds) Draw(shard Shard) []uint64 {
	fixed := int(s.Fixed.Last-s.Fixed.First) + 1
	configs, shards := uint64(s.Configs), uint64(shard.Count)
	var seeds []uint64
	taken := map[uint64]bool{}
	for place := shard.Index; place < fixed+s.Random; place += shard.Count {
		seed := s.Fixed.First + uint64(place)
		for again := place >= fixed; again; again = taken[seed] || seed >= s.Fixed.First && seed <= s.Fixed.Last {
			round := (randomBase + rand.Uint64N(randomSpan)) / configs / shards
			seed = (round*shards+uint64(shard.Index))*configs + uint64(place)%configs
		}
		seeds, taken[seed] = append(seeds, seed), true
	}
	return seeds
}
