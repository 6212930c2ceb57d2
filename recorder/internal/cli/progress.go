package cli

import (
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/powercut/powercut/histories/tooling/console"
)

// progress is a bar on a terminal. Its zero value draws nothing.
type progress struct {
	bar *progressbar.ProgressBar
}

// newProgress counts up to total, or without an end if total is -1.
func (a *App) newProgress(total int, unit string, o *options) progress {
	if !console.IsTerminal(a.Stderr) || o.trace {
		return progress{}
	}
	if o.duration > 0 {
		total = -1
	}
	return progress{progressbar.NewOptions(total,
		progressbar.OptionSetWriter(a.Stderr), progressbar.OptionShowCount(), progressbar.OptionShowIts(),
		progressbar.OptionSetItsString(unit), progressbar.OptionClearOnFinish(),
		progressbar.OptionThrottle(30*time.Millisecond), progressbar.OptionSetSpinnerChangeInterval(0),
	)}
}

// Drawing can fail only where there is nobody to see it, so its errors are dropped.

// advance counts one, after show has used the bar's line.
func (p progress) advance(show func()) {
	if p.bar == nil {
		show()
		return
	}
	_ = p.bar.Clear()
	show()
	_ = p.bar.Add(1)
	_ = p.bar.RenderBlank()
}

// describe counts one, and says where things stand.
func (p progress) describe(text string) {
	if p.bar != nil {
		p.bar.Describe(text)
		_ = p.bar.Add(1)
	}
}

// set says how far it has come.
func (p progress) set(count int) {
	if p.bar != nil {
		_ = p.bar.Set(count)
	}
}

func (p progress) close() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
