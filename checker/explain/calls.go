package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/histories/tooling/words"
)

// How much of a run a finding shows, beside the calls that were lost.
const (
	shownCalls       = 12
	shownLostCalls   = 6
	shownDeadlines   = 3
	shownOutputRunes = 72
)

// turn is a call, and what the command printed between it and the next.
type turn struct {
	call   histories.Call // zero for the start of the run
	failed string         // the name of an injected error
	output string
}

// teller follows a command's history for its findings.
type teller struct {
	run    uint64
	recent []turn       // of this run; never empty
	untold []*Violation // by run and point
	files  map[string][]*WrongFile
	// Of the run without faults: the turns at the findings' cuts, and the wrong files that it changed in place.
	atCut   map[uint64]turn
	inPlace map[string]bool
}

// AddCalls reads a command's history again, from its start, to give each finding the calls
// that led to it and the versions of its files.
func AddCalls(src histories.Source, violations []Violation) error {
	t := teller{recent: []turn{{}}, files: map[string][]*WrongFile{}, atCut: map[uint64]turn{}, inPlace: map[string]bool{}}
	for i := range violations {
		c := violations[i].Explanation.Crash
		t.untold = append(t.untold, &violations[i])
		for i, f := range c.Files {
			t.files[f.Name] = append(t.files[f.Name], &c.Files[i])
		}
		for _, cut := range c.Cuts {
			t.atCut[cut.Point] = turn{}
		}
	}
	err := histories.Each(src, func(_ Position, e *histories.Event) bool {
		t.observe(e)
		return len(t.untold) > 0 || e.Type != histories.State
	})
	for _, v := range violations {
		c := v.Explanation.Crash
		c.Deadlines = t.deadlines(v.Rule, c)
		if i := slices.IndexFunc(c.Files, func(f WrongFile) bool { return t.inPlace[f.Name] }); i >= 0 && v.Rule == OldOrNew {
			c.InPlace = c.Files[i].Name
		}
	}
	return err
}

func (t *teller) observe(e *histories.Event) {
	switch last := &t.recent[len(t.recent)-1]; {
	case e.Type == histories.Began:
		t.run, t.recent = t.run+1, []turn{{}}
	case e.Type == histories.Printed && len(last.output) < keptPrintedBytes:
		last.output += e.Detail
	case e.Type == histories.Called:
		call := e.Seen.Call
		t.passTo(call.Number)
		t.recent = append(t.recent[max(len(t.recent)-shownCalls+1, 0):], turn{call: call})
		if changes := call.Kind == histories.CallWrite || call.Kind == histories.CallTruncate || call.Kind == histories.CallPunch; changes && t.files[call.Name] != nil {
			t.inPlace[call.Name] = true
		}
	case e.Type == histories.Exited:
		t.passTo(^uint64(0))
	case e.Type == histories.Held:
		for _, f := range t.files[e.Seen.File.Name] {
			if content := new(e.Seen.File.Content); e.Seen.Role == histories.Before {
				f.Before = content
			} else if e.Seen.Role == histories.After {
				f.After = content
			}
		}
	}
}

// passTo tells the findings of this run whose cut comes before that call.
func (t *teller) passTo(next uint64) {
	last := t.recent[len(t.recent)-1]
	if _, wanted := t.atCut[last.call.Number]; wanted && t.run == 1 {
		t.atCut[last.call.Number] = last
	}
	for ; len(t.untold) > 0; t.untold = t.untold[1:] {
		c := t.untold[0].Explanation.Crash
		if c.Run > t.run || c.Point >= next {
			return
		}
		c.Calls = c.callLines(t.recent)
	}
}

// callLines lists the last calls before the cut, after the earlier ones that were lost or that failed.
func (c *Crash) callLines(recent []turn) []CallLine {
	turns := map[uint64]turn{}
	for _, l := range c.Lost {
		if len(turns) < shownLostCalls && l.Call.Number != 0 && l.Call.Kind != 0 {
			turns[l.Call.Number] = turn{call: l.Call}
		}
	}
	for _, t := range recent {
		turns[t.call.Number] = t
	}
	if f := c.Fault; f != nil && f.Number != 0 && f.Number <= c.Point {
		turns[f.Number] = turn{f.Call, f.Error, turns[f.Number].output}
	}
	var lines []CallLine
	var previous uint64
	skipTo := func(number uint64) {
		if number > previous+1 {
			lines = append(lines, CallLine{Text: "(" + words.Count(number-previous-1, "call") + ")"})
		}
		previous = number
	}
	for _, number := range slices.Sorted(maps.Keys(turns)) {
		t := turns[number]
		if skipTo(number); number != 0 {
			lines = append(lines, CallLine{number, words.Line(t.call.String()), c.mark(t)})
		}
		if t.output != "" {
			lines = append(lines, CallLine{Text: "prints " + quoteOutput(t.output)})
		}
	}
	skipTo(c.Point + 1)
	return append(lines, CallLine{Text: c.ending()})
}

func (c *Crash) mark(t turn) string {
	if t.failed != "" {
		return "fails with " + words.Line(t.failed)
	}
	var lostBytes uint64
	mark := ""
	for _, l := range c.Lost {
		switch {
		case l.Call.Number != t.call.Number:
		case l.Kind == histories.LostBytes:
			lostBytes += l.Length
			mark = "partly lost"
		case l.Kind == histories.LostOldName, l.Kept.String() != "":
			mark = "partly lost"
		default:
			return "lost"
		}
	}
	if lostBytes > 0 && lostBytes >= t.call.Length {
		return "lost"
	}
	return mark
}

func (c *Crash) ending() string {
	switch {
	case c.OfRun:
		return "has to be stopped"
	case c.Exited && c.isKill():
		return "exits"
	case c.Exited:
		return "exits, and then the power fails"
	case c.isKill():
		return "is killed"
	}
	return "the power fails"
}

func quoteOutput(output string) string {
	output = strings.TrimSuffix(output, "\n")
	if short := fmt.Sprintf("%.*s", shownOutputRunes, output); len(short) < len(output) {
		return fmt.Sprintf("%q...", short)
	}
	return fmt.Sprintf("%q", output)
}

// deadlines words what had just happened at each of the cuts, once for those that are alike.
// No state lies between a call and the output after it, so a verification may have minded either.
func (t *teller) deadlines(rule Rule, c *Crash) []string {
	if rule == LostWrite && len(c.Cuts) > 0 {
		return []string{"the exit"}
	}
	slices.SortFunc(c.Cuts, func(a, b Cut) int {
		return cmp.Or(cmp.Compare(a.Losses, b.Losses), cmp.Compare(a.Point, b.Point), strings.Compare(fmt.Sprint(a), fmt.Sprint(b)))
	})
	var deadlines []string
	told := map[string]bool{"": true}
	for _, cut := range c.Cuts {
		at, kind := t.atCut[cut.Point], ""
		var parts []string
		if call := at.call; call.Number != 0 && !cut.LastLost {
			parts = append(parts, words.Line(call.String()))
			kind = histories.Call{Kind: call.Kind, Name: histories.Pattern(call.Name), To: histories.Pattern(call.To)}.String()
		}
		if at.output != "" && rule != OldOrNew {
			parts, kind = append(parts, "printing "+quoteOutput(at.output)), kind+", output"
		} else if cut.Finished && rule != OldOrNew {
			parts, kind = append(parts, "the exit"), kind+", exit"
		}
		if !told[kind] && len(deadlines) < shownDeadlines {
			told[kind], deadlines = true, append(deadlines, strings.Join(parts, ", or "))
		}
	}
	return deadlines
}
