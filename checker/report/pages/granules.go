package pages

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/checker/explain"
	"github.com/powercut/powercut/histories"
)

const (
	stripWidth  = 1024 // pixels
	maxGranules = 32   // in a strip; a granule is the least power of two that allows it
	maxPieces   = 16   // drawn in one granule
)

// comparison sets what a read returned against what it may have returned.
type comparison struct {
	Granule  string
	Ticks    []mark
	Returned strip
	Expected []strip
	More     int

	obj                 uint64
	start, granuleBytes uint64
	granules            int
}

// strip is one content of the object, granule by granule.
type strip struct {
	Name, Facts string
	Empty       string // says why there are no bytes
	Pieces      []piece
	Wrong       []piece // the granules that differ from those returned
	Verdict     string
}

type piece struct {
	X, Width           float64
	Fill, Label, Title string
}

func newComparison(v *checker.Violation) *comparison {
	returned := v.Explanation.Returned
	if returned == nil || v.Obj == nil {
		return nil
	}
	c := &comparison{obj: *v.Obj, start: returned.Offset, granuleBytes: histories.RecordSize, More: v.Explanation.MoreCandidates}
	size := length(returned.Runs)
	for _, candidate := range v.Explanation.Candidates {
		if n := length(candidate.Content.Runs); n > size {
			c.start, size = candidate.Content.Offset, n
		}
	}
	for size > maxGranules*c.granuleBytes {
		c.granuleBytes *= 2
	}
	c.Granule, c.granules = bytesLabel(c.granuleBytes), int((size+c.granuleBytes-1)/c.granuleBytes)
	for i := 0; i < c.granules; i += max(1, c.granules/8) {
		c.Ticks = append(c.Ticks, mark{X: int(c.x(uint64(i) * c.granuleBytes)), Label: fmt.Sprint(c.start + uint64(i)*c.granuleBytes)})
	}
	got := c.cut(returned.Runs)
	c.Returned = c.strip("returned", returned, got)
	for _, candidate := range v.Explanation.Candidates {
		want := c.cut(candidate.Content.Runs)
		s := c.strip(candidate.Label, &candidate.Content, want)
		s.Verdict = mismatch(returned, &candidate)
		for i := range want {
			if c.differs(i, want[i], got[i], candidate.Differences) {
				s.Wrong = append(s.Wrong, c.piece(uint64(i)*c.granuleBytes, c.granuleBytes))
			}
		}
		c.Expected = append(c.Expected, s)
	}
	return c
}

func length(runs []histories.Run) (bytes uint64) {
	for _, run := range runs {
		bytes += run.Length
	}
	return bytes
}

// cut splits runs at the boundaries of granules, and returns those of each granule.
func (c *comparison) cut(runs []histories.Run) [][]histories.Run {
	granules := make([][]histories.Run, c.granules)
	var at uint64
	for _, rest := range runs {
		for rest.Length > 0 {
			part := rest
			part.Length = min(rest.Length, c.granuleBytes-at%c.granuleBytes)
			granules[at/c.granuleBytes] = append(granules[at/c.granuleBytes], part)
			at, rest.Length = at+part.Length, rest.Length-part.Length
			if rest.Seq != 0 {
				rest.Offset += part.Length
			}
		}
	}
	return granules
}

// differs reports whether granule i differs. An explanation cuts long lists of
// runs short, so where one side's runs end only the listed differences can tell.
func (c *comparison) differs(i int, want, got []histories.Run, listed []explain.Difference) bool {
	if length(want) == length(got) && !slices.EqualFunc(want, got, sameBytes) {
		return true
	}
	from := c.start + uint64(i)*c.granuleBytes
	return slices.ContainsFunc(listed, func(d explain.Difference) bool {
		return d.Offset < from+c.granuleBytes && from < d.Offset+d.Length
	})
}

func sameBytes(a, b histories.Run) bool {
	return len(a.Raw)+len(b.Raw) == 0 &&
		a.Length == b.Length && a.Seq == b.Seq && a.Version == b.Version && a.Obj == b.Obj && a.Offset == b.Offset
}

