package results

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/histories"
)

const noHistories = "no history found (looked for *" + histories.MsgpackExt + " and *" + histories.JSONExt + ")"

// finder collects the histories and manifests under some paths. Each counts
// once, however many links and arguments lead to it.
type finder struct {
	entries   []*Entry
	manifests []location
	byPlace   map[string]*Entry // by location.real
	folders   map[string]bool   // the real paths searched, and whether they held anything
	output    fs.FileInfo
}

// location is a path as the user would write it, and with its folder's links resolved.
type location struct{ shown, real string }

func (l location) join(name string) location {
	return location{filepath.Join(l.shown, name), filepath.Join(l.real, name)}
}

// inEvidence reports whether a folder is a history's evidence, or lies in one. The links
// there are the tested store's, and may point anywhere or nowhere.
func (l location) inEvidence() bool {
	return strings.Contains(strings.ToLower(filepath.ToSlash(l.real))+"/", histories.EvidenceSuffix+"/")
}

func locateFolder(path string) location {
	resolved, err := filepath.EvalSymlinks(path)
	if err == nil {
		resolved, err = filepath.Abs(resolved)
	}
	if err != nil {
		resolved = path // reading it will say what is wrong
	}
	return location{path, resolved}
}

func search(paths []string, output fs.FileInfo) *finder {
	f := &finder{byPlace: map[string]*Entry{}, folders: map[string]bool{}, output: output}
	for _, path := range paths {
		at := location{path, locateFolder(filepath.Dir(path)).join(filepath.Base(path)).real}
		switch info, err := os.Stat(path); {
		case path == histories.Stdin:
			f.add(location{path, path}, Piped).named = true
		case err != nil:
			f.addAbsent(at, whyAbsent(path, err))
		case info.IsDir():
			if !f.searchFolder(locateFolder(path)) {
				f.addAbsent(at, noHistories)
			}
		case info.Mode().IsRegular():
			f.add(at, Stored).named = true
		default:
			f.add(at, Piped).named = true
		}
	}
	return f
}

// searchFolder reports whether the folder holds anything that gets a verdict.
func (f *finder) searchFolder(folder location) (found bool) {
	if found, searched := f.folders[folder.real]; searched {
		return found
	}
	f.folders[folder.real] = false
	children, err := os.ReadDir(folder.shown)
	if err != nil {
		f.addAbsent(folder, cause(err))
		found = true
	}
	if folder.inEvidence() { // it was named, as by a shell's *
		children = slices.DeleteFunc(children, func(child fs.DirEntry) bool { return child.Type() == fs.ModeSymlink })
	}
	// Names are in order already. Shorter ones go first, which puts seed-9 before seed-10.
	slices.SortStableFunc(children, func(a, b fs.DirEntry) int { return cmp.Compare(len(a.Name()), len(b.Name())) })
	for _, child := range children {
		if !strings.HasPrefix(child.Name(), ".") && f.visit(folder.join(child.Name())) {
			found = true
		}
	}
	f.folders[folder.real] = found
	return found
}

func (f *finder) visit(at location) (found bool) {
	name := filepath.Base(at.shown)
	ext := strings.ToLower(filepath.Ext(name))
	isManifest := name == histories.ManifestName || strings.HasPrefix(name, "manifest-") && ext == ".json"
	info, err := os.Stat(at.shown)
	switch {
	case err == nil && info.IsDir():
		return ext != histories.EvidenceSuffix && f.searchFolder(locateFolder(at.shown))
	case err != nil: // whatever its name, it may have led to a folder of failures
		f.addAbsent(at, whyAbsent(at.shown, err))
	case !isManifest && ext != histories.MsgpackExt && ext != histories.JSONExt:
		return false
	case !info.Mode().IsRegular():
		f.addAbsent(at, "not a regular file")
	case f.output != nil && os.SameFile(info, f.output):
		return false
	case isManifest:
		f.manifests = append(f.manifests, at)
	default:
		f.add(at, Stored)
	}
	return true
}

func (f *finder) add(at location, kind Kind) *Entry {
	e := f.byPlace[at.real]
	if e == nil {
		e = &Entry{File: at.shown, Kind: kind}
		f.byPlace[at.real] = e
		f.entries = append(f.entries, e)
	}
	return e
}

func (f *finder) addAbsent(at location, reason string) {
	f.add(at, Absent).Result = checker.Result{Verdict: checker.Unreadable, Reason: reason}
}

// whyAbsent words the error that examining a path gave.
func whyAbsent(path string, err error) string {
	if target, linkErr := os.Readlink(path); linkErr == nil {
		return "a dangling link to " + target + ": " + cause(err)
	}
	return cause(err)
}

// cause words an error without the path, which an entry has already.
func cause(err error) string {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return err.Error()
}
