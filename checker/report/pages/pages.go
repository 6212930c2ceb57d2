// Package pages draws a report as HTML: an index, and a page for each failure.
// Every page is one file that needs no network, and its size does not depend
// on the length of the history.
package pages

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/powercut/powercut/checker/report/internal/results"
	"github.com/powercut/powercut/histories/tooling/atomicfile"
	"github.com/powercut/powercut/histories/tooling/words"
)

// IndexName is the page to open first.
const IndexName = "index.html"

//go:embed templates
var templateFiles embed.FS

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"line":  words.Line,
		"comma": func(n uint64) string { return humanize.Comma(int64(n)) },
		"add":   func(a, b int) int { return a + b },
	}).ParseFS(templateFiles, "templates/*"))
})

// Write puts the pages of a report in the folder dir, which it creates. The
// index comes last, so that it never links to a page that is not there.
func Write(dir string, r *results.Report) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	failures := r.Failures()
	names := pageNames(failures)
	err := r.Each(failures, func(_ int, e *results.Entry) error {
		return render(filepath.Join(dir, names[e]), "failure.html", newFailure(e, r.Options.Options))
	})
	if err != nil {
		return err
	}
	return render(filepath.Join(dir, IndexName), "index.html", newIndex(r, names))
}

// pageNames gives each failure a file name of its own, even where case is ignored.
func pageNames(failures []*results.Entry) map[*results.Entry]string {
	names := make(map[*results.Entry]string, len(failures))
	uses := map[string]int{words.Stem(IndexName): 1}
	for _, e := range failures {
		slug := strings.ToLower(words.Slug(e.File))
		if uses[slug]++; uses[slug] > 1 {
			slug += fmt.Sprintf(".%d", uses[slug]) // no slug has a dot
		}
		names[e] = slug + ".html"
	}
	return names
}

func render[Page *index | *failure](path, name string, page Page) error {
	var html bytes.Buffer
	if err := templates().ExecuteTemplate(&html, name, page); err != nil {
		return err
	}
	return atomicfile.Replace(path, html.Bytes())
}
