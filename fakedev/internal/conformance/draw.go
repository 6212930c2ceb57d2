//go:build linux

package conformance

import (
	"io/fs"
	"math/rand/v2"
	"path"
	"slices"

	"github.com/powercut/powercut/fakedev/faultfs"
)

const (
	block    = faultfs.BlockSize
	maxCalls = 12
	// maxLength keeps a file to a few blocks, so that calls meet in them.
	maxLength = 5 * block
)

// motifs are runs of calls that lead to the states in which filesystems differ. Chance
// alone would seldom put them together.
var motifs = [][]op{
	{truncate, write, writeBack},
	{punch, write, writeBack},
	{write, commit},
	{write, writeBack, commit},
	{write, slowWriteBack},
	{write, writeBack, write},
	{write, writeBack, truncate},
	{allocate, write, writeBack},
	{write, writeDsync},
	{write, writeSync},
	{write, fdatasync, rename, fdatasync},
	{write, fdatasync, rename, fsync},
	{chmod, write, fdatasync},
	{store, writeBack},
	{store, writeBack, store},
	{store, store, msync},
	{write, syncfs},
	{create, write, fdatasync},
	{create, write, rename, commit},
	{create, write, fsync, rename, fsyncDir},
	{rename, create, fsync},
	{link, remove, fsync},
	{mkdir, rename, fsyncDir},
	{write, failingFsync, fsync},
	{write, failingFsync, write, fdatasync},
}

// fillers go between the calls of motifs. Each comes up as often as it is listed.
var fillers = []op{
	create, create, mkdir, symlink, link, rename, rename, rename, exchange, remove, remove, chmod,
	write, write, write, write, writeSync, writeDsync, store, truncate, truncate, allocate, reserve, punch,
	fsync, fsync, fdatasync, fdatasync, fsyncDir, fsyncDir, msync, syncfs, writeBack, writeBack, slowWriteBack, commit, commit,
}

// generator draws calls, and tries each on a model to keep only those that succeed.
type generator struct {
	*rand.Rand
	model *model
	calls []call
	focus string // the file that most calls concern
	last  call   // the latest with a range
}

// draw returns the sequence of a seed.
func draw(seed uint64) sequence {
	g := generator{Rand: rand.New(rand.NewPCG(seed, 0)), focus: "a"}
	s := sequence{Seed: seed, HoldOpen: g.chance(50), SurvivalPercent: pick(g, 0, 50, 50, 80, 100, 100)}
	if g.chance(30) {
		s.CutBefore = 1 + g.IntN(1+g.IntN(8))
	}
	s.Start = []call{{Op: mkdir, Path: "d"}, {Op: mkdir, Path: "e"}}
	for i, name := range []string{"a", "b", "d/c"} {
		s.Start = append(s.Start, call{Op: create, Path: name})
		if length := pick[int64](g, 0, 100, block, 5000, 3*block, 3*block, 4*block); length > 0 {
			s.Start = append(s.Start, call{Op: write, Path: name, Length: length, Fill: 'A' + byte(i)})
		}
	}
	g.model = newModel(faultfs.Posix, s)
	for range 1 + g.IntN(2) {
		motif := pick(g, motifs...)
		if g.chance(25) {
			motif = []op{pick(g, fillers...), pick(g, fillers...), pick(g, fillers...), pick(g, fillers...)}
		}
		for _, o := range motif {
			for g.chance(20) {
				g.add(pick(g, fillers...))
			}
			g.add(o)
		}
	}
	for g.chance(25) {
		g.add(pick(g, fillers...))
	}
	s.Calls = g.calls
	return s
}

func pick[T any](g generator, among ...T) T { return among[g.IntN(len(among))] }

func (g generator) chance(percent int) bool { return g.IntN(100) < percent }

// add appends a call of that kind, unless a few tries find none that succeeds.
func (g *generator) add(o op) {
	for try := 0; try < 8 && len(g.calls) < maxCalls; try++ {
		c := g.call(o)
		if g.model.do(c) != nil {
			continue
		}
		g.calls = append(g.calls, c)
		switch {
		case o == create:
			g.focus = c.Path
		case o == rename && c.Path == g.focus:
			g.focus = c.To
		case c.Length > 0 && o != truncate:
			g.last = c
		}
		return
	}
}

func (g *generator) call(o op) call {
	now := treeOf(g.model.FS)
	having := func(match func(entry) bool) (paths []string) {
		for _, e := range now {
			if match(e) {
				paths = append(paths, e.path)
			}
		}
		return paths
	}
	files := having(func(e entry) bool { return e.mode.IsRegular() })
	dirs := having(func(e entry) bool { return e.mode.IsDir() })
	all := having(func(entry) bool { return true })
	anyName := func() string {
		return path.Join(pick(*g, ".", pick(*g, dirs...)), pick(*g, "a", "b", "c", "d", "e", "f"))
	}
	oneOf := func(paths []string, focusPercent int) string {
		if len(paths) == 0 || slices.Contains(paths, g.focus) && g.chance(focusPercent) {
			return g.focus
		}
		return pick(*g, paths...)
	}

	c := call{Op: o, Path: oneOf(files, 85)}
	size := int64(len(now.find(c.Path).data))
	switch o {
	case create, mkdir:
		c.Path = anyName()
	case symlink:
		c.Path, c.To = anyName(), pick(*g, "nowhere", "elsewhere")
	case link:
		c.To = anyName()
	case rename:
		c.Path, c.To = oneOf(all, 55), pick(*g, anyName(), oneOf(all, 0))
	case exchange:
		c.Path, c.To = oneOf(all, 50), oneOf(all, 0)
	case remove:
		c.Path = oneOf(all, 30)
	case chmod:
		c.Path, c.Mode = oneOf(slices.Concat(files, dirs), 70), pick[fs.FileMode](*g, 0o744, 0o750, 0o755)
	case write, writeSync, writeDsync, store:
		c.Offset, c.Length = g.extent(size, o == store)
		c.Fill = 'n' + byte(len(g.calls))
	case truncate:
		c.Length = pick(*g, 0, g.Int64N(size+1), g.Int64N(size+1), g.Int64N(size/block+1)*block, g.Int64N(maxLength))
	case allocate, reserve, punch:
		c.Offset, c.Length = g.extent(size, false)
	case msync:
		c.Offset, c.Length = g.extent(size, true)
		c.Offset, c.Length = c.Offset/block*block, c.Length+c.Offset%block
	case writeBack, slowWriteBack:
		if c.Length = maxLength; g.chance(50) {
			c.Offset, c.Length = g.extent(size, true)
		}
	case fsyncDir:
		c.Path = pick(*g, path.Dir(g.focus), pick(*g, dirs...))
	case syncfs, commit:
		c.Path = "."
	case fsync, fdatasync, failingFsync, voidSync, evict:
	}
	return c
}

// extent draws a range of a file of that size. It may lie past the end, unless within is set.
func (g *generator) extent(size int64, within bool) (offset, length int64) {
	offset = pick(*g, 0, size, size, g.Int64N(size+1), g.Int64N(size/block+1)*block, g.last.Offset, size+g.Int64N(2*block))
	length = pick(*g, 1, 100, block-offset%block, block, 2*block, 1+g.Int64N(3*block))
	end := int64(maxLength)
	if within {
		end = max(size, 1)
	}
	if offset >= end {
		offset = g.Int64N(end)
	}
	return offset, min(length, end-offset)
}
