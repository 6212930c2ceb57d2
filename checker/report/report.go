// Package report checks many histories at once, and holds them to the plans of their
// sweeps, as the check command does. Its sub-packages write that command's other outputs,
// and are not for users.
package report

import (
	"io"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/checker/report/internal/results"
)

type (
	// Options says how to check. The zero value uses every core and each header's own promise.
	Options = results.Options
	// Report is the outcome of one check. Its Entries have a File and a [checker.Result]
	// each, and its Verdict method returns the worst of them.
	Report = results.Report
	// TextStyle says how a report's WriteText method writes it.
	TextStyle = results.TextStyle
	// Baseline is an earlier output of check --json, for a report's Compare method.
	Baseline = results.Baseline
)

// Run checks the histories in the given files and folders, writes the text
// report to w and returns the worst verdict.
func Run(w io.Writer, paths ...string) (checker.Verdict, error) {
	r, err := Check(paths, Options{})
	if err != nil {
		return checker.Unreadable, err
	}
	return r.Verdict(), r.WriteText(w, TextStyle{})
}

// Check judges the histories in the given files and folders. It returns an
// error only if there is no history and no plan for one.
func Check(paths []string, opts Options) (*Report, error) { return results.Check(paths, opts) }

// Find returns the names of the histories in the given files and folders.
func Find(paths []string) ([]string, error) { return results.Find(paths) }

// ReadBaseline reads a baseline from a file.
func ReadBaseline(path string) (Baseline, error) { return results.ReadBaseline(path) }
