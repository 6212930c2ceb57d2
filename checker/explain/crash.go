package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/histories/tooling/words"
)

// How much of a state a [Crash] keeps.
const (
	keptFiles        = 3
	keptLosses       = 32
	keptPrintedBytes = 4 << 10
)

// Crash is the simplest state of a finding in a command's history. Its names are as the
// history has them, and its methods return printable text.
type Crash struct {
	// States is how many of the history's AllStates the finding covers.
	States, AllStates uint64
	// OfRun says that it is no state, but a run that did not end by itself. States counts runs.
	OfRun bool

	Run              uint64                // from 1
	Fault            *histories.FailedCall // of that run, or nil
	Point            uint64
	OnDisk           bool             // the calls are block requests, so a state without losses is no kill
	Exited, Finished bool             // the command had ended; with 0
	Lost             []histories.Loss // the oldest call's first
	MoreLost         uint64
	Files            []WrongFile
	MoreFiles        uint64
	Status           histories.Status // of the verification or the run
	Printed          string           // by the verification

	// Cuts are where the loss first shows, one for each call that has it. [AddCalls] reads
	// them, and adds the next three fields and the files' versions.
	Cuts      []Cut
	Calls     []CallLine
	Deadlines []string // what the lost change had to land before
	InPlace   string   // one of Files, which the command changed in place

	// Export is the shell command that copies the state to a real folder, if it was kept.
	Export string
}

// WrongFile is a file of a failing state. Its versions are nil where they are not known.
type WrongFile struct {
	histories.NamedFile
	Before, After *histories.Content
}

// Cut is a failing state in brief.
type Cut struct {
	Point, Losses uint64
	Finished      bool
	LastLost      bool // the call at Point is among the lost
}

// CallLine is a call, the command's output, or a remark between them.
type CallLine struct {
	Number uint64 // 0 for all but a call
	Text   string
	Mark   string // "lost", "partly lost", or an error's name
}

// NewCrash copies what an explanation needs of a state with those wrong files, or of an exit.
func NewCrash(e *histories.Event, files []histories.NamedFile) *Crash {
	c := &Crash{OfRun: e.Type == histories.Exited, Status: e.Status, Printed: e.Detail, Lost: slices.Clone(e.Lost)}
	if half := keptPrintedBytes / 2; len(c.Printed) > keptPrintedBytes {
		c.Printed = strings.ToValidUTF8(c.Printed[:half]+"\n[...]\n"+c.Printed[len(c.Printed)-half:], "")
	}
	if c.OfRun {
		return c
	}
	// A call that is not known has the number 0, and so comes last.
	slices.SortStableFunc(c.Lost, func(a, b histories.Loss) int { return cmp.Compare(a.Call.Number-1, b.Call.Number-1) })
	if len(c.Lost) > keptLosses {
		c.Lost = slices.Clone(c.Lost[:keptLosses])
	}
	all := len(files)
	if e.Status != "" {
		files = c.telling(files)
	}
	for _, file := range files[:min(len(files), keptFiles)] {
		c.Files = append(c.Files, WrongFile{NamedFile: file})
	}
	c.Point, c.Finished = e.Seen.Point, e.Seen.Finished
	c.MoreLost, c.MoreFiles = e.MoreLost+uint64(len(e.Lost)-len(c.Lost)), uint64(all-len(c.Files))
	if e.Status != "" { // under the built-in rule, those that are not listed may be right
		c.MoreFiles += e.Seen.MoreFiles
	}
	return c
}

// telling returns the files that a loss or the verification names or, if there are none, all.
// Most of the others differ only because the run had not reached them.
func (c *Crash) telling(files []histories.NamedFile) []histories.NamedFile {
	named := slices.DeleteFunc(slices.Clone(files), func(f histories.NamedFile) bool {
		return !strings.Contains(c.Printed, f.Name) && !slices.ContainsFunc(c.Lost, func(l histories.Loss) bool { return l.Name == f.Name || l.To == f.Name })
	})
	if len(named) == 0 {
		return files
	}
	return named
}

// Loses reports whether the state lacks some of what a call did.
func (c *Crash) Loses(call uint64) bool {
	return slices.ContainsFunc(c.Lost, func(l histories.Loss) bool { return l.Call.Number == call })
}

func (c *Crash) isKill() bool { return !c.OnDisk && len(c.Lost) == 0 && c.MoreLost == 0 }

// Summary says in a sentence how the state breaks the rule.
func (c *Crash) Summary(rule Rule) string {
	text := "a power cut can leave"
	switch {
	case c.isKill() && c.Exited:
		text = "the command leaves"
	case c.isKill():
		text = "killing the command can leave"
	case rule == LostWrite:
		text = "a power cut after the command has finished can leave"
	}
	switch {
	case c.OfRun && rule == Hang:
		text = "the command does not end"
	case c.OfRun:
		text = "the command floods its output"
	case rule == Hang:
		text += " files on which the verification does not end"
	case rule == Flood:
		text += " files on which the verification floods its output"
	case rule == Rejected && len(c.Lost) > 0:
		text = fmt.Sprintf("the verification fails (%s) after a power cut that takes %s", headline(string(c.Status), maxHeadlineRunes), c.taken())
	case rule == Rejected:
		text += fmt.Sprintf(" files that the verification rejects (%s)", headline(string(c.Status), maxHeadlineRunes))
	case rule == LostWrite:
		text += fmt.Sprintf(" %s without the change", c.Files[0].Name)
	case c.Files[0].Kind == 0 || c.Files[0].Kind == histories.Regular && c.Files[0].Size == 0:
		text += fmt.Sprintf(" %s %s", c.Files[0].Name, c.Files[0].Describe())
	default:
		text += fmt.Sprintf(" %s neither old nor new", c.Files[0].Name)
	}
	if c.Fault != nil && c.Fault.Kind != 0 {
		text = fmt.Sprintf("if %q fails with %s, %s", c.Fault.Call, c.Fault.Error, text)
	} else if c.Fault != nil {
		text = "after an injected error, " + text
	}
	return words.Line(strings.ToUpper(text[:1]) + text[1:] + ".")
}

