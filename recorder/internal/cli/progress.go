package cli

import (
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progress is a bar on a terminal. Its zero value draws nothing.
type progress struct {
	bar *progressbar.ProgressBar
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// newProgress counts up to total, or without an end if total is -1.
func (a *App) newProgress(total int, o *options) progress {
	if !isTerminal(a.Stderr) || o.trace {
		return progress{}
	}
	if o.duration > 0 {
		total = -1
	}
	return progress{progressbar.NewOptions(total,
		progressbar.OptionSetWriter(a.Stderr), progressbar.OptionShowCount(), progressbar.OptionShowIts(),
		progressbar.OptionSetItsString("runs"), progressbar.OptionClearOnFinish(),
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

func (p progress) close() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
