package faultfs_test

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/powercut/powercut/fakedev/faultfs"
)

// play runs a script of commands that are separated by semicolons.
func play(t testing.TB, f *faultfs.FS, script string) *faultfs.FS {
	t.Helper()
	for command := range strings.SplitSeq(script, ";") {
		word := append(strings.Fields(command), "", "", "")
		name, arg := word[1], word[2]
		number, _ := strconv.Atoi(arg)
		var err error
		switch word[0] {
		case "put": // creates and syncs a file, but not its name
			play(t, f, fmt.Sprintf("write %s %s; sync %[1]s", name, arg))
		case "write": // at the end, unless an offset follows
			file := open(t, f, name)
			off, bad := strconv.ParseInt(word[3], 10, 64)
			if bad != nil {
				off, _ = file.Seek(0, io.SeekEnd)
			}
			_, err = file.WriteAt([]byte(arg), off)
			must(t, file.Close())
		case "sync":
			err = open(t, f, name).Sync()
		case "datasync":
			err = open(t, f, name).Datasync()
		case "syncrange":
			err = open(t, f, name).SyncRange(int64(number), 1, true)
		case "allocate":
			err = open(t, f, name).Allocate(0, int64(number), false)
		case "syncfs":
			err = f.SyncAll()
		case "failsync":
			f.Add(faultfs.Rule{Op: faultfs.OpSync, Err: syscall.EIO, Times: 1})
			if open(t, f, name).Sync() == nil {
				t.Fatal("the sync did not fail")
			}
		case "evict":
			f.Evict()
		case "exchange":
			err = f.Exchange(name, arg)
		case "symlink":
			err = f.Symlink(name, arg)
		case "punch":
			length, _ := strconv.Atoi(word[3])
			err = open(t, f, name).Punch(int64(number), int64(length))
		case "truncate":
			err = open(t, f, name).Truncate(int64(number))
		case "tear":
			err = f.Tear(name, number)
		case "mkdir":
			err = f.MkdirAll(name, 0o755)
		case "syncdir":
			err = f.SyncDir(name)
		case "remove":
			err = f.Remove(name)
		case "rename":
			err = f.Rename(name, arg)
		case "link":
			err = f.Link(name, arg)
		case "kill":
			f = f.Kill()
		case "crash":
			f = f.Crash()
		default:
			t.Fatalf("unknown command %q", command)
		}
		must(t, err)
	}
	return f
}

// outcomes lists every state that seeded crashes give.
func outcomes(t *testing.T, f *faultfs.FS) []string {
	seen := map[string]bool{}
	for seed := range uint64(400) {
		seen[tree(t, f.CrashWith(faultfs.CrashConfig{UnsyncedPercent: 50, Seed: seed})).String()] = true
	}
	return slices.Sorted(maps.Keys(seen))
}

