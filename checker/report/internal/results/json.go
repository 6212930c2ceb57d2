package results

import (
	"bufio"
	"encoding/json"
	"io"
	"slices"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/checker/explain"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/histories/tooling/words"
)

// Line is an [Entry] as check --json prints it, and as a baseline holds it.
type Line struct {
	File       string           `json:"file"`
	Verdict    checker.Verdict  `json:"verdict"`
	Violations []Finding        `json:"violations"`
	Reason     string           `json:"reason,omitempty"`
	Model      int              `json:"model"`
	Floors     histories.Floors `json:"floors,omitzero"` // from --floor, not from the header
	Digest     string           `json:"digest,omitempty"`
	Store      string           `json:"store,omitempty"`
	Config     string           `json:"config,omitempty"`
	Seed       *uint64          `json:"seed,omitempty"`
	Stats      checker.Stats    `json:"stats,omitzero"`
}

// Finding is a [checker.Violation] in brief.
type Finding struct {
	Rule    explain.Rule     `json:"rule"`
	Obj     *uint64          `json:"obj"`
	ID      *uint64          `json:"id"`
	Event   checker.Position `json:"event"`
	Cause   string           `json:"cause"`
	Summary string           `json:"summary"`
	States  uint64           `json:"states,omitzero"` // that a command's finding covers
}

// Line returns the entry's line, given the floors that it was judged under.
func (e *Entry) Line(floors histories.Floors) Line {
	findings := make([]Finding, len(e.Violations))
	for i, v := range e.Violations {
		findings[i] = Finding{v.Rule, v.Obj, v.ID, v.Position, v.Cause, v.Explanation.Summary, 0}
		if c := v.Explanation.Crash; c != nil && !c.OfRun {
			findings[i].States = c.States
		}
	}
	return Line{
		File: e.File, Verdict: e.Verdict, Violations: findings, Reason: e.Reason,
		Model: checker.ModelVersion, Floors: floors, Digest: e.Digest,
		Store: e.Origin.Store, Config: e.Origin.Config, Seed: e.Origin.Seed, Stats: e.Stats,
	}
}

// Encode writes the line as JSON that is safe to print, and a newline.
func (l Line) Encode(w io.Writer) error {
	data, err := json.Marshal(l)
	if err == nil {
		_, err = io.WriteString(w, words.PrintableJSON(data)+"\n")
	}
	return err
}

func (l Line) rules() []string {
	var rules []string
	for _, v := range l.Violations {
		rules = append(rules, string(v.Rule))
	}
	slices.Sort(rules)
	return slices.Compact(rules)
}

// WriteJSON writes a [Line] for each entry.
func (r *Report) WriteJSON(w io.Writer) error {
	out := bufio.NewWriter(w)
	for _, e := range r.Entries {
		if err := e.Line(r.Options.Floors).Encode(out); err != nil {
			return err
		}
	}
	return out.Flush()
}
