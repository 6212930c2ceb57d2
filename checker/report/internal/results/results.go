// Package results finds and judges many histories, holds them to their sweeps' plans and to
// a baseline, groups the failures, and tells the outcome as text or JSON Lines.
package results

import (
	"cmp"
	"errors"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/histories/tooling/words"
)

// Options says how to check. The zero value uses every core and each header's own promise.
type Options struct {
	checker.Options
	// Jobs is how many histories are handled at once; 0 means one a core.
	Jobs int
	// Digests asks for each [Entry.Digest], which takes a second pass over the file.
	Digests bool
	// Output is the file that the results go to, if any. A search passes it over.
	Output fs.FileInfo
	// Progress, if set, is told how many histories there are after each one, from any goroutine.
	Progress func(total int)
}

// Kind says what an [Entry] is about.
type Kind uint8

// The kinds of entry.
const (
	Stored Kind = iota + 1 // a history in a regular file
	Piped                  // a history that could be read only once
	Absent                 // a history that was named or planned, and cannot be found
	Sweep                  // a sweep as a whole, under the name of its manifest
)

// Entry is one verdict in a report.
type Entry struct {
	File string
	Kind Kind
	checker.Result
	Origin histories.Origin
	// Digest identifies a stored history by its content, whichever its encoding.
	Digest string
	// Known is set where a baseline has the same history with the same verdict and rules.
	Known bool

	recorded   time.Time // from its manifest, if it has one
	named      bool      // on the command line, not found by a search
	passedOver bool      // it turned out to be no history, but --json output
}

// Report is the outcome of one check.
type Report struct {
	Options Options
	// Entries holds each history, then what is wrong with their sweeps. It is never empty.
	Entries []*Entry
	// Comparison is nil until [Report.Compare] is called.
	Comparison *Comparison

	sweeps []checker.Stats // what each sweep did
}

// Check judges the histories in the given files and folders. It returns an
// error only if there is no history and no plan for one.
func Check(paths []string, opts Options) (*Report, error) {
	found := search(paths, opts.Output)
	r := &Report{Options: opts, Entries: found.entries}
	_ = r.Each(r.Entries, func(_ int, e *Entry) error {
		e.judge(opts)
		if opts.Progress != nil {
			opts.Progress(len(r.Entries))
		}
		return nil
	})
	r.Entries = slices.DeleteFunc(r.Entries, func(e *Entry) bool {
		e.passedOver = e.Verdict == checker.Unreadable && e.Kind == Stored && !e.named && holdsResults(e.File)
		return e.passedOver
	})
	var unmet []*Entry
	unmet, r.sweeps = found.auditSweeps()
	if len(unmet) == 0 && !slices.ContainsFunc(r.Entries, func(e *Entry) bool { return e.Kind != Absent }) {
		return nil, nothingFound(paths, r.Entries)
	}
	r.Entries = append(r.Entries, unmet...)
	return r, nil
}

// Find returns the names of the histories in the given files and folders.
func Find(paths []string) ([]string, error) {
	var files []string
	for _, e := range search(paths, nil).entries {
		if e.Kind == Absent {
			return nil, nothingFound(paths, []*Entry{e})
		}
		if e.named || !holdsResults(e.File) {
			files = append(files, e.File)
		}
	}
	if len(files) == 0 {
		return nil, nothingFound(paths, nil)
	}
	return files, nil
}

func nothingFound(paths []string, absent []*Entry) error {
	var causes []string
	for _, e := range absent {
		causes = append(causes, e.File+": "+e.Reason)
	}
	return errors.New(cmp.Or(strings.Join(causes, "; "), strings.Join(paths, ", ")+": "+noHistories))
}

// Each calls f for each of entries, [Options.Jobs] at a time, and returns the first error.
func (r *Report) Each(entries []*Entry, f func(i int, e *Entry) error) error {
	errs := make([]error, len(entries))
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(len(entries), cmp.Or(r.Options.Jobs, runtime.GOMAXPROCS(0))) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < len(entries); i = int(next.Add(1)) - 1 {
				errs[i] = f(i, entries[i])
			}
		})
	}
	workers.Wait()
	return cmp.Or(errs...)
}

func (e *Entry) judge(opts Options) {
	switch e.Kind {
	case Stored:
		e.Result = checker.CheckFile(e.File, opts.Options)
		if opts.Digests {
			e.Digest = digest(e.File)
		}
	case Piped:
		file, err := histories.Open(e.File)
		if err != nil {
			e.Result = checker.Result{Verdict: checker.Unreadable, Reason: err.Error()}
			return
		}
		defer file.Close()
		e.Result = checker.Check(file, opts.Options)
	case Absent, Sweep: // the search gave it its verdict
	}
	e.Origin = e.Header.Origin()
	e.Header.Run = nil // it can be large, and a report holds thousands of entries
}

// Verdict returns the worst verdict in the report.
func (r *Report) Verdict() checker.Verdict {
	var worst checker.Verdict
	for _, e := range r.Entries {
		worst = max(worst, e.Verdict)
	}
	return worst
}

// Passed reports whether every history is ok or, after [Report.Compare],
// whether nothing changed.
func (r *Report) Passed() bool {
	if r.Comparison != nil {
		return len(r.Comparison.Changes) == 0
	}
	return r.Verdict() == checker.OK
}

// Failures returns the entries that are not ok.
func (r *Report) Failures() []*Entry {
	return slices.DeleteFunc(slices.Clone(r.Entries), func(e *Entry) bool { return e.Verdict == checker.OK })
}

// Totals adds up what the histories did and what was verified.
func (r *Report) Totals() checker.Stats {
	var totals checker.Stats
	for _, e := range r.Entries {
		totals.Add(e.Stats)
	}
	return totals
}

// Rules returns the names of the rules that the history broke, sorted, once each.
func (e *Entry) Rules() []string { return e.Line(histories.Floors{}).rules() }

// Source says in one printable line what wrote the history, as far as its header tells.
func (e *Entry) Source() string {
	var parts []string
	if e.Origin.Store != "" {
		parts = append(parts, e.Origin.Store)
	}
	if e.Origin.Config != "" && e.OfCommand() {
		parts = append(parts, "on "+e.Origin.Config) // a filesystem
	} else if e.Origin.Config != "" {
		parts = append(parts, "config "+e.Origin.Config)
	}
	return words.Clip(words.Line(strings.Join(parts, ", ")), 200)
}

// Explanation says in printable text why the entry is not ok: the first
// violation in full and the others in brief, or the reason for another verdict.
func (e *Entry) Explanation() string {
	if len(e.Violations) == 0 {
		return words.Line(e.Reason) + "\n"
	}
	if e.OfCommand() {
		return e.findings()
	}
	text := e.Violations[0].Text()
	for _, v := range e.Violations[1:] {
		text += "\nAlso " + string(v.Rule) + ": " + v.Explanation.Summary + "\n"
	}
	return histories.Printable(text)
}
