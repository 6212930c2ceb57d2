package results

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/histories/tooling/words"
)

// Recordings says what was judged, so that a reader can tell a stale or a wrong
// folder: a printable line for each folder and store, with the time of recording.
func (r *Report) Recordings() []string {
	type recording struct {
		folder, store string
		planned       bool // a manifest gives the time; otherwise the file's own has to do
	}
	var all []recording
	newest := map[recording]time.Time{}
	for _, e := range r.Entries {
		if e.Kind != Stored && e.Kind != Piped {
			continue
		}
		key, at := recording{filepath.Dir(e.File), e.Origin.Store, !e.recorded.IsZero()}, e.recorded
		if e.Kind == Piped {
			key.folder = e.File
		} else if info, err := os.Stat(e.File); err == nil && !key.planned {
			at = info.ModTime()
		}
		if known, seen := newest[key]; !seen {
			all, newest[key] = append(all, key), at
		} else if at.After(known) {
			newest[key] = at
		}
	}
	lines := make([]string, len(all))
	for i, key := range all {
		when := newest[key].UTC().Format(time.DateTime + " UTC")
		switch {
		case key.planned:
			when = "recorded " + when
		case newest[key].IsZero():
			when = "recorded at an unknown time"
		default:
			when = "last written " + when
		}
		store := cmp.Or(words.Clip(words.Line(key.store), 200), "an unnamed store")
		lines[i] = fmt.Sprintf("%s: %s, %s", words.Line(key.folder), store, when)
	}
	return lines
}

// untested says what the histories never met, for the headline: a verdict says
// nothing of that. It is empty, or begins with a semicolon.
func (r *Report) untested() string {
	var b strings.Builder
	b.WriteString(coverage(r.Totals().CommandStats))
	note := func(lacked string, lacks func(checker.Stats) bool) bool {
		switch lacking := len(slices.DeleteFunc(slices.Clone(r.sweeps), func(s checker.Stats) bool { return !lacks(s) })); {
		case lacks(r.Totals()):
			fmt.Fprintf(&b, "; %s", lacked)
			return true
		case lacking > 0:
			fmt.Fprintf(&b, "; %s in %s", lacked, words.Count(lacking, "sweep"))
		}
		return false
	}
	if !note("no outage", func(s checker.Stats) bool { return s.Outages()+s.States == 0 }) {
		note("no power cut", func(s checker.Stats) bool { return s.Outages() > 0 && s.PowerCuts == 0 })
	}
	note("no injected errors", func(s checker.Stats) bool { return s.Faults == 0 })
	return b.String()
}
