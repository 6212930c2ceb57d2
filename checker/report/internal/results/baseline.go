package results

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/checker/explain"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/histories/tooling/words"
)

// Baseline is an earlier output of [Report.WriteJSON].
type Baseline []Line

// ReadBaseline reads a baseline from a file.
func ReadBaseline(path string) (Baseline, error) {
	var baseline Baseline
	err := readJSON(path, func(d *json.Decoder) error {
		for {
			line, err := decodeLine(d)
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err != nil {
				return fmt.Errorf("result %d: %w", len(baseline)+1, err)
			}
			baseline = append(baseline, line)
		}
	})
	if err == nil && len(baseline) == 0 {
		err = errors.New("it holds no results: make one with check --json")
	}
	if err != nil {
		return nil, fmt.Errorf("baseline %s: %s", path, cause(err))
	}
	return baseline, nil
}

// decodeLine takes only the fields that a comparison needs, so that the others
// can be edited or go without harm.
func decodeLine(d *json.Decoder) (Line, error) {
	var saved struct {
		Type         string // which only the lines of a history have
		File, Digest string
		Verdict      checker.Verdict
		Violations   []struct{ Rule explain.Rule }
		Model        float64 // some tools write 1 as 1.0
		Floors       histories.Floors
	}
	err := d.Decode(&saved)
	line := Line{File: saved.File, Digest: saved.Digest, Verdict: saved.Verdict, Model: int(saved.Model), Floors: saved.Floors}
	for _, v := range saved.Violations {
		line.Violations = append(line.Violations, Finding{Rule: v.Rule})
	}
	mistyped, _ := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = errors.New("the file stops in the middle of it")
	case mistyped != nil && mistyped.Field != "":
		err = fmt.Errorf("%q cannot be a JSON %s", strings.ToLower(mistyped.Field), mistyped.Value)
	case mistyped != nil, err == nil && (line.File == "" || line.Verdict == 0 || saved.Type != ""):
		err = errors.New(`want an object with "file" and "verdict", one a line, as check --json prints them`)
	}
	return line, err
}

// holdsResults reports whether a file is check's own output, which shares its
// extension with histories and is often kept beside them.
func holdsResults(path string) bool {
	return readJSON(path, func(d *json.Decoder) error {
		_, err := decodeLine(d)
		return err
	}) == nil
}

// Direction says how a verdict differs from the baseline's.
type Direction uint8

// The directions, in the order in which reports list them.
const (
	Worse      Direction = iota + 1 // towards a violation
	Better                          // towards ok
	OtherRule                       // a violation still, but of other rules
	NewFailure                      // the baseline lacks the history, and it does not pass
	Gone                            // the history of a baseline's line is not among those checked
)

func (d Direction) String() string {
	return [...]string{"unchanged", "worse", "better", "other rule", "new", "gone"}[d]
}

// Change is one difference from the baseline.
type Change struct {
	Direction Direction
	Was       *Line  // nil for a NewFailure
	Now       *Entry // nil if Gone
}

// File returns the history's name now or, if it is gone, in the baseline.
func (c Change) File() string {
	if c.Now == nil {
		return c.Was.File
	}
	return c.Now.File
}

// Transition returns, for example, "ok -> violation (lost-write)".
func (c Change) Transition() string {
	was, now := "not in the baseline", "not found"
	if c.Was != nil {
		was = outcome(c.Was.Verdict, c.Was.rules())
	}
	if c.Now != nil {
		now = outcome(c.Now.Verdict, c.Now.Rules())
	}
	return was + " -> " + now
}

// String returns the direction, the file and the transition in one printable line.
func (c Change) String() string {
	return fmt.Sprintf("%-10s  %s: %s", c.Direction, words.Line(c.File()), c.Transition())
}

func outcome(verdict checker.Verdict, rules []string) string {
	if len(rules) == 0 {
		return verdict.String()
	}
	return fmt.Sprintf("%s (%s)", verdict, words.Line(strings.Join(rules, ", ")))
}

// Comparison is how a report differs from a baseline.
type Comparison struct {
	// Changes is in the order of the directions, and then of the report.
	Changes              []Change
	Unchanged, NewPasses int
	// Models names the models and floors that the baseline was judged under.
	Models []string
}

// Compare holds the report against a baseline. A history is recognised by its
// digest wherever it has moved to, and failing that by the end of its path.
func (r *Report) Compare(baseline Baseline) {
	c := &Comparison{}
	was, taken := match(baseline, r.Entries)
	for i, e := range r.Entries {
		switch change := (Change{direction(was[i], e), was[i], e}); {
		case change.Direction == NewFailure:
			change.Was = nil
			fallthrough
		case change.Direction != 0:
			c.Changes = append(c.Changes, change)
		case was[i] == nil:
			c.NewPasses++
		default:
			e.Known = true
			c.Unchanged++
		}
	}
	for i := range baseline {
		if !taken[i] {
			c.Changes = append(c.Changes, Change{Direction: Gone, Was: &baseline[i]})
		}
		c.Models = append(c.Models, modelName(baseline[i].Model, baseline[i].Floors))
	}
	slices.SortStableFunc(c.Changes, func(a, b Change) int { return int(a.Direction) - int(b.Direction) })
	slices.Sort(c.Models)
	c.Models = slices.Compact(c.Models)
	r.Comparison = c
}

func direction(was *Line, now *Entry) Direction {
	switch {
	case was != nil && now.Verdict > was.Verdict:
		return Worse
	case was != nil && now.Verdict < was.Verdict:
		return Better
	case now.Verdict == checker.OK:
		return 0
	case was == nil || was.Digest != "" && now.Digest != "" && was.Digest != now.Digest:
		// A known failure does not excuse another history that has taken its name.
		return NewFailure
	case !slices.Equal(was.rules(), now.Rules()):
		return OtherRule
	}
	return 0
}

// match pairs entries with baseline lines, one to one, the surest pairs first.
// It returns each entry's line or nil, and whether each line was taken.
func match(baseline Baseline, entries []*Entry) (was []*Line, taken []bool) {
	const maxDepth = 8 // of the path elements that are compared
	type key struct{ digest, suffix string }
	was, taken = make([]*Line, len(entries)), make([]bool, len(baseline))
	pair := func(keyOf func(digest, file string) key) {
		free := map[key][]int{}
		for i := range baseline {
			if !taken[i] {
				k := keyOf(baseline[i].Digest, baseline[i].File)
				free[k] = append(free[k], i)
			}
		}
		delete(free, key{})
		for i, e := range entries {
			if was[i] != nil || len(free) == 0 {
				continue
			}
			if k := keyOf(e.Digest, e.File); len(free[k]) > 0 {
				was[i], taken[free[k][0]], free[k] = &baseline[free[k][0]], true, free[k][1:]
			}
		}
	}
	for depth := maxDepth; depth >= 0; depth-- {
		pair(func(digest, file string) key {
			if digest == "" {
				return key{}
			}
			return key{digest, pathSuffix(file, depth)}
		})
	}
	for depth := maxDepth; depth >= 1; depth-- {
		pair(func(_, file string) key { return key{suffix: pathSuffix(file, depth)} })
	}
	return was, taken
}

// pathSuffix returns the last elements of a path from any system, less the extension.
func pathSuffix(path string, depth int) string {
	elements := strings.FieldsFunc(words.Stem(path), func(r rune) bool { return r == '/' || r == '\\' })
	return strings.Join(elements[max(0, len(elements)-depth):], "/")
}
