package histories

import (
	"math/rand/v2"
	"strconv"
)

// Naming says which key each object has in a key-value store. With 0 they are k0, k1
// and so on. Any other number seeds keys that vary in length and share prefixes.
type Naming uint32

const (
	maxKeyBytes = 64
	letters     = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits      = "0123456789"
	// stemBytes is the letter and the digit that a key begins with. They keep it from
	// being a number, or a word that the store has as the name of one of its own files.
	stemBytes = 2
)

// Keys returns the distinct keys of objects 0 to n-1. An object's key does not depend
// on n. Recorded histories rely on this function, so its results must never change.
func (naming Naming) Keys(n int) []string {
	keys := make([]string, 0, n)
	taken := make(map[string]bool, n)
	rng := rand.New(rand.NewPCG(uint64(naming), 0))
	for len(keys) < n {
		key := "k" + strconv.Itoa(len(keys))
		if naming != 0 {
			key = drawKey(rng, keys)
		}
		if !taken[key] {
			keys, taken[key] = append(keys, key), true
		}
	}
	return keys
}

// drawKey returns a fresh key or, more often, a near miss of an earlier one.
func drawKey(rng *rand.Rand, earlier []string) string {
	random := func(alphabet string, n int) string {
		text := make([]byte, n)
		for i := range text {
			text[i] = alphabet[rng.IntN(len(alphabet))]
		}
		return string(text)
	}
	grow := func(prefix string) string {
		room := maxKeyBytes - len(prefix)
		return prefix + random(letters+digits, []int{min(1, room), rng.IntN(min(8, room) + 1), rng.IntN(room + 1), room}[rng.IntN(4)])
	}
	if len(earlier) == 0 || rng.IntN(5) == 0 {
		return grow(random(letters, 1) + random(digits, 1))
	}
	old := earlier[rng.IntN(len(earlier))]
	prefix := old[:stemBytes+rng.IntN(len(old)-stemBytes+1)]
	switch rng.IntN(6) {
	case 0:
		return prefix
	case 1:
		return grow(prefix)
	case 2:
		return grow(old)
	case 3: // it differs only in the case of its first letter
		return string(old[0]^('a'^'A')) + old[1:]
	}
	return old[:len(old)-1] + random(digits, 1)
}
