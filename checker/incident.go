package checker

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/powercut/powercut/histories"
)

// How much of a store's own text an explanation keeps.
const (
	maxDiagnosticBytes = 32 << 10
	maxHeadlineRunes   = 160
	maxStatusRunes     = 40
)

var aborts = map[histories.AbortReason]struct {
	rule Rule
	what string
}{
	histories.Died:         {Died, "The store died"},
	histories.NoStart:      {NoStart, "The store did not start"},
	histories.Hang:         {Hang, "The store stopped answering"},
	histories.NotIdle:      {NotIdle, "The store kept its disk busy with no operation in flight"},
	histories.DeviceMisuse: {DeviceMisuse, "The store misused its device"},
	histories.Unavailable:  {Unavailable, "The store stopped working"},
}

var outageNames = [...]string{histories.Power: "power cut", histories.Kill: "kill", histories.Restart: "clean restart"}

func (j *judge) explainAbort(e *histories.Event) *finding {
	abort := aborts[e.Reason]
	f := j.incident(abort.rule, e.Detail)
	f.Cause = string(abort.rule)
	summary := abort.what + j.sinceOutage(f)
	if line := headline(e.Detail, maxHeadlineRunes); line != "" {
		f.Cause += ": " + normalize(line)
		summary += ": " + line
	}
	f.Explanation.Summary = strings.TrimSuffix(summary, ".") + "."
	return f
}

func (j *judge) explainError(c *call, e *histories.Event) *finding {
	f := j.incident(OperationError, e.Detail)
	f.ID, f.call = new(e.ID), c.at
	subject := fmt.Sprintf("The %s #%d", c.kind, e.ID)
	if obj, ok := c.soleObject(); ok {
		f.Obj = &obj
		subject += fmt.Sprintf(" of object %d", obj)
	}
	status := headline(string(e.Status), maxStatusRunes)
	f.Cause = fmt.Sprintf("%s: %s answered %s", OperationError, c.kind, status)
	f.Explanation.Summary = fmt.Sprintf("%s answered %s%s, although the device had reported no error.",
		subject, status, j.sinceOutage(f))
	return f
}

// soleObject returns the object of a call that has exactly one.
func (c *call) soleObject() (obj uint64, ok bool) {
	switch {
	case c.object != nil:
		return c.object.id, true
	case len(c.named) == 1:
		return c.named[0].object.id, true
	case len(c.entries) == 1:
		return c.entries[0].Obj, true
	}
	return 0, false
}

// incident starts the finding for an error or an abort at the current event. The
// last outage gets the blame if the store has acknowledged no change since.
func (j *judge) incident(rule Rule, detail string) *finding {
	f := &finding{Violation: Violation{Rule: rule, Position: j.at}}
	f.Explanation.Diagnostics = diagnostics(detail)
	if last := j.timeline.now.start; last != nil && !j.changed {
		f.Outage = last.At
		if said := diagnostics(last.Detail); said != "" {
			f.Explanation.Diagnostics = strings.TrimPrefix(
				fmt.Sprintf("%s\nAt the %s:\n%s", f.Explanation.Diagnostics, outageNames[last.Kind], said), "\n")
		}
	}
	return f
}

func (j *judge) sinceOutage(f *finding) string {
	if f.Outage == 0 {
		return ""
	}
	return fmt.Sprintf(" after the %s at event %d", outageNames[j.timeline.now.start.Kind], f.Outage)
}

// diagnostics makes a store's text fit to show.
func diagnostics(detail string) string {
	if len(detail) > maxDiagnosticBytes {
		detail = fmt.Sprintf("%s\n(%d more bytes)", detail[:maxDiagnosticBytes], len(detail)-maxDiagnosticBytes)
	}
	return histories.Printable(strings.TrimSpace(strings.ReplaceAll(detail, "\r\n", "\n")))
}

// headline returns the first line of a text, printable and cut to length.
func headline(text string, runes int) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	line = strings.TrimSpace(line)
	if short := fmt.Sprintf("%.*s", runes, line); len(short) < len(line) {
		line = short + "..."
	}
	return histories.Printable(line)
}

// number matches what differs between two runs that fail in the same way: numbers,
// addresses, hashes and durations.
var number = regexp.MustCompile(`\b0x[0-9a-fA-F]+|\b[0-9a-f]{8,}\b|[0-9]+(\.[0-9]+)?`)

func normalize(line string) string { return number.ReplaceAllString(line, "N") }
