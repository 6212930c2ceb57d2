package ci

import (
	"fmt"
	"html"
	"strings"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/checker/report/internal/results"
	"github.com/powercut/powercut/histories/tooling/words"
)

const (
	maxAnnotations = 10 // GitHub shows no more errors than this for a step
	maxListed      = 20 // files or changes in one annotation or summary item
	maxListBytes   = 4 << 10
)

// item is one thing that made a check fail. Its text is printable.
type item struct{ title, text string }

func items(r *results.Report) []item {
	var all []item
	if c := r.Comparison; c != nil && len(c.Changes) > 0 {
		var lines []string
		for _, change := range c.Changes {
			lines = append(lines, change.String())
		}
		all = append(all, item{words.Count(len(c.Changes), "verdict") + " changed from the baseline", list(lines)})
	}
	for _, p := range r.Problems() {
		text := list(p.Files())
		if p.Verdict == checker.Violated {
			text += "\n\n=== " + words.Line(p.Example.File) + "\n" + explanation(p.Example)
		}
		all = append(all, item{fmt.Sprintf("%s in %s: %s", p.Verdict, p.Extent(), p.Cause), strings.TrimSpace(text)})
	}
	return all
}

func list(lines []string) string { return words.Clip(words.Some(lines, maxListed, "\n"), maxListBytes) }

var (
	escapeMessage  = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	escapeProperty = strings.NewReplacer(":", "%3A", ",", "%2C")
)

// Annotations returns the workflow commands that show each problem as an error
// on the page of a GitHub Actions run.
func Annotations(r *results.Report) string {
	var b strings.Builder
	all := items(r)
	for _, it := range all[:min(len(all), maxAnnotations)] {
		title := escapeProperty.Replace(escapeMessage.Replace(words.Inert(it.title)))
		fmt.Fprintf(&b, "::error title=%s::%s\n", title, escapeMessage.Replace(words.Inert(it.text)))
	}
	return b.String()
}

// Summary returns the Markdown of a GitHub Actions job summary. Text from
// histories stands escaped in <pre> blocks, in which Markdown has no effect.
func Summary(r *results.Report) string {
	var b strings.Builder
	fmt.Fprintf(&b, "### powercut %s\n\n%s\n\n", r.Headline(), r.Verified())
	fmt.Fprintf(&b, "<pre>%s</pre>\n\n", html.EscapeString(list(r.Recordings())))
	all := items(r)
	for _, it := range all[:min(len(all), maxAnnotations)] {
		fmt.Fprintf(&b, "<pre><b>%s</b>\n\n%s</pre>\n\n", html.EscapeString(it.title), html.EscapeString(it.text))
	}
	if len(all) > maxAnnotations {
		fmt.Fprintf(&b, "The step's log has %s.\n\n", words.Count(len(all)-maxAnnotations, "more problem"))
	}
	return b.String()
}