// Each case lists all the states that a crash may leave, and first the one that
// Crash gives. Zero bytes show as 0. An empty ext4 is the same as posix.
func TestCrashOutcomes(t *testing.T) {
	const twoDirs = "mkdir a; mkdir b; put a/f x; syncdir .; syncdir a; "
	for _, c := range []struct{ name, script, posix, ext4 string }{
		{"synced bytes need a synced name", "put f x", " | f=x", "f=x"},
		{"a synced name does not sync its bytes", "write f x; syncdir .", "f= | f=0 | f=x", ""},
		{"both synced", "put f x; syncdir .", "f=x", ""},
		{"append", "put f x; syncdir .; write f y", "f=x | f=x0 | f=xy", ""},
		{"overwrite", "put f xy; syncdir .; write f z 0", "f=xy | f=zy", ""},
		{"remove", "put f x; syncdir .; remove f", "f=x | ", ""},
		{"synced remove", "put f x; syncdir .; remove f; syncdir .", "", ""},
		{"rename lands whole", "put f x; syncdir .; rename f g", "f=x | g=x", ""},
		{"replace", "put f old; syncdir .; put t new; rename t f", "f=old | f=old t=new | f=new", "f=old t=new | f=new"},
		{"replace without a file sync", "put f old; syncdir .; write t x; rename t f; syncdir .", "f= | f=0 | f=x", ""},
		{"a name is reused only after it is free", "put f old; syncdir .; rename f g; write f", "f=old | g=old | f= g=old", ""},
		{"order of names", "write a; write b", " | a= | b= | a= b=", " | a= | a= b="},
		{"file sync and earlier names", "write a; put b x; write c", " | a= | b=x | c= | a= b=x | a= c= | b=x c= | a= b=x c=", "a= b=x | a= b=x c="},
		{"link", "put f x; syncdir .; link f g; write g y; sync g", "f=xy | f=xy g=xy", "f=xy g=xy"},
		{"a directory needs its own name", "mkdir d; put d/f x; syncdir d", " | d/ d/f=x", "d/ d/f=x"},
		{"syncdir is not recursive", "mkdir d; write d/f; syncdir .", "d/ | d/ d/f=", ""},
		{"move", twoDirs + "rename a/f b/f", "a/ a/f=x b/ | a/ a/f=x b/ b/f=x | a/ b/ b/f=x", "a/ a/f=x b/ | a/ b/ b/f=x"},
		{"move, target synced", twoDirs + "rename a/f b/f; syncdir b", "a/ a/f=x b/ b/f=x | a/ b/ b/f=x", "a/ b/ b/f=x"},
		{"move, source synced", twoDirs + "rename a/f b/f; syncdir a", "a/ b/ | a/ b/ b/f=x", "a/ b/ b/f=x"},
		{"move into a new directory", "put f x; syncdir .; mkdir d; rename f d/f", "f=x | d/ f=x | d/ d/f=x f=x | d/ d/f=x", "f=x | d/ f=x | d/ d/f=x"},
		{"move out, then remove the directory", twoDirs + "rename a/f f; remove a", "a/ a/f=x b/ | a/ a/f=x b/ f=x | a/ b/ f=x | b/ f=x", "a/ a/f=x b/ | a/ b/ f=x | b/ f=x"},
		{"directories make no cycle", "mkdir a/b; syncdir .; syncdir a; rename a/b b; rename a b/a", "a/ a/b/ | a/ b/ | b/ b/a/", ""},
		{"a directory moves whole", twoDirs + "rename a b/a; syncdir b", "b/ b/a/ b/a/f=x", ""},
		{"shrink", "put f abc; syncdir .; truncate f 1", "f=abc | f=a | f=a00", ""},
		{"cut bytes do not come back", "put f abc; syncdir .; truncate f 1; truncate f 3", "f=abc | f=a | f=a00", ""},
		{"rewrite in place", "put f old; syncdir .; truncate f 0; write f x", "f=old | f= | f=0 | f=o | f=x | f=x00", "f=old | f= | f=0 | f=x"},
		{"a block lands without its truncation", "put f abcd; syncdir .; truncate f 1; write f x", "f=abcd | f=a000 | f=ax00 | f=a | f=a0 | f=ab | f=ax", "f=abcd | f=a000 | f=ax00 | f=a | f=a0 | f=ax"},
		{"a block lands before its truncation", "put f ab; syncdir .; write f x 0; truncate f 0", "f=ab | f=xb | f=", ""},
		{"a block lands between two writes", "put f ab; syncdir .; write f x 0; write f y 1; write f z 0", "f=ab | f=xb | f=xy | f=zy", ""},
		{"a block lands without its length", "put f a; syncdir .; write f xy 0", "f=a | f=x | f=a0 | f=xy", ""},
		{"two appends", "put f a; syncdir .; write f b; write f c", "f=a | f=a0 | f=a00 | f=ab | f=ab0 | f=abc", ""},
		{"fdatasync leaves a rename", "write t x; datasync t; syncdir .; rename t f; datasync f", "t=x | f=x", ""},
		{"fsync takes a rename", "write t x; datasync t; syncdir .; rename t f; sync f", "t=x | f=x", "f=x"},
		{"fdatasync takes a truncation", "put f ab; syncdir .; truncate f 1; datasync f", "f=a", ""},
		{"syncfs", "mkdir d; write d/f x; write g y; syncfs", "d/ d/f=x g=y", ""},
		{"exchange lands whole", "put f x; put g y; syncdir .; exchange f g", "f=x g=y | f=y g=x", ""},
		{"exchange between directories", twoDirs + "put b/g y; syncdir b; exchange a/f b/g; syncdir a", "a/ a/f=y b/ b/g=x", ""},
		{"a punch within a block", "put f abc; syncdir .; punch f 1 1", "f=abc | f=a0c", ""},
		{"a retried sync writes nothing", "put f a; syncdir .; write f x 0; failsync f; sync f", "f=a | f=x", ""},
		{"a retried sync and the length", "put f a; syncdir .; write f b; failsync f; sync f", "f=a | f=a0 | f=ab", "f=a0 | f=ab"},
		{"a truncation and an unwritten page", "put f ab; syncdir .; write f x 0; failsync f; truncate f 1; sync f", "f=a | f=x", "f=x"},
		{"an evicted truncation leaves nothing past the end", "put f ab; syncdir .; truncate f 1; failsync f; sync f; evict; sync f; kill; truncate f 2; sync f", "f=a0", ""},
		{"a tear leaves nothing past the end", "put f abc; syncdir .; truncate f 1; write f x; tear f 1; kill; crash; truncate f 3; sync f", "f=ax0", ""},
		{"a replaced file outlives its name", "put f x; put g y; syncdir .; rename f g; rename g h", "f=x g=y | g=x | h=x | g=y h=x", "f=x g=y | g=x | h=x"},
		{"and its source's next use", "put f x; put g y; syncdir .; rename f g; remove g; write f", "f=x g=y | g=x | g=y |  | f= g=x | f= g=y | f=", "f=x g=y | g=x |  | f="},
		{"a reused name orders nothing", "write t; rename t f; write t; rename t g", " | t= | f= | g= | f= t= | f= g= | g= t=", " | t= | f= | f= t= | f= g="},
		{"a rename skips the one before", "put a x; put b y; syncdir .; rename a f; rename b f", "a=x b=y | b=y f=x | a=x f=y | f=y | b=y", "a=x b=y | b=y f=x | f=y"},
		{"a new file skips a visit", "put a x; syncdir .; rename a f; rename f g; write f", "a=x | f=x | g=x | a=x f= | f= g=x", "a=x | f=x | g=x | f= g=x"},
		{"a punch and an unwritten page", "put f ab; syncdir .; write f x 0; failsync f; punch f 1 1; sync f", "f=ab | f=xb | f=x0", "f=x0"},
		{"a moved directory takes names only", twoDirs + "truncate a/f 0; rename a b/a; syncdir b", "b/ b/a/ b/a/f=x | b/ b/a/ b/a/f=", "b/ b/a/ b/a/f="},
		{"nor does it wait for more", twoDirs + "truncate a/f 0; rename a b/a", "a/ a/f=x b/ | a/ a/f= b/ | b/ b/a/ b/a/f=x | b/ b/a/ b/a/f=", "a/ a/f=x b/ | a/ a/f= b/ | b/ b/a/ b/a/f="},
		{"nor for the names of files", "mkdir a; mkdir b; syncfs; write a/f; rename a b/a", "a/ b/ | a/ a/f= b/ | b/ b/a/ | b/ b/a/ b/a/f=", "a/ b/ | a/ a/f= b/ | b/ b/a/ b/a/f="},
		{"a deleted file needs no new name", twoDirs + "put g y; syncdir .; rename a/f f; rename g f", "a/ a/f=x b/ g=y | a/ a/f=x b/ f=x g=y | a/ b/ f=x g=y | a/ b/ g=y | a/ a/f=x b/ f=y | a/ b/ f=y", "a/ a/f=x b/ g=y | a/ b/ f=x g=y | a/ b/ f=y"},
		{"a file skips a name", "put a x; put b y; syncdir .; rename b c; rename a b; rename b d", "a=x b=y | a=x c=y | b=x c=y | c=y d=x | b=y d=x", "a=x b=y | a=x c=y | b=x c=y | c=y d=x"},
		{"no replaced file outlives a sync of the directory", "put f x; put g y; syncdir .; rename f g; rename g h; syncdir .", "h=x", ""},
		{"nor the next use of its name", "put f x; put g y; syncdir .; rename f g; remove g; write g", "f=x g=y | g=x | g=y |  | g= | f=x g=", "f=x g=y | g=x |  | g="},
		{"a page that is written again is synced", "put f ab; syncdir .; write f x 0; failsync f; kill; write f y 1; sync f", "f=xy", ""},
		{"an evicted page is gone", "put f ab; syncdir .; write f x 0; failsync f; kill; evict; write f y 1; sync f", "f=ay", ""},
		{"truncation and later names", "put f x; syncdir .; truncate f 0; write g; syncdir .", "f=x g= | f= g=", "f= g="},
		{"growth and earlier names", "put f; syncdir .; write g; write f x", "f= | f=0 | f=x | f= g= | f=0 g= | f=x g=", "f= | f= g= | f=0 g= | f=x g="},
		{"kill syncs nothing", "put f x; syncdir .; write f y 0; kill", "f=x | f=y", ""},
		{"sync after a kill", "write f x; kill; sync f; kill; syncdir .", "f=x", ""},
		{"nothing is pending after a crash", "put f x; syncdir .; write f y; write g; crash", "f=x", ""},
		{"tear", "put f a; syncdir .; write f bcd; tear f 2", "f=abc | f=abc0 | f=abcd", ""},
		{"tear nothing", "put f a; syncdir .; write f b; tear f 0; tear f -1", "f=a | f=a0 | f=ab", ""},
		{"tear past the tail", "put f a; syncdir .; write f bcd; tear f 99", "f=abcd", ""},
	} {
		if c.ext4 == "" {
			c.ext4 = c.posix
		}
		for profile, states := range []string{faultfs.Posix: c.posix, faultfs.Ext4: c.ext4} {
			t.Run(c.name+"/"+profiles[profile].String(), func(t *testing.T) {
				f := play(t, faultfs.New(faultfs.WithProfile(profiles[profile])), c.script)
				want := strings.Split(states, " | ")
				if got := tree(t, f.Crash()).String(); got != want[0] {
					t.Errorf("Crash gives %q, want %q", got, want[0])
				}
				slices.Sort(want)
				if got := outcomes(t, f); !slices.Equal(got, want) {
					t.Errorf("CrashWith gives\n%q, want\n%q", got, want)
				}
				if got := enumerate(t, f); !slices.Equal(got, want) {
					t.Errorf("the legal choices give\n%q, want\n%q", got, want)
				}
			})
		}
	}
}

