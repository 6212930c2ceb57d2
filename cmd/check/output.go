package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/powercut/powercut/checker/report"
	"github.com/powercut/powercut/checker/report/archive"
	"github.com/powercut/powercut/checker/report/ci"
	"github.com/powercut/powercut/checker/report/pages"
	"github.com/powercut/powercut/histories/tooling/atomicfile"
	"github.com/powercut/powercut/histories/tooling/console"
	"github.com/powercut/powercut/histories/tooling/words"
)

// deliver writes every output that was asked for, even after one has failed,
// and reports whether all of them were written.
func (a app) deliver(c *config, r *report.Report) bool {
	forPeople := a.stdout
	if c.json {
		forPeople = a.stderr
	}
	style := report.TextStyle{Verbose: c.verbose, Color: console.IsTerminal(forPeople) && a.getenv("NO_COLOR") == ""}
	onGitHub := a.getenv("GITHUB_ACTIONS") == "true"
	summary := a.getenv("GITHUB_STEP_SUMMARY")
	delivered := true
	for _, output := range []struct {
		name   string
		wanted bool
		write  func() error
	}{
		// Files come first: if stdout is a pipe that has closed, writing to it ends the program.
		{"--archive", c.archive != "", func() error { return a.archive(c.archive, r) }},
		{"--html", c.html != "", func() error { return a.draw(c.html, r) }},
		{"--junit", c.junit != "", func() error { return writeJUnit(c.junit, r) }},
		{"the job summary", summary != "", func() error { return appendTo(summary, ci.Summary(r)) }},
		{"--json", c.json, func() error { return r.WriteJSON(a.stdout) }},
		{"the report", !c.json || c.baseline != "" || c.verbose, func() error { return r.WriteText(forPeople, style) }},
		{"annotations", onGitHub, func() error { return writeString(forPeople, ci.Annotations(r)) }},
	} {
		if !output.wanted {
			continue
		}
		if err := output.write(); err != nil {
			a.complain(fmt.Errorf("%s: %w", output.name, err))
			delivered = false
		}
	}
	return delivered
}

func (a app) archive(dir string, r *report.Report) error {
	err := archive.Keep(dir, r)
	if err == nil && len(r.Failures()) > 0 {
		fmt.Fprintln(a.stderr, "The failures are archived in", words.Harmless(dir))
	}
	return err
}

func (a app) draw(dir string, r *report.Report) error {
	err := pages.Write(dir, r)
	if err == nil {
		fmt.Fprintln(a.stderr, "The HTML report starts at", words.Harmless(filepath.Join(dir, pages.IndexName)))
	}
	return err
}

func writeJUnit(path string, r *report.Report) error {
	data, err := ci.JUnit(r)
	if err != nil {
		return err
	}
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, data, 0o666) // a link or a device, such as /dev/stdout, must stay one
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return atomicfile.Replace(path, data)
}

func appendTo(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	return errors.Join(writeString(file, text), file.Close())
}

func writeString(w io.Writer, text string) error {
	_, err := io.WriteString(w, text)
	return err
}

// fileInfo describes the file behind w, if there is one.
func fileInfo(w io.Writer) fs.FileInfo {
	if file, ok := w.(*os.File); ok {
		if info, err := file.Stat(); err == nil {
			return info
		}
	}
	return nil
}

// progress returns a function that draws a progress bar, or nil away from a terminal.
func (a app) progress() func(total int) {
	if !console.IsTerminal(a.stderr) {
		return nil
	}
	var start sync.Once
	var bar *progressbar.ProgressBar
	return func(total int) {
		start.Do(func() {
			bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(a.stderr),
				progressbar.OptionSetDescription("checking"), progressbar.OptionShowCount(),
				progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
		})
		_ = bar.Add(1) // a bar that cannot be drawn is no reason to stop
	}
}
