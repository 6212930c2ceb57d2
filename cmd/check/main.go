// Command check judges recorded histories against the durability model.
// docs/check.md is its manual.
package main

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/checker/report"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/histories/tooling/lastrun"
	"github.com/powercut/powercut/histories/tooling/words"
)

// The exit statuses.
const (
	exitOK           = 0
	exitViolation    = 1 // or a change from the baseline
	exitError        = 2
	exitInconclusive = 3
	exitInterrupted  = 130
)

// app is the program in its surroundings.
type app struct {
	stdout, stderr io.Writer
	getenv         func(string) string
}

func main() {
	// Every file that check writes appears whole or not at all, so it can stop anywhere.
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-interrupted
		fmt.Fprintln(os.Stderr, "\ncheck: interrupted before the end, so there is no verdict")
		os.Exit(exitInterrupted)
	}()
	// The live heap is so small that collecting it took a fifth of the time. Pages
	// that are never touched space the collections out, and unlike a higher GOGC
	// they do not multiply the memory of a large search.
	ballast := make([]byte, 12<<20)
	status := app{os.Stdout, os.Stderr, os.Getenv}.run(os.Args[1:])
	runtime.KeepAlive(ballast)
	os.Exit(status)
}

func (a app) run(args []string) int {
	c, err := parseFlags(args)
	status := exitOK
	switch {
	case err != nil:
		err = fmt.Errorf("%w (see check --help)", err)
	case c.help:
		_, err = io.WriteString(a.stdout, helpText())
	case c.version:
		_, err = fmt.Fprintf(a.stdout, "powercut check %s (history format %d, model %d)\n", histories.Build(), histories.Format, checker.ModelVersion)
	case c.dump:
		err = a.dump(c)
	default:
		status, err = a.check(c)
	}
	if err != nil {
		a.complain(err)
		return exitError
	}
	return status
}

func (a app) complain(err error) {
	fmt.Fprintln(a.stderr, "check:", words.Harmless(err.Error()))
}

// inputs returns the paths to check.
func (c *config) inputs() ([]string, error) {
	if len(c.paths) > 0 {
		return c.paths, nil
	}
	last, err := lastrun.Find()
	return []string{last}, err
}

func (a app) dump(c *config) error {
	paths, err := c.inputs()
	if err == nil {
		paths, err = report.Find(paths)
	}
	if err != nil {
		return err
	}
	for _, path := range paths {
		if err := dumpFile(a.stdout, path); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

func dumpFile(w io.Writer, path string) error {
	src, err := histories.Open(path)
	if err != nil {
		return err
	}
	defer src.Close()
	dst, err := histories.NewJSONWriter(w, src.Header())
	if err != nil {
		return err
	}
	return histories.Copy(dst, src)
}

func (a app) check(c *config) (int, error) {
	paths, err := c.inputs()
	if err != nil {
		return 0, err
	}
	var baseline report.Baseline
	if c.baseline != "" {
		if baseline, err = report.ReadBaseline(c.baseline); err != nil {
			return 0, err
		}
	}
	r, err := report.Check(paths, report.Options{
		Options:  checker.Options{Floors: c.floors},
		Jobs:     c.jobs,
		Digests:  c.json || c.baseline != "" || c.archive != "",
		Output:   fileInfo(a.stdout),
		Progress: a.progress(),
	})
	if err != nil {
		return 0, err
	}
	if baseline != nil {
		r.Compare(baseline)
	}
	if !a.deliver(c, r) {
		return exitError, nil
	}
	return exitStatus(r), nil
}

func exitStatus(r *report.Report) int {
	switch {
	case r.Passed():
		return exitOK
	case r.Comparison != nil || r.Verdict() == checker.Violated:
		return exitViolation
	case r.Verdict() == checker.Inconclusive:
		return exitInconclusive
	default:
		return exitError
	}
}
