package explain

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/powercut/powercut/histories"
)

// How much of a store's diagnostics the text shows.
const (
	shownLines     = 24
	shownLineRunes = 200
)

// Text renders the violation as a screenful of plain text that ends in a newline.
func (v Violation) Text() string {
	if v.Explanation.Crash != nil {
		return v.crashText()
	}
	var b strings.Builder
	e := &v.Explanation
	fmt.Fprintf(&b, "%s: %s\n", v.Rule, e.Summary)
	if e.Key != "" {
		fmt.Fprintf(&b, "Key: %s\n", e.Key)
	}
	fmt.Fprintf(&b, "Promise: %s\n", v.Rule.Promise())
	if len(e.Story) > 0 {
		b.WriteString("What happened:\n")
		width := len(strconv.FormatUint(e.Story[len(e.Story)-1].Position, 10))
		for _, step := range e.Story {
			fmt.Fprintf(&b, "  event %*d  %s\n", width, step.Position, step.Text)
		}
	}
	if e.Returned != nil && !e.Returned.Absent && v.Obj != nil {
		writeComparison(&b, e, *v.Obj)
	}
	if !strings.Contains(e.Summary, e.Diagnostics) {
		b.WriteString("Diagnostics:\n")
		writeDiagnostics(&b, e.Diagnostics)
	}
	if e.Replay != "" {
		fmt.Fprintf(&b, "Replay: %s\n", e.Replay)
	}
	return b.String()
}

func writeComparison(b *strings.Builder, e *Explanation, obj uint64) {
	if len(e.Candidates) == 0 || e.Candidates[0].Content.Absent {
		return
	}
	if closest := e.Candidates[0]; len(closest.Differences) > 0 {
		d := closest.Differences[0]
		fmt.Fprintf(b, "First differing record, at offset %d:\n", d.Offset)
		fmt.Fprintf(b, "  expected %s\n  returned %s\n", firstRecord(d.Want), firstRecord(d.Got))
	}
	for _, c := range e.Candidates {
		fmt.Fprintf(b, "Against %s: %s\n", c.Label, strings.Join(contrasts(c, e.Returned), "; "))
		rest := c.DifferingBytes
		for _, d := range c.Differences {
			fmt.Fprintf(b, "  [%d, %d): %s in place of %s\n",
				d.Offset, d.Offset+d.Length, author(d.Got, obj, d.Offset), author(d.Want, obj, d.Offset))
			rest -= d.Length
		}
		if rest > 0 {
			fmt.Fprintf(b, "  and %d bytes further on\n", rest)
		}
	}
	if e.MoreCandidates > 0 {
		fmt.Fprintf(b, "Legal versions not shown: %d.\n", e.MoreCandidates)
	}
}

// contrasts lists the ways in which an answer differs from a candidate.
func contrasts(c Candidate, returned *Content) []string {
	if c.Content.Absent {
		return []string{"the read found the object"}
	}
	list := []string{"the same bytes"}
	if c.DifferingBytes > 0 {
		list[0] = fmt.Sprintf("%d bytes differ", c.DifferingBytes)
	}
	if want := c.Content.Version; want != 0 && want != returned.Version {
		list = append(list, fmt.Sprintf("version %d in place of %d", returned.Version, want))
	}
	if want := c.Content.Bitmap; want != "" && want != returned.Bitmap {
		list = append(list, fmt.Sprintf("bitmap %q in place of %q", returned.Bitmap, want))
	}
	return list
}

func firstRecord(run histories.Run) string {
	switch {
	case run.Length == 0:
		return "nothing: the data ends here"
	case len(run.Raw) > 0:
		return fmt.Sprintf("garbage %x", run.Raw)
	case run.Seq == 0:
		return "zeros"
	}
	return fmt.Sprintf("{seq %d, version %d, obj %d, offset %d}", run.Seq, run.Version, run.Obj, run.Offset)
}

// writeDiagnostics writes the start and the end of a long text: a stack begins with
// its cause, and what an outage took comes last.
func writeDiagnostics(b *strings.Builder, text string) {
	lines := strings.Split(text, "\n")
	if skipped := len(lines) - shownLines; skipped > 1 {
		head := shownLines * 2 / 3
		lines[head] = fmt.Sprintf("(%d more lines)", skipped)
		lines = append(lines[:head+1], lines[head+skipped:]...)
	}
	for _, line := range lines {
		short := fmt.Sprintf("%.*s", shownLineRunes, line)
		if len(short) < len(line) {
			short += "..."
		}
		b.WriteString(strings.TrimRight("  "+short, " ") + "\n")
	}
}
