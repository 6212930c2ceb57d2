package histories

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestKeysVaryAndSharePrefixes(t *testing.T) {
	valid := regexp.MustCompile(`^[A-Za-z][0-9][A-Za-z0-9]{0,62}$`)
	keys := Naming(7).Keys(2000)
	if !slices.Equal(keys[:10], Naming(7).Keys(10)) {
		t.Error("a key depends on how many there are")
	}
	slices.Sort(keys)
	lengths, prefixes := map[int]bool{}, 0
	for i, key := range keys {
		if !valid.MatchString(key) || i > 0 && key == keys[i-1] {
			t.Fatalf("key %q is malformed or repeated", key)
		}
		if lengths[len(key)] = true; i > 0 && strings.HasPrefix(key, keys[i-1]) {
			prefixes++
		}
	}
	if len(lengths) != 63 || prefixes < 200 {
		t.Errorf("%d lengths, and %d keys that are a prefix of the next", len(lengths), prefixes)
	}
}

// A history names its keys by a number alone.
func TestNamingsAreFrozen(t *testing.T) {
	for naming, want := range map[Naming]string{0: "k0 k1 k2 k3 k4 k5", 3: "o9W o97 o92 o98 O9W O9"} {
		if got := strings.Join(naming.Keys(6), " "); got != want {
			t.Errorf("naming %d gives %s", naming, got)
		}
	}
}
