package explain

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/powercut/powercut/checker/internal/model"
	"github.com/powercut/powercut/histories"
)

// How much of a store's own text an explanation keeps.
const (
	maxDiagnosticBytes = 32 << 10
	maxHeadlineRunes   = 160
	maxStatusRunes     = 40
	shownLosses        = 8 // the last of an outage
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

// Incident is an error or an abort that no fault excuses.
type Incident struct {
	Event *histories.Event
	At    Position
	After *model.Outage // the outage that gets the blame, or nil
}

// Abort explains an abort.
func (in Incident) Abort() Violation {
	abort := aborts[in.Event.Reason]
	v := in.violation(abort.rule)
	v.Cause = string(abort.rule)
	summary := abort.what + in.sinceOutage()
	if line := headline(in.Event.Detail, maxHeadlineRunes); line != "" {
		v.Cause += ": " + normalize(line)
		summary += ": " + line
	}
	v.Explanation.Summary = strings.TrimSuffix(summary, ".") + "."
	return v
}

// FailedCall explains the error with which op was answered. The call was on obj, if hasObj.
func (in Incident) FailedCall(op histories.Op, obj uint64, hasObj bool) Violation {
	v := in.violation(OperationError)
	v.ID = new(in.Event.ID)
	subject := fmt.Sprintf("The %s #%d", op, in.Event.ID)
	if hasObj {
		v.Obj = &obj
		subject += fmt.Sprintf(" of object %d", obj)
	}
	status := headline(string(in.Event.Status), maxStatusRunes)
	v.Cause = fmt.Sprintf("%s: %s answered %s", OperationError, op, status)
	v.Explanation.Summary = fmt.Sprintf("%s answered %s%s, although the device had reported no error.", subject, status, in.sinceOutage())
	return v
}

func (in Incident) violation(rule Rule) Violation {
	v := Violation{Rule: rule, Position: in.At, Explanation: Explanation{Diagnostics: diagnostics(in.Event)}}
	if in.After != nil {
		v.Outage = in.After.At
		if said := diagnostics(in.After.Event); said != "" {
			v.Explanation.Diagnostics = strings.TrimPrefix(
				fmt.Sprintf("%s\nAt the %s:\n%s", v.Explanation.Diagnostics, outageNames[in.After.Kind], said), "\n")
		}
	}
	return v
}

func (in Incident) sinceOutage() string {
	if in.After == nil {
		return ""
	}
	return fmt.Sprintf(" after the %s at event %d", outageNames[in.After.Kind], in.After.At)
}

// Unmodelled names the call of such an event, in text that is safe to print.
func Unmodelled(e *histories.Event, at Position) Step {
	return Step{at, headline(e.Detail, maxHeadlineRunes)}
}

// KeepAccount copies what an explanation may need of an outage, or returns nil if the event
// says nothing. Few outages are ever blamed, so none is worded in advance.
func KeepAccount(outage *histories.Event) *histories.Event {
	if outage.Detail == "" && len(outage.Lost) == 0 && outage.MoreLost == 0 {
		return nil
	}
	return new(cloneEvent(outage))
}

// diagnostics makes what the store and the device said at an event fit to show.
func diagnostics(e *histories.Event) string {
	if e == nil {
		return ""
	}
	text := e.Account(shownLosses)
	if len(text) > maxDiagnosticBytes {
		text = fmt.Sprintf("%s\n(%d more bytes)", text[:maxDiagnosticBytes], len(text)-maxDiagnosticBytes)
	}
	return histories.Printable(strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n")))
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
