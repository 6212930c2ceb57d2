// Package ci tells a report to CI services: as JUnit XML, and as annotations
// and a job summary for GitHub Actions.
package ci

import (
	"encoding/xml"
	"fmt"
	"strings"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/checker/report/internal/results"
	"github.com/powercut/powercut/histories/tooling/words"
)

// maxExplanationBytes keeps a report of many failures within what services accept.
const maxExplanationBytes = 16 << 10

type junitCounts struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suite junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	junitCounts
	Skipped    int             `xml:"skipped,attr"`
	Properties []junitProperty `xml:"properties>property"`
	Cases      []junitCase     `xml:"testcase"`
}

type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Failure *junitOutcome `xml:"failure"`
	Error   *junitOutcome `xml:"error"`
	Skipped *junitOutcome `xml:"skipped"`
}

type junitOutcome struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

// JUnit returns a JUnit XML file with a test case for each entry. A violation
// is a failure, and an inconclusive or unreadable history is an error. Against
// a baseline each change is a failure, and a known failure is skipped.
func JUnit(r *results.Report) ([]byte, error) {
	suite := junitSuite{Properties: []junitProperty{
		{"model", fmt.Sprint(checker.ModelVersion)}, {"floors", r.Options.Floors.String()},
	}}
	for _, recording := range r.Recordings() {
		suite.Properties = append(suite.Properties, junitProperty{"recording", recording})
	}
	suite.Name = "powercut"
	changed := map[*results.Entry]bool{}
	if r.Comparison != nil {
		for _, change := range r.Comparison.Changes {
			changed[change.Now] = true
			suite.add(changeCase(change))
		}
	}
	for _, e := range r.Entries {
		if !changed[e] {
			suite.add(entryCase(e))
		}
	}
	data, err := xml.MarshalIndent(junitSuites{junitCounts: suite.junitCounts, Suite: suite}, "", "  ")
	return []byte(xml.Header + string(data) + "\n"), err
}

func (s *junitSuite) add(c junitCase) {
	s.Cases = append(s.Cases, c)
	s.Tests++
	switch {
	case c.Failure != nil:
		s.Failures++
	case c.Error != nil:
		s.Errors++
	case c.Skipped != nil:
		s.Skipped++
	}
}

func entryCase(e *results.Entry) junitCase {
	c := junitCase{Name: words.Line(e.File), Class: strings.TrimSpace("powercut " + e.Source())}
	switch {
	case e.Verdict == checker.OK:
	case e.Known:
		c.Skipped = &junitOutcome{Message: e.Verdict.String() + ", as in the baseline"}
	case e.Verdict == checker.Violated:
		v := e.Violations[0]
		c.Failure = &junitOutcome{words.Line(v.Cause), string(v.Rule), explanation(e)}
	default:
		c.Error = &junitOutcome{words.Line(e.Reason), e.Verdict.String(), explanation(e)}
	}
	return c
}

func changeCase(change results.Change) junitCase {
	c := junitCase{Name: words.Line(change.File()), Class: "powercut"}
	c.Failure = &junitOutcome{Message: change.Transition(), Type: change.Direction.String()}
	if change.Now != nil {
		c.Class, c.Failure.Text = entryCase(change.Now).Class, explanation(change.Now)
	}
	return c
}

func explanation(e *results.Entry) string { return words.Clip(e.Explanation(), maxExplanationBytes) }
