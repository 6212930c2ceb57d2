package ci_test

import (
	"encoding/xml"
	"fmt"
	"strings"
	"testing"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/checker/report/ci"
	"github.com/powercut/powercut/checker/report/internal/results"
	"github.com/powercut/powercut/checker/report/internal/sample"
	"github.com/powercut/powercut/histories"
)

func sweep(t *testing.T) *results.Report {
	t.Helper()
	dir := sample.Shard(t, t.TempDir(), histories.Manifest{Unfinished: true}, sample.Kept, sample.Lost, sample.Lost, sample.CutShort)
	r, err := results.Check([]string{dir}, results.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// outcomes returns the counts of a JUnit file, then the elements in each of its cases.
func outcomes(t *testing.T, r *results.Report) string {
	t.Helper()
	var file struct {
		Tests    int `xml:"tests,attr"`
		Failures int `xml:"failures,attr"`
		Errors   int `xml:"errors,attr"`
		Cases    []struct {
			Outcome struct{ XMLName xml.Name } `xml:",any"`
		} `xml:"testsuite>testcase"`
	}
	data, err := ci.JUnit(r)
	if err == nil {
		err = xml.Unmarshal(data, &file)
	}
	if err != nil {
		t.Fatal(err)
	}
	text := fmt.Sprint(file.Tests, file.Failures, file.Errors)
	for _, c := range file.Cases {
		text += " <" + c.Outcome.XMLName.Local + ">"
	}
	return text
}

func TestEveryProblemShows(t *testing.T) {
	r := sweep(t)
	if got, want := outcomes(t, r), "5 2 2 <> <failure> <failure> <error> <error>"; got != want {
		t.Errorf("JUnit: got %s, want %s", got, want)
	}
	if got := ci.Annotations(r); strings.Count(got, "\n") != 3 || !strings.HasPrefix(got, "::error title=violation in 2 histories%3A lost-write") {
		t.Errorf("annotations:\n%s", got)
	}
	if got := ci.Summary(r); !strings.Contains(got, "FAIL: 4 histories") || !strings.Contains(got, "did not finish") {
		t.Errorf("summary:\n%s", got)
	}
}

func TestKnownFailuresDoNotShow(t *testing.T) {
	r := sweep(t)
	var baseline results.Baseline
	for _, e := range r.Entries {
		baseline = append(baseline, e.Line(histories.Floors{}))
	}
	baseline[0].Verdict = checker.Inconclusive
	r.Compare(baseline)
	if got, want := outcomes(t, r), "5 1 0 <failure> <skipped> <skipped> <skipped> <skipped>"; got != want {
		t.Errorf("JUnit: got %s, want %s", got, want)
	}
	if got := ci.Annotations(r); strings.Count(got, "\n") != 1 || !strings.Contains(got, "inconclusive -> ok") {
		t.Errorf("annotations:\n%s", got)
	}
}
