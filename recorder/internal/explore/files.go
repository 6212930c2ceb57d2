package explore

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/histories"
)

// versions is what a file held in the run without faults.
type versions struct {
	before, after histories.Content
	renamed       []histories.Content
}

func kindOf(s faultfs.Summary) histories.FileKind {
	switch {
	case !s.Exists:
		return 0
	case s.Mode.IsRegular():
		return histories.Regular
	case s.Mode.IsDir():
		return histories.Directory
	case s.Mode&fs.ModeSymlink != 0:
		return histories.Symlink
	}
	return histories.Special
}

// identify is contentOf without the head.
func identify(s faultfs.Summary) histories.Content {
	return histories.Content{Kind: kindOf(s), Size: uint64(s.Size), Digest: s.Digest}
}

func contentOf(s faultfs.Summary) histories.Content {
	c := identify(s)
	c.Head = s.Head(histories.MaxHeadBytes)
	return c
}

func isFile(s faultfs.Summary) bool { return s.Exists && !s.Mode.IsDir() }

// track finds the files that a run has touched, and refuses one that has touched none.
func (x *Explorer) track(t *Trace) error {
	x.tracked = map[string]*versions{}
	changed := false
	x.after.Differences(x.start, func(d *faultfs.Difference) {
		same := identify(d.Was) == identify(d.Is)
		changed = changed || !same || d.Was.Attributes != d.Is.Attributes
		if (isFile(d.Was) || isFile(d.Is)) && (!same || d.Rewritten) {
			x.tracked[d.Name] = &versions{contentOf(d.Was), contentOf(d.Is), t.placed[d.Name]}
		}
	})
	switch {
	case len(x.tracked) > 0 || changed && x.Verifies:
		return nil
	case changed:
		return fmt.Errorf("%s changed no file's name or bytes, so only %s could judge it", x.RunName, x.VerifyName)
	}
	return fmt.Errorf("%s changed nothing in its folder, so no outage could take anything", x.RunName)
}

func (x *Explorer) tellVersions() {
	for _, name := range slices.Sorted(maps.Keys(x.tracked)) {
		tell := func(role histories.Role, c histories.Content) {
			x.write(&histories.Event{Type: histories.Held, Seen: &histories.Observation{Role: role, File: histories.NamedFile{Name: name, Content: c}}})
		}
		v := x.tracked[name]
		tell(histories.Before, v.before)
		for _, c := range v.renamed {
			if !x.Verifies && !c.Same(v.after) {
				tell(histories.Renamed, c)
			}
		}
		tell(histories.After, v.after)
	}
}

// compare returns a digest of a state, and how many names that took. If nothing verifies
// the state, it lists the files that are there before or after the run, and are as neither.
func (x *Explorer) compare(state *faultfs.FS) (digest uint64, files []histories.NamedFile, names int) {
	names = state.Differences(x.start, func(d *faultfs.Difference) {
		name := signature(xxh3.HashString(d.Name))
		hash := func(s faultfs.Summary) uint64 {
			return uint64(name.with(uint64(kindOf(s))).with(uint64(s.Size)).with(s.Digest).with(s.Attributes))
		}
		digest += hash(d.Is) - hash(d.Was)
		if x.Verifies {
			return
		}
		is, v := identify(d.Is), x.tracked[d.Name]
		if is != identify(d.Was) && (v == nil && isFile(d.Was) || v != nil && !is.Same(v.after)) {
			files = append(files, histories.NamedFile{Name: d.Name, Content: contentOf(d.Is)})
		}
	})
	return digest, files, names
}

// filesUnlikeAfter lists what is not as after the run: the files that are there before or
// after it, and the others.
func (x *Explorer) filesUnlikeAfter(state *faultfs.FS) (files, others []histories.NamedFile) {
	state.Differences(x.after, func(d *faultfs.Difference) {
		file := histories.NamedFile{Name: d.Name, Content: contentOf(d.Is)}
		switch {
		case identify(d.Was) == identify(d.Is):
		case isFile(d.Was) || x.tracked[d.Name] != nil:
			files = append(files, file)
		default:
			others = append(others, file)
		}
	})
	return files, others
}

// sortFiles puts first the files that are as none of their versions, so that a limit on the
// list cannot hide them. It reports whether the state looks like a failure.
func (x *Explorer) sortFiles(seen *histories.Observation) (suspect bool) {
	known := func(f histories.NamedFile) int {
		if v := x.tracked[f.Name]; v != nil && (f.Same(v.before) || slices.ContainsFunc(v.renamed, f.Same)) {
			return 1
		}
		return 0
	}
	slices.SortFunc(seen.Files, func(a, b histories.NamedFile) int { return 2*(known(a)-known(b)) + strings.Compare(a.Name, b.Name) })
	return len(seen.Files) > 0 && (known(seen.Files[0]) == 0 || seen.Finished && x.Immediate)
}

// garble returns a copy in which every file has other bytes, as many as it had or else a few.
func garble(files *faultfs.FS) (*faultfs.FS, error) {
	garbled, noise := files.Kill(), make([]byte, 16*faultfs.BlockSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it cannot fail
	sizes := map[string]int64{}
	for name, s := range files.Summaries(".") {
		if s.Mode.IsRegular() {
			sizes[name] = min(max(s.Size, 16), MaxOutput) // past that it may be a sparse file
		}
	}
	for name, size := range sizes {
		file, err := garbled.OpenFile(name, os.O_WRONLY, 0)
		if err != nil {
			return nil, err
		}
		info, err := file.Stat()
		for ; err == nil && size > 0; size -= int64(len(noise)) {
			_, err = file.Write(noise[:min(size, int64(len(noise)))])
		}
		if err == nil && info.Size() > MaxOutput {
			err = errors.Join(file.Truncate(MaxOutput), file.Truncate(info.Size()))
		}
		if err := errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
	}
	return garbled, garbled.SyncAll()
}