func TestDrawsTearAtBlocksOrSectors(t *testing.T) {
	const size = 100 * faultfs.BlockSize
	for _, c := range []struct {
		name    string
		profile faultfs.Profile
		old     string
		sectors bool
		unit    int
	}{
		{"blocks", faultfs.Posix, "", false, faultfs.BlockSize},
		{"sectors", faultfs.Posix, "", true, 512},
		{"ext4 overwrite", faultfs.Ext4, strings.Repeat("o", size), true, 512},
		{"ext4 new blocks", faultfs.Ext4, "", true, faultfs.BlockSize},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := play(t, faultfs.New(faultfs.WithProfile(c.profile)), "put f "+c.old+"; syncdir .; write f "+strings.Repeat("x", size)+" 0")
			var got string
			for seed := uint64(0); len(got) < size*9/10 && seed < 10; seed++ { // some draws hold the length back
				got = tree(t, f.CrashWith(faultfs.CrashConfig{UnsyncedPercent: 30, Seed: seed, Sectors: c.sectors}))["f"]
			}
			lost := (c.old + "\x00")[:1]
			smallest := size
			for at := 1; at < len(got); at++ {
				if got[at] != got[at-1] {
					smallest = min(smallest, at&-at)
				}
			}
			kept := strings.Count(got, "x")
			if smallest != c.unit || kept+strings.Count(got, lost) != len(got) || !strings.Contains(got, lost+"x") {
				t.Errorf("tears at multiples of %d, want %d, and a gap of %q", smallest, c.unit, lost)
			}
			if percent := kept * 100 / size; percent < 15 || percent > 45 {
				t.Errorf("kept %d%%, want about 30%%", percent)
			}
		})
	}
}

