package results

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/histories/tooling/words"
)

// OfCommand reports whether the entry is the history of a command, and not of a store.
func (e *Entry) OfCommand() bool { return e.Stats.Runs > 0 }

// findings tells each of a command's findings in full, since none follows from another.
// One replay gives them all, so only the last names it.
func (e *Entry) findings() string {
	var texts []string
	for i, v := range e.Violations {
		if i < len(e.Violations)-1 {
			v.Explanation.Replay = ""
		}
		texts = append(texts, v.Text())
	}
	return strings.Join(texts, "\n")
}

// OnlyCommands reports whether the report has histories of commands, and no store did anything.
func (r *Report) OnlyCommands() bool {
	t := r.Totals()
	return t.Runs > 0 && t.Outages()+t.Writes+t.Reads == 0
}

// verifiedStates says in a sentence or three what became of the commands' states.
func verifiedStates(s checker.CommandStats) string {
	failed := "none"
	if s.FailedStates > 0 {
		failed = humanize.Comma(int64(s.FailedStates))
	}
	text := fmt.Sprintf("Verified %s; %s failed.", words.Count(s.States, "crash state"), failed)
	var left []string
	for _, c := range []Count{
		{s.LeftOutPoints, "crash point"}, {s.LeftOutStates, "basic state"}, {s.LeftOutSubsets, "further combination"}, {s.LeftOutFaults, "failing call"},
	} {
		if c.N > 0 {
			left = append(left, words.Count(c.N, c.Noun))
		}
	}
	if len(left) > 0 {
		text += " Left out: up to " + strings.Join(left, ", ") + "."
	}
	if s.Strays > 0 {
		text += fmt.Sprintf(" The verification left processes behind %s; they were killed.", words.Count(s.Strays, "time"))
	}
	return text
}

// coverage is the headline's note on the commands' states. It is empty, or begins with a semicolon.
func coverage(s checker.CommandStats) string {
	switch {
	case s.Runs == 0:
		return ""
	case s.Incomplete > 0:
		return "; " + words.Count(s.States, "state") + ", some left out"
	case s.LeftOutSubsets+s.LeftOutFaults > 0:
		return "; " + words.Count(s.States, "state") + ", no basic one left out"
	}
	return "; " + words.Count(s.States, "state") + ", none left out"
}