// taken words the oldest loss, such as "the new data of config".
func (c *Crash) taken() string {
	l := c.Lost[0]
	text := "the " + l.String()
	switch l.Kind {
	case histories.LostBytes, histories.LostLength, histories.LostPunch:
		text = "the new data of " + l.Name
	case histories.LostCreate, histories.LostMkdir, histories.LostLink:
		text = "the new name " + l.Name
	case histories.LostRemove, histories.LostOldName:
		text = "the removal of " + l.Name
	case histories.LostRename:
		text = "the rename to " + l.To
	case histories.LostAttr:
		text = "the new attributes of " + l.Name
	case histories.LostCachedWrite, histories.LostInFlightWrite:
		text = "a block write"
	case histories.LostExchange:
	}
	if c.MoreLost > 0 || c.Lost[len(c.Lost)-1].Call.Number != l.Call.Number {
		text += ", and more"
	}
	return text
}

// Extent returns "2 of 9 states" or "3 runs".
func (c *Crash) Extent() string {
	if c.OfRun {
		return words.Count(c.States, "run")
	}
	figure, _, _ := strings.Cut(words.Count(c.States, "state"), " ")
	return figure + " of " + words.Count(c.AllStates, "state")
}

// Losses lists the first few things that the state lacks.
func (c *Crash) Losses() []string {
	const shown = 4
	var lines []string
	for _, l := range c.Lost[:min(len(c.Lost), shown)] {
		lines = append(lines, words.Line(l.String()))
	}
	if more := uint64(len(c.Lost)-len(lines)) + c.MoreLost; more > 0 {
		lines = append(lines, "and "+words.Count(more, "more change"))
	}
	return lines
}

// Advice returns a sentence on a rule that may not suit the files, or "".
func (c *Crash) Advice() string {
	if c.InPlace == "" {
		return ""
	}
	return words.Line(c.InPlace) + " is changed in place. If it is a database or a log, this rule does not suit it: use --verify."
}

// Now words what the state has under the file's name.
func (f WrongFile) Now() string {
	text := f.Describe()
	if f.Before != nil && f.Same(*f.Before) {
		return text + ", as before"
	}
	for _, version := range []*histories.Content{f.Before, f.After} {
		if version != nil && !f.Same(*version) && version.Describe() == text {
			return text + ", with other bytes further on"
		}
	}
	return text
}

// crashText renders a violation that has a [Crash].
func (v Violation) crashText() string {
	var b strings.Builder
	e, c := &v.Explanation, v.Explanation.Crash
	list := func(label string, lines []string) {
		if len(lines) > 0 {
			b.WriteString(label + strings.Join(lines, "\n"+strings.Repeat(" ", len(label))) + "\n")
		}
	}
	fmt.Fprintf(&b, "%s: %s\nSeen in %s. The simplest:\n", v.Rule, e.Summary, c.Extent())
	width := len(fmt.Sprint(c.Point))
	for _, line := range c.Calls {
		number := ""
		if line.Number != 0 {
			number = fmt.Sprint(line.Number)
		}
		if line.Mark != "" {
			line.Text += "   <- " + line.Mark
		}
		fmt.Fprintf(&b, "  %*s  %s\n", width, number, line.Text)
	}
	list("Lost: ", c.Losses())
	list("It had to be on disk before: ", c.Deadlines)
	for _, f := range c.Files {
		fmt.Fprintf(&b, "%s: %s\n", words.Line(f.Name), f.Now())
		if f.Before != nil && !f.Same(*f.Before) {
			fmt.Fprintf(&b, "  before the run: %s\n", f.Before.Describe())
		}
		if f.After != nil {
			fmt.Fprintf(&b, "  after the run:  %s\n", f.After.Describe())
		}
	}
	if c.MoreFiles > 0 {
		fmt.Fprintf(&b, "Not as after the run either: %s.\n", words.Count(c.MoreFiles, "more file"))
	}
	if said := c.Said(); said != "" {
		b.WriteString(c.Speaker() + " printed:\n")
		writeDiagnostics(&b, said)
	}
	for _, line := range [][2]string{{"Note", c.Advice()}, {"Get the files", c.Export}, {"Replay", e.Replay}} {
		if line[1] != "" {
			fmt.Fprintf(&b, "%s: %s\n", line[0], line[1])
		}
	}
	return b.String()
}

// Speaker names whose output [Crash.Said] returns.
func (c *Crash) Speaker() string {
	if c.OfRun {
		return "The command"
	}
	return "The verification"
}

// Said returns what was printed, in lines.
func (c *Crash) Said() string { return diagnostics(&histories.Event{Detail: c.Printed}) }