func TestPercentIsClamped(t *testing.T) {
	for _, profile := range profiles {
		f := play(t, faultfs.New(faultfs.WithProfile(profile)), "write a x; mkdir d; write d/b y")
		for percent, want := range map[int]string{-7: "", 0: "", 100: "a=x d/ d/b=y", 900: "a=x d/ d/b=y"} {
			if got := tree(t, f.CrashWith(faultfs.CrashConfig{UnsyncedPercent: percent})).String(); got != want {
				t.Errorf("%v at %d%%: got %q, want %q", profile, percent, got, want)
			}
		}
	}
}

func TestLossesAreNamedAndCanBeSpared(t *testing.T) {
	f := play(t, faultfs.New(), "put log abc; put tmp x; mkdir d; put m; syncdir .; rename tmp CURRENT; rename m d/m; mkdir e; "+
		"link log l; remove l; truncate CURRENT 0; write n; write log "+strings.Repeat("x", 5000)+"; write log y 9000")
	_, losses := f.CrashReport(faultfs.CrashConfig{})
	want := "[rename tmp -> CURRENT rename m -> d/m remove m, renamed to d/m mkdir e link l remove l " +
		"CURRENT: length set to 0 create n log: bytes 3-5002 log: bytes 9000-9000]"
	if got := fmt.Sprint(losses); got != want {
		t.Fatalf("got  %s\nwant %s", got, want)
	}
	crashed, rest := f.CrashReport(faultfs.CrashConfig{Spare: []int{losses[0].Index, losses[8].Index}})
	if want := slices.Concat(losses[1:8], losses[9:]); !slices.Equal(rest, want) {
		t.Errorf("after sparing two: got %v, want %v", rest, want)
	}
	if got := tree(t, crashed); got["CURRENT"] != "x" || strings.Count(got["log"], "x") != 5000 {
		t.Errorf("after sparing two: %v", got)
	}
}

