package report_test

import (
	"encoding/json"
	"encoding/xml"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/checker/report"
	"github.com/powercut/powercut/checker/report/archive"
	"github.com/powercut/powercut/checker/report/ci"
	"github.com/powercut/powercut/checker/report/internal/results"
	"github.com/powercut/powercut/checker/report/internal/sample"
	"github.com/powercut/powercut/checker/report/pages"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/histories/tooling/words"
)

var (
	workflowCommand = regexp.MustCompile(`(?m)^\s*::.*|##\[`)
	ourAnnotation   = regexp.MustCompile(`(?m)^::error title=[^:,\n]*::`)
	liveMarkup      = regexp.MustCompile(`<img|</pre></script>`)
)

// wantText checks that the hostile text is there, and that a terminal or a CI log would not obey it.
func wantText(t *testing.T, name, output string) {
	t.Helper()
	if !strings.Contains(output, "hacked") || histories.Printable(output) != output || workflowCommand.MatchString(output) {
		t.Errorf("%s is not harmless text:\n%q", name, output)
	}
}

func TestHostileTextStaysText(t *testing.T) {
	t.Chdir(t.TempDir())
	r := check(t, sample.HostileFiles(t)...)
	r.Compare(report.Baseline{{File: sample.Hostile, Verdict: checker.Violated, Violations: []results.Finding{{Rule: sample.Hostile}}}})

	var text, lines strings.Builder
	junit, err := ci.JUnit(r)
	for _, err := range []error{
		err, r.WriteText(&text, report.TextStyle{Verbose: true}), r.WriteJSON(&lines), archive.Keep("out", r), pages.Write("out", r),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	wantText(t, "the text report", text.String())
	wantText(t, "an error message", words.Harmless(sample.Hostile))
	wantText(t, "--json", lines.String())
	wantText(t, "the annotations", ourAnnotation.ReplaceAllString(ci.Annotations(r), "ours "))
	if n := len(ourAnnotation.FindAllString(ci.Annotations(r), -1)); n != strings.Count(ci.Annotations(r), "\n") {
		t.Errorf("the annotations have lines that are not ours:\n%s", ci.Annotations(r))
	}
	var first results.Line
	if err := json.NewDecoder(strings.NewReader(lines.String())).Decode(&first); err != nil || first.File != r.Entries[0].File {
		t.Errorf("--json changed the file's name to %q: %v", first.File, err)
	}
	if err := xml.Unmarshal(junit, &struct{}{}); err != nil {
		t.Errorf("JUnit: %v", err)
	}

	markup := map[string]string{"JUnit": string(junit), "the job summary": ci.Summary(r)}
	written, _ := filepath.Glob("out/*")
	for _, path := range written {
		data, _ := os.ReadFile(path)
		switch filepath.Ext(path) {
		case ".html":
			markup[path] = string(data)
		case ".txt", ".json":
			wantText(t, path, string(data))
		}
	}
	for name, output := range markup {
		if !strings.Contains(output, "hacked") || liveMarkup.MatchString(output) || strings.ContainsAny(output, "\x1b\u202e") {
			t.Errorf("%s has live markup:\n%s", name, output)
		}
	}
}
