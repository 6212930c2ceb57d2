package pages

import (
	"errors"
	"fmt"
	"math"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/checker/explain"
	"github.com/powercut/powercut/checker/report/internal/results"
	"github.com/powercut/powercut/histories"
)

// failure is the page of one entry that is not ok. Its first violation is
// drawn, and the others are told. A command's findings are all told.
type failure struct {
	*results.Entry
	Model    int
	Floors   string // from --floor
	First    *checker.Violation
	Others   []checker.Violation
	Timeline *timeline
	Bytes    *comparison
	Window   string // porcupine's page
	NoScene  string // why there is no timeline
}

func newFailure(e *results.Entry, opts checker.Options) *failure {
	page := &failure{Entry: e, Model: checker.ModelVersion, Floors: opts.Floors.String()}
	if len(e.Violations) == 0 || e.OfCommand() {
		return page
	}
	page.First, page.Others = &e.Violations[0], e.Violations[1:]
	page.Bytes = newComparison(page.First)
	scene, err := inspect(e, opts)
	if err != nil {
		page.NoScene = err.Error()
		return page
	}
	page.Timeline, page.Window = newTimeline(scene, page.First), scene.Window
	return page
}

func inspect(e *results.Entry, opts checker.Options) (explain.Scene, error) {
	if e.Kind != results.Stored {
		return explain.Scene{}, errors.New("a pipe cannot be read a second time")
	}
	src, err := histories.Open(e.File)
	if err != nil {
		return explain.Scene{}, err
	}
	defer src.Close()
	return checker.Inspect(src, opts, e.Violations[0])
}

// The fills of bytes that no change wrote.
const (
	zeroFill = "#e8eaee"
	rawFill  = "#9aa1ad"
)

// seqFill returns the colour of a change, which is the same all over a page.
// Steps of the golden angle keep changes that are close in time far apart in hue.
func seqFill(seq uint64) string {
	if seq == 0 {
		return zeroFill
	}
	const goldenAngle = 137.508
	return fmt.Sprintf("hsl(%.0f 62%% %d%%)", math.Mod(float64(seq%100000)*goldenAngle, 360), 72+5*(seq%3))
}

// fitLabel returns the first of labels that fits in width pixels, if any does.
func fitLabel(width float64, labels ...string) string {
	const charWidth, padding = 6.4, 3
	for _, label := range labels {
		if float64(len(label))*charWidth+padding <= width {
			return label
		}
	}
	return ""
}