func TestDurable(t *testing.T) {
	f := play(t, faultfs.New(), "put kept x; write empty x; syncdir .; write kept y; put unnamed x; remove kept")
	for name, want := range map[string]string{"kept": "x true", "empty": " true", "unnamed": " false", "no/such": " false"} {
		if data, ok := f.Durable(name); fmt.Sprintf("%s %v", data, ok) != want {
			t.Errorf("%s: got %q, %v; want %s", name, data, ok, want)
		}
	}
}

func TestTearNeedsAFile(t *testing.T) {
	f := faultfs.New()
	if missing, dir := f.Tear("f", 1), f.Tear(".", 1); !os.IsNotExist(missing) || dir == nil {
		t.Errorf("got %v and %v", missing, dir)
	}
}

func TestOptionsCarryOverToCopies(t *testing.T) {
	f := play(t, faultfs.New(faultfs.WithLyingSync(), faultfs.WithoutCallLog()), "kill; crash; put f x; syncdir .")
	if got := tree(t, f.Crash()); len(got) > 0 || len(f.Calls()) > 0 {
		t.Errorf("lying syncs kept %v; calls: %v", got, f.Calls())
	}
	f = play(t, faultfs.New(faultfs.WithProfile(faultfs.Ext4)), "kill; crash; put f x")
	if _, ok := f.Durable("f"); !ok {
		t.Error("the copy is not ext4")
	}
}

func TestCrashCostIgnoresWhatIsStored(t *testing.T) {
	allocations := func(count int) float64 {
		f := faultfs.New(faultfs.WithoutCallLog())
		for i := range count {
			play(t, f, fmt.Sprintf("put f%d x; write big x %d", i, i*faultfs.BlockSize))
		}
		play(t, f, "sync big; syncdir .; write big y 0; write new y")
		return testing.AllocsPerRun(5, func() {
			_, err := f.CrashWith(faultfs.CrashConfig{UnsyncedPercent: 100}).Stat("big")
			must(t, err)
		})
	}
	if few, many := allocations(50), allocations(5000); many > 2*few {
		t.Errorf("%v allocations with 50 files, and %v with 5000", few, many)
	}
}
