package faultfs_test

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"testing"

	"github.com/powercut/powercut/fakedev/faultfs"
)

// state is a filesystem by inode number.
type state struct {
	dirs  map[int64]map[string]int64
	bytes map[int64]string
	space int64
}

func number(info fs.FileInfo) int64 { return info.Sys().(faultfs.Inode).Number }

func observe(t *testing.T, f *faultfs.FS) state {
	s := state{dirs: map[int64]map[string]int64{}, bytes: map[int64]string{}}
	stat := func(name string) faultfs.Inode {
		info, err := f.Stat(name)
		must(t, err)
		return info.Sys().(faultfs.Inode)
	}
	s.dirs[1] = map[string]int64{}
	all, names := tree(t, f), map[int64]int{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		inode, clean := stat(name), path.Clean(name)
		s.dirs[stat(path.Dir(clean)).Number][path.Base(clean)] = inode.Number
		if names[inode.Number]++; names[inode.Number] == inode.Links {
			s.space += inode.Blocks * faultfs.BlockSize
		}
		if clean != name {
			s.dirs[inode.Number] = map[string]int64{}
		} else {
			s.bytes[inode.Number] = all[name]
		}
	}
	return s
}

// oracle judges crashes naively, by keeping every state that there has been.
type oracle struct {
	*faultfs.FS
	t        *testing.T
	states   []state
	syncedAt map[int64]int  // the index of the state at each inode's last sync
	orphaned map[int64]bool // files that could be written with no name to see it by
}

func (o *oracle) look() {
	now := observe(o.t, o.FS)
	if len(o.states) > 0 {
		for n := range o.states[len(o.states)-1].bytes {
			if _, named := now.bytes[n]; !named {
				o.orphaned[n] = true
			}
		}
	}
	o.states = append(o.states, now)
}

// MkdirAll looks at the state between two new directories too.
func (o *oracle) MkdirAll(name string, perm fs.FileMode) error {
	if err := o.FS.MkdirAll(path.Dir(name), perm); err != nil {
		return err
	}
	o.look()
	return o.FS.MkdirAll(name, perm)
}

func (o *oracle) since(n int64) []state { return o.states[o.syncedAt[n]:] }

// judge requires every name, length and byte to be as it was at some moment
// since it was last synced.
func (o *oracle) judge(got state, ordered bool) error {
	for dir, entries := range got.dirs {
		names := maps.Clone(entries)
		maps.Copy(names, o.since(dir)[0].dirs[dir])
		for name := range names {
			if !slices.ContainsFunc(o.since(dir), func(s state) bool { return s.dirs[dir][name] == entries[name] }) {
				return fmt.Errorf("%q in directory %d leads to %d", name, dir, entries[name])
			}
		}
	}
	for n, data := range got.bytes {
		if !o.orphaned[n] {
			if err := o.judgeBytes(n, data); err != nil {
				return err
			}
		}
	}
	sameNames := func(s state) bool { return maps.EqualFunc(s.dirs, got.dirs, maps.Equal) }
	if ordered && !slices.ContainsFunc(o.states, sameNames) {
		return fmt.Errorf("the names were never %v", got.dirs)
	}
	return nil
}

func (o *oracle) judgeBytes(n int64, data string) error {
	var versions []string
	for _, s := range o.since(n) {
		versions = append(versions, s.bytes[n])
	}
	versions = slices.Compact(versions)
	if !slices.ContainsFunc(versions, func(v string) bool { return len(v) <= len(data) }) ||
		!slices.ContainsFunc(versions, func(v string) bool { return len(v) >= len(data) }) {
		return fmt.Errorf("file %d is %d bytes long", n, len(data))
	}
	for i := range len(data) {
		if !slices.ContainsFunc(versions, func(v string) bool { return i < len(v) && v[i] == data[i] || i >= len(v) && data[i] == 0 }) {
			return fmt.Errorf("file %d has %d at %d", n, data[i], i)
		}
	}
	return nil
}

func TestRandomCrashesAreLegal(t *testing.T) {
	for seed := range uint64(60) {
		profile, rng := profiles[seed%2], rand.New(rand.NewPCG(seed, 1))
		f := faultfs.New(faultfs.WithProfile(profile), faultfs.WithoutCallLog())
		for range 3 {
			o := &oracle{FS: f, t: t, syncedAt: map[int64]int{}, orphaned: map[int64]bool{}}
			c := client{fsys: o, rng: rng, synced: func(info fs.FileInfo) { o.syncedAt[number(info)] = len(o.states) - 1 }}
			copies := map[*faultfs.FS]files{}
			o.look()
			for step := range 120 {
				c.step()
				o.look()
				if step%20 != 19 {
					continue
				}
				cfg := faultfs.CrashConfig{UnsyncedPercent: rng.IntN(4) * 25, Seed: rng.Uint64(), Sectors: rng.IntN(2) == 0}
				f = o.CrashWith(cfg)
				if err := o.check(f, cfg, profile == faultfs.Ext4); err != nil {
					t.Fatalf("seed %d, %v, %+v: %v", seed, profile, cfg, err)
				}
				for _, other := range []*faultfs.FS{o.CrashWith(cfg), o.Kill()} {
					scribbler := client{fsys: other, rng: rng, synced: func(fs.FileInfo) {}}
					for range 30 {
						scribbler.step()
					}
					copies[other] = tree(t, other)
				}
			}
			for other, was := range copies {
				if now := tree(t, other); !maps.Equal(now, was) {
					t.Fatalf("seed %d: a copy changed from %v to %v", seed, was, now)
				}
			}
			c.closeAll()
			if used, _ := o.Usage(); used != observe(t, o.FS).space {
				t.Fatalf("seed %d: %d bytes in use, which is not what the files take", seed, used)
			}
		}
	}
}

func (o *oracle) check(crashed *faultfs.FS, cfg faultfs.CrashConfig, ordered bool) error {
	got := observe(o.t, crashed.Kill())
	if err := o.judge(got, ordered); err != nil {
		return err
	}
	if used, _ := crashed.Usage(); used != got.space {
		return fmt.Errorf("%d bytes in use, but the files take %d", used, got.space)
	}
	again, losses := o.Kill().CrashReport(cfg)
	if !maps.Equal(tree(o.t, again), tree(o.t, crashed.Kill())) {
		return fmt.Errorf("the same seed gave another crash after a kill")
	}
	for _, loss := range losses {
		cfg.Spare = append(cfg.Spare, loss.Index)
	}
	whole, losses := o.CrashReport(cfg)
	if got, want := tree(o.t, whole), tree(o.t, o.FS); len(losses) > 0 || !maps.Equal(got, want) {
		return fmt.Errorf("sparing every loss still loses %v:\n got %v\nwant %v", losses, got, want)
	}
	return nil
}
