package explain

import (
	"slices"

	"github.com/powercut/powercut/histories"
)

// How much of a content an explanation keeps.
const (
	maxRuns        = 512
	maxRawBytes    = 16 << 10
	maxDifferences = 4
)

// shownRuns copies the runs that fit into an explanation.
func shownRuns(runs []histories.Run) []histories.Run {
	room := maxRawBytes
	for i, run := range runs {
		if i == maxRuns || room == 0 {
			return histories.CloneRuns(runs[:i])
		}
		if len(run.Raw) > room {
			return histories.CloneRuns(append(runs[:i:i], histories.Run{Length: uint64(room), Raw: run.Raw[:room]}))
		}
		room -= len(run.Raw)
	}
	return histories.CloneRuns(runs)
}

// mergeRuns joins the neighbours that are one stretch of zeros or of one change.
func mergeRuns(runs []histories.Run) []histories.Run {
	var merged []histories.Run
	for _, run := range runs {
		if last := len(merged) - 1; last >= 0 && len(run.Raw) == 0 && merged[last].ContinuesWith(&run) {
			merged[last].Length += run.Length
		} else if run.Length > 0 {
			merged = append(merged, run)
		}
	}
	return merged
}

// cutRun takes the first n bytes off a list of runs whose first has at least that
// many. An empty list gives an empty run.
func cutRun(runs []histories.Run, n uint64) (histories.Run, []histories.Run) {
	if len(runs) == 0 {
		return histories.Run{}, nil
	}
	head, rest := runs[0], &runs[0]
	if head.Length == n {
		return head, runs[1:]
	}
	head.Length, rest.Length = n, rest.Length-n
	if len(head.Raw) > 0 {
		head.Raw, rest.Raw = head.Raw[:n], head.Raw[n:]
	} else if head.Seq != 0 {
		rest.Offset += n
	}
	return head, runs
}

// diff compares two lists of merged runs that begin at offset. It returns the
// first differences, and the number of bytes in all of them.
func diff(want, got []histories.Run, offset uint64) (first []Difference, bytes uint64) {
	want, got = slices.Clone(want), slices.Clone(got)
	for len(want)+len(got) > 0 {
		d := Difference{Offset: offset, Length: ^uint64(0)}
		for _, runs := range [...][]histories.Run{want, got} {
			if len(runs) > 0 {
				d.Length = min(d.Length, runs[0].Length)
			}
		}
		d.Want, want = cutRun(want, d.Length)
		d.Got, got = cutRun(got, d.Length)
		offset += d.Length
		start := d.Want
		start.Length = 0
		if d.Want.Length == d.Got.Length && len(d.Got.Raw) == 0 && start.ContinuesWith(&d.Got) {
			continue
		}
		if bytes += d.Length; len(first) < maxDifferences {
			d.Got.Raw = slices.Clone(d.Got.Raw[:min(len(d.Got.Raw), histories.RecordSize)])
			first = append(first, d)
		}
	}
	return first, bytes
}
