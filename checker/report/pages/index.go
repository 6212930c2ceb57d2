package pages

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/checker/report/internal/results"
	"github.com/powercut/powercut/histories/tooling/words"
)

var verdictColumns = [...]checker.Verdict{checker.OK, checker.Violated, checker.Inconclusive, checker.Unreadable}

type index struct {
	*results.Report
	Totals   []total
	Groups   []group
	Verdicts []checker.Verdict
	Rows     []*configRow
	Pages    map[*results.Entry]string
}

type total struct{ Figure, Label string }

type group struct {
	*results.Problem
	Summary string
	Links   []link
}

type link struct{ Href, Text, Title string }

// configRow counts the verdicts of one store in one configuration.
type configRow struct {
	Store, Config string
	Cells         [len(verdictColumns)]cell
	Stats         checker.Stats
}

type cell struct {
	Verdict checker.Verdict
	Count   int
	Href    string // of the first failure
}

func newIndex(r *results.Report, pages map[*results.Entry]string) *index {
	page := &index{Report: r, Totals: totals(r), Verdicts: verdictColumns[:], Rows: configRows(r, pages), Pages: pages}
	for _, problem := range results.Group(r.Failures()) {
		g := group{Problem: problem}
		if len(problem.Example.Violations) > 0 {
			g.Summary = problem.Example.Violations[0].Explanation.Summary
		}
		for _, e := range problem.Entries {
			g.Links = append(g.Links, link{pages[e], words.Line(words.Stem(filepath.Base(e.File))), words.Line(e.File)})
		}
		page.Groups = append(page.Groups, g)
	}
	return page
}

func totals(r *results.Report) []total {
	stats := r.Totals()
	all := []total{
		{humanize.IBytes(stats.ReadBytes), "verified byte for byte"},
		{humanize.Comma(int64(stats.Survivals)), "promised changes read back after an outage"},
	}
	if r.OnlyCommands() {
		all = nil
	}
	for _, count := range results.Counts(stats) {
		figure, label, _ := strings.Cut(words.Count(count.N, count.Noun), " ")
		all = append(all, total{figure, label})
	}
	return all
}

func configRows(r *results.Report, pages map[*results.Entry]string) []*configRow {
	rows := map[[2]string]*configRow{}
	for _, e := range r.Entries {
		if e.Kind == results.Sweep {
			continue
		}
		key := [2]string{words.Clip(words.Line(e.Origin.Store), 100), words.Clip(words.Line(e.Origin.Config), 100)}
		if key[1] == "" && e.Header.Commit != 0 {
			key[1] = e.Header.Writes.String() + ", " + e.Header.Commit.String()
		}
		if rows[key] == nil {
			rows[key] = &configRow{Store: key[0], Config: key[1]}
		}
		rows[key].Stats.Add(e.Stats)
		c := &rows[key].Cells[slices.Index(verdictColumns[:], e.Verdict)]
		*c = cell{e.Verdict, c.Count + 1, cmp.Or(c.Href, pages[e])}
	}
	return slices.SortedFunc(maps.Values(rows), func(a, b *configRow) int {
		return cmp.Or(cmp.Compare(a.Store, b.Store), cmp.Compare(a.number(), b.number()), cmp.Compare(a.Config, b.Config))
	})
}

// number returns the 17 of "17: journal, ...", or 0.
func (r *configRow) number() int {
	digits, _, _ := strings.Cut(r.Config, ":")
	n, _ := strconv.Atoi(digits)
	return n
}
