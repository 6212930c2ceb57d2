// Package tail keeps the end of what a child process prints.
package tail

import (
	"regexp"
	"strings"
	"sync"

	"github.com/powercut/powercut/recorder/internal/stack"
)

const (
	kept    = 1 << 20 // enough for a Go program's dump of all its goroutines
	excerpt = 4 << 10
)

// Buffer is an [io.Writer] of bounded size, safe for concurrent use.
type Buffer struct {
	mu   sync.Mutex
	text []byte
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.text = append(b.text, p...); len(b.text) > 2*kept {
		b.text = append(b.text[:0], b.text[len(b.text)-kept:]...)
	}
	return len(p), nil
}

// Reset forgets all that was written.
func (b *Buffer) Reset() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.text = b.text[:0]
}

var goCrash = regexp.MustCompile(`(?m)^(panic: |fatal error: |WARNING: DATA RACE)`)

// LastWords returns the line that is likeliest to say why the process ended: the
// first of a Go crash report, or else the last of all.
func (b *Buffer) LastWords() string {
	text := b.Excerpt()
	if goCrash.MatchString(text) {
		text, _, _ = strings.Cut(text, "\n")
	}
	return text[strings.LastIndexByte(text, '\n')+1:]
}

// Excerpt returns the part worth reading: the beginning of a Go crash report, or
// else the last lines.
func (b *Buffer) Excerpt() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	if at := goCrash.FindIndex(b.text); at != nil {
		report := stack.Scrub(string(b.text[at[0]:]))
		return strings.TrimSpace(report[:min(len(report), excerpt)])
	}
	return strings.TrimSpace(string(b.text[max(0, len(b.text)-excerpt):]))
}
