package faultfs_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/powercut/powercut/fakedev/faultfs"
)

func TestATruncationWaitsForAModeOnlyOnExt4(t *testing.T) {
	for _, profile := range profiles {
		f := play(t, faultfs.New(faultfs.WithProfile(profile)), "put f x; syncfs")
		must(t, f.Chmod("f", 0o600))
		p := play(t, f, "truncate f 0").Pending(false)
		if alone := p.Check([]bool{false, true}) == nil; len(p.Items) != 2 || alone != (profile == faultfs.Posix) {
			t.Errorf("%v: %v are ordered by %v", profile, p.Items, p.Order)
		}
	}
}

func TestEvictingARangeLeavesTheOtherPages(t *testing.T) {
	f := play(t, faultfs.New(), "put f a; write f c 4096; syncfs; write f x 0; write f y 4096; failsync f")
	file := open(t, f, "f").Node()
	if !file.Evict(1, 1) || file.Evict(1, 1) {
		t.Error("the page was not evicted just once")
	}
	if got := tree(t, f)["f"]; got[0] != 'a' || got[4096] != 'y' {
		t.Errorf("the blocks begin with %c and %c", got[0], got[4096])
	}
}

// Each case has a state of several blocks that a kernel filesystem has left, or must not leave.
func TestStatesOfSeveralBlocks(t *testing.T) {
	zeros := func(n int) string { return strings.Repeat("\x00", n) }
	const oneBlock, short = "put f a; truncate f 4096; syncfs; ", "put f abc; syncfs; "
	for _, c := range []struct {
		name, script string
		state        files
		posix, ext4  bool
	}{
		{"a range sync does not commit for other blocks", oneBlock + "write g; write f b; write f x 0; syncrange f 0",
			files{"f": "x" + zeros(4095)}, true, true},
		{"it does for its own", oneBlock + "write g; write f b; syncrange f 4096",
			files{"f": "a" + zeros(4095) + "b"}, true, false},
		{"a range sync leaves the bytes that a truncation cut", short + "truncate f 1; write f x 4096; syncrange f 4096",
			files{"f": "abc" + zeros(4093) + "x"}, true, false},
		{"even unsynced ones", short + "write f y 2; truncate f 1; write f x 4096; syncrange f 4096",
			files{"f": "aby" + zeros(4093) + "x"}, true, false},
		{"so does a failed sync", short + "truncate f 1; failsync f; write f x 4096; sync f",
			files{"f": "abc" + zeros(4093) + "x"}, true, true},
		{"a whole sync does not", short + "truncate f 1; write f x 4096; sync f",
			files{"f": "abc" + zeros(4093) + "x"}, false, false},
		{"the length is where a punch ended", short + "write f x 9000; punch f 5000 1",
			files{"f": "abc" + zeros(4998)}, true, true},
		{"or an allocation", short + "write f x 9000; allocate f 5001",
			files{"f": "abc" + zeros(4998)}, true, true},
		{"or a write that is punched out", short + "write f x 4096; punch f 4096 4096; syncrange f 0; write f y 9000",
			files{"f": "abc" + zeros(4094)}, true, true},
		{"even if a truncation follows", short + "write f x 4096; punch f 4096 4096; syncrange f 0; truncate f 1",
			files{"f": "abc" + zeros(4094)}, true, true},
		{"unless that has landed", short + "write f x 4096; punch f 4096 4096; truncate f 1; syncrange f 0",
			files{"f": "a" + zeros(4096)}, false, false},
		{"but not just anywhere", short + "write f x 9000",
			files{"f": "abc" + zeros(4998)}, false, false},
	} {
		for profile, want := range []bool{faultfs.Posix: c.posix, faultfs.Ext4: c.ext4} {
			f := play(t, faultfs.New(faultfs.WithProfile(profiles[profile])), c.script)
			if got := slices.Contains(enumerate(t, f), c.state.String()); got != want {
				t.Errorf("%s: can %v leave it? got %v", c.name, profiles[profile], got)
			}
		}
	}
}
