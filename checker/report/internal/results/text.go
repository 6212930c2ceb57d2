package results

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/histories/tooling/words"
)

// How much the text report shows unless it is verbose.
const (
	explainedProblems = 10
	listedLines       = 50
	listedSources     = 4
)

// TextStyle says how to write the text report.
type TextStyle struct {
	Color bool // with a terminal's escape codes
	// Verbose adds a line for each history, and shortens no list.
	Verbose bool
}

// The terminal's codes for bold text in a colour.
const (
	red    = "1;31"
	green  = "1;32"
	yellow = "1;33"
)

var verdictColors = map[checker.Verdict]string{
	checker.OK: green, checker.Inconclusive: yellow, checker.Unreadable: yellow, checker.Violated: red,
}

// printer builds the text report. Whatever comes from a history or a file name
// is made printable before it gets here.
type printer struct {
	strings.Builder
	TextStyle
}

func (p *printer) printf(format string, args ...any) { fmt.Fprintf(p, format, args...) }

func (p *printer) paint(color, text string) string {
	if !p.Color {
		return text
	}
	return "\x1b[" + color + "m" + text + "\x1b[0m"
}

// list writes lines under a label, or the first few of them.
func (p *printer) list(label string, lines []string, limit int) {
	if p.Verbose {
		limit = len(lines)
	}
	if len(lines) > 0 {
		p.printf("%s%s\n", label, words.Some(lines, limit, "\n"+strings.Repeat(" ", len(label))))
	}
}

// WriteText explains one example of each problem, then sums up.
func (r *Report) WriteText(w io.Writer, style TextStyle) error {
	p := &printer{TextStyle: style}
	if style.Verbose {
		for _, e := range r.Entries {
			p.printf("%s %s: %s\n", p.paint(verdictColors[e.Verdict], fmt.Sprintf("%-12s", e.Verdict)), words.Line(e.File), activity(e.Stats))
		}
		p.printf("\n")
	}
	problems := r.Problems()
	for i, problem := range problems {
		if problem.Verdict == checker.Violated && (i < explainedProblems || style.Verbose) {
			p.explain(problem)
		}
	}
	for _, problem := range problems {
		p.summarize(problem)
	}
	if r.Comparison != nil {
		p.changes(r.Comparison)
	}
	color := red
	if r.Passed() {
		color = green
	}
	p.list("Checked ", r.Recordings(), listedLines)
	p.printf("%s\n%s\n", r.Verified(), p.paint(color, r.Headline()))
	_, err := io.WriteString(w, words.Inert(p.String()))
	return err
}

func (p *printer) explain(problem *Problem) {
	e := problem.Example
	p.printf("%s\n", p.paint(red, "=== "+words.Line(e.File)))
	if source := e.Source(); source != "" {
		p.printf("    %s\n", source)
	}
	p.printf("\n%s\n", e.Explanation())
}

func (p *printer) summarize(problem *Problem) {
	label := p.paint(verdictColors[problem.Verdict], strings.ToUpper(problem.Verdict.String()))
	if slices.ContainsFunc(problem.Entries, func(e *Entry) bool { return e.Reason != problem.Example.Reason }) {
		p.printf("%s in %s\n", label, problem.Extent())
		var lines []string
		for _, e := range problem.Entries {
			lines = append(lines, words.Line(e.File+": "+e.Reason))
		}
		p.list("  ", lines, listedLines)
	} else {
		p.printf("%s in %s: %s\n", label, problem.Extent(), problem.Cause)
		p.list("  ", problem.Files(), listedLines)
	}
	if len(problem.Entries) > 1 {
		p.list("  seen in ", problem.Sources(), listedSources)
	}
	p.printf("\n")
}

func (p *printer) changes(c *Comparison) {
	if len(c.Changes) == 0 {
		return
	}
	p.printf("%s from the baseline\n", p.paint(red, "CHANGED"))
	for _, change := range c.Changes {
		p.printf("  %s\n", change)
	}
	p.printf("\n")
}

// Verified says in a few lines what the histories did and what was verified.
func (r *Report) Verified() string {
	t := r.Totals()
	recorded := t
	recorded.Reads, recorded.States = 0, 0 // they count what was verified, which has its own line
	text := fmt.Sprintf("Recorded %s.", activity(recorded))
	if !r.OnlyCommands() {
		text += fmt.Sprintf("\nVerified %s (%s); %s gave a promised change back after an outage.",
			words.Count(t.Reads, "read"), humanize.IBytes(t.ReadBytes), humanize.Comma(int64(t.Survivals)))
	}
	if t.Runs > 0 {
		text += "\n" + verifiedStates(t.CommandStats)
	}
	return text
}

// Count is one of the totals in a report.
type Count struct {
	N    uint64
	Noun string // in the singular
}

// Counts lists the totals that are not zero.
func Counts(s checker.Stats) []Count {
	return slices.DeleteFunc([]Count{
		{s.Runs, "run"}, {s.Calls, "call"}, {s.States, "crash state"},
		{s.Writes, "write"}, {s.Refused, "refusal"}, {s.Deletes, "delete"}, {s.Syncs, "sync"},
		{s.Stabilizes, "stabilize"}, {s.Rollbacks, "rollback"}, {s.Reads, "read"},
		{s.PowerCuts, "power cut"}, {s.Kills, "kill"}, {s.Restarts, "restart"}, {s.Faults, "injected error"},
	}, func(c Count) bool { return c.N == 0 })
}

func activity(s checker.Stats) string {
	var parts []string
	for _, c := range Counts(s) {
		parts = append(parts, words.Count(c.N, c.Noun))
	}
	if len(parts) == 0 {
		return "nothing"
	}
	return strings.Join(parts, ", ")
}

// Headline is the report in one printable line, which starts with PASS or FAIL.
func (r *Report) Headline() string {
	word := "FAIL"
	if r.Passed() {
		word = "PASS"
	}
	model := modelName(checker.ModelVersion, r.Options.Floors)
	c := r.Comparison
	if c == nil {
		return fmt.Sprintf("%s: %s (%s)%s", word, r.tally(), model, r.untested())
	}
	return fmt.Sprintf("%s: %d changed, %d unchanged, %d new and ok (%s; baseline: %s)%s",
		word, len(c.Changes), c.Unchanged, c.NewPasses, model, words.Some(c.Models, 3, ", "), r.untested())
}

// tally returns "200 histories, 188 ok, 12 violation".
func (r *Report) tally() string {
	var counts [checker.Violated + 1]int
	var total, sweeps int
	for _, e := range r.Entries {
		if e.Kind == Sweep {
			sweeps++
		} else {
			total++
			counts[e.Verdict]++
		}
	}
	text := words.Count(total, "history")
	for verdict, n := range counts {
		if n > 0 {
			text += fmt.Sprintf(", %s %s", humanize.Comma(int64(n)), checker.Verdict(verdict))
		}
	}
	if sweeps > 0 {
		text += "; " + words.Count(sweeps, "sweep") + " in doubt"
	}
	return text
}

func modelName(version int, floors histories.Floors) string {
	name := fmt.Sprintf("model %d", version)
	if version == 0 {
		name = "model unknown"
	}
	if floors != (histories.Floors{}) {
		name += " with " + floors.String()
	}
	return name
}