func (c *comparison) x(at uint64) float64 {
	return math.Round(float64(at)/float64(uint64(c.granules)*c.granuleBytes)*stripWidth*100) / 100
}

func (c *comparison) piece(at, bytes uint64) piece {
	return piece{X: c.x(at), Width: max(c.x(bytes), 1)}
}

func (c *comparison) strip(name string, content *explain.Content, granules [][]histories.Run) strip {
	s := strip{Name: name}
	var facts []string
	if content.Version != 0 {
		facts = append(facts, fmt.Sprintf("version %d", content.Version))
	}
	if content.Bitmap != "" {
		facts = append(facts, fmt.Sprintf("bitmap %.16s", content.Bitmap))
	}
	s.Facts = strings.Join(facts, ", ")
	switch {
	case content.Absent:
		s.Empty = "no such object"
	case len(content.Runs) == 0:
		s.Empty = "no bytes"
	}
	for i, runs := range granules {
		at := uint64(i) * c.granuleBytes
		if len(runs) > maxPieces {
			p := c.piece(at, length(runs))
			p.Fill, p.Label, p.Title = rawFill, "mix", fmt.Sprintf("%d runs from offset %d", len(runs), c.start+at)
			s.Pieces = append(s.Pieces, p)
			continue
		}
		for _, run := range runs {
			s.Pieces = append(s.Pieces, c.paint(at, run))
			at += run.Length
		}
	}
	if end, all := length(content.Runs), uint64(c.granules)*c.granuleBytes; s.Empty == "" && end+c.granuleBytes <= all {
		rest := c.piece(end, all-end)
		rest.Fill, rest.Title = zeroFill, "the data ends here, or the rest is more than an explanation keeps"
		rest.Label = fitLabel(rest.Width, "no more data, or too much to show", "no more", "-")
		s.Pieces = append(s.Pieces, rest)
	}
	return s
}

// paint draws a run in the colour of the change that wrote it.
func (c *comparison) paint(at uint64, run histories.Run) piece {
	p := c.piece(at, run.Length)
	offset := c.start + at
	p.Fill, p.Title = seqFill(run.Seq), fmt.Sprintf("[%d, %d): ", offset, offset+run.Length)
	switch {
	case len(run.Raw) > 0:
		p.Fill, p.Label, p.Title = rawFill, fitLabel(p.Width, "garbage", "?"), p.Title+"bytes that no change wrote"
	case run.Seq == 0:
		p.Label, p.Title = fitLabel(p.Width, "zeros", "0"), p.Title+"zeros"
	case run.Obj != c.obj || run.Offset != offset:
		p.Label = fitLabel(p.Width, fmt.Sprintf("seq %d*", run.Seq), fmt.Sprintf("%d*", run.Seq), "*")
		p.Title += fmt.Sprintf("seq %d, written for object %d at offset %d", run.Seq, run.Obj, run.Offset)
	default:
		p.Label = fitLabel(p.Width, fmt.Sprintf("seq %d", run.Seq), fmt.Sprint(run.Seq))
		p.Title += fmt.Sprintf("seq %d (version %d)", run.Seq, run.Version)
	}
	return p
}

// mismatch says in a few words how a candidate differs from what was returned.
func mismatch(returned *explain.Content, candidate *explain.Candidate) string {
	want := &candidate.Content
	switch {
	case returned.Absent && !want.Absent:
		return "the read found nothing"
	case want.Absent && !returned.Absent:
		return "the read found an object"
	}
	var parts []string
	if candidate.DifferingBytes > 0 {
		parts = append(parts, bytesLabel(candidate.DifferingBytes))
	}
	if returned.Version != want.Version {
		parts = append(parts, "version")
	}
	if returned.Bitmap != want.Bitmap {
		parts = append(parts, "bitmap")
	}
	if len(parts) == 0 {
		return ""
	}
	return "differs in " + strings.Join(parts, ", ")
}

func bytesLabel(n uint64) string { return strings.Replace(humanize.IBytes(n), ".0 ", " ", 1) }
