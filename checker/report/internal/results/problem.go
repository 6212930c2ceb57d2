package results

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/histories/tooling/words"
)

// Problem is a group of failures that probably have one cause.
type Problem struct {
	Verdict checker.Verdict
	// Cause is one printable line.
	Cause   string
	Entries []*Entry
	// Example is the entry that fails soonest, and so has the shortest story.
	Example *Entry
}

// particulars are the parts of a reason that differ between files with one problem.
var particulars = regexp.MustCompile(`[0-9][0-9,]*|"[^"]*"`)

// Group sorts entries that are not ok into problems: the worst verdict first,
// then the largest group. A history counts under its first violation, since
// later ones may follow from it. A command's counts under all its findings together.
func Group(failures []*Entry) []*Problem {
	type key struct {
		verdict checker.Verdict
		cause   string
		store   string // two stores do not share a bug
	}
	var problems []*Problem
	byKey := map[key]*Problem{}
	for _, e := range failures {
		k, cause := key{verdict: e.Verdict, cause: particulars.ReplaceAllString(e.Reason, "#")}, e.Reason
		if len(e.Violations) > 0 {
			cause = e.Violations[0].Cause
			k.cause, k.store = cause, e.Origin.Store
			if others := e.Violations[1:]; e.OfCommand() && len(others) > 0 {
				cause += ", and " + words.Count(len(others), "more finding")
				for _, v := range others {
					k.cause += "\n" + v.Cause
				}
			}
		}
		p := byKey[k]
		if p == nil {
			p = &Problem{Verdict: e.Verdict, Cause: words.Clip(words.Line(cause), 300), Example: e}
			byKey[k], problems = p, append(problems, p)
		}
		p.Entries = append(p.Entries, e)
		if len(e.Violations) > 0 && e.Violations[0].Position < p.Example.Violations[0].Position {
			p.Example = e
		}
	}
	slices.SortStableFunc(problems, func(a, b *Problem) int {
		return cmp.Or(cmp.Compare(b.Verdict, a.Verdict), cmp.Compare(len(b.Entries), len(a.Entries)))
	})
	return problems
}

// Problems groups the report's failures, less those that a baseline knows.
func (r *Report) Problems() []*Problem {
	return Group(slices.DeleteFunc(r.Failures(), func(e *Entry) bool { return e.Known }))
}

// Extent returns "12 histories" or "1 sweep".
func (p *Problem) Extent() string {
	if p.Example.Kind == Sweep {
		return words.Count(len(p.Entries), "sweep")
	}
	return words.Count(len(p.Entries), "history")
}

// Sources lists the stores and configurations in which the problem showed.
func (p *Problem) Sources() []string {
	var sources []string
	seen := map[string]bool{"": true}
	for _, e := range p.Entries {
		if source := e.Source(); !seen[source] {
			seen[source], sources = true, append(sources, source)
		}
	}
	return sources
}

// Files lists the problem's files in printable lines. Those that record named
// after their seeds share a line a folder: "runs/a: seeds 1-4, 9".
func (p *Problem) Files() []string {
	var lines, folders []string
	seeds := map[string][]uint64{}
	for _, e := range p.Entries {
		name := filepath.Base(e.File)
		seed, _ := strconv.ParseUint(strings.TrimPrefix(words.Stem(name), "seed-"), 10, 64)
		if name != fmt.Sprintf("seed-%d.msgpack", seed) || len(p.Entries) == 1 {
			lines = append(lines, words.Line(e.File))
			continue
		}
		folder := filepath.Dir(e.File)
		if seeds[folder] == nil {
			folders = append(folders, folder)
		}
		seeds[folder] = append(seeds[folder], seed)
	}
	for i, folder := range folders {
		slices.Sort(seeds[folder])
		folders[i] = words.Line(folder) + ": seeds " + words.Ranges(seeds[folder])
	}
	return append(folders, lines...)
}
