package histories

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/powercut/powercut/histories/tooling/words"
)

// How much of an event its one line shows.
const (
	shownItems       = 4
	shownDetailRunes = 100
	shownBitmapBytes = 16
)

// Printable makes text from a store or a file name safe to show on a terminal.
func Printable(text string) string { return words.Printable(text) }

// String describes the event in one short, printable line.
func (e Event) String() string {
	var b strings.Builder
	switch e.Type {
	case Invoke:
		e.describeInvocation(&b)
	case Complete:
		fmt.Fprintf(&b, "#%d -> %s", e.ID, firstLine(string(e.Status)))
		e.describeVersion(&b)
		describeList(&b, e.Data)
	case Outage:
		fmt.Fprintf(&b, "outage %s", e.Kind)
	case Abort:
		fmt.Fprintf(&b, "abort %s", e.Reason)
	case Fault, End, Unmodelled:
		b.WriteString(e.Type.String())
	case Began, Called, Printed, Exited, Held, State, Coverage:
		b.WriteString(firstLine(e.describeCommand()))
	}
	if account := e.Account(shownItems); account != "" {
		b.WriteString(": " + firstLine(account))
	}
	return b.String()
}

func (e *Event) describeInvocation(b *strings.Builder) {
	fmt.Fprintf(b, "#%d %s", e.ID, e.Op)
	switch e.Op.Shape() {
	case Change:
		fmt.Fprintf(b, " obj %d seq %d", e.Obj, e.Seq)
	case Query:
		fmt.Fprintf(b, " obj %d", e.Obj)
	case Barrier, Settlement:
	}
	switch {
	case e.Op == Put:
		fmt.Fprintf(b, " (%d bytes)", e.Length)
	case e.Length > 0:
		fmt.Fprintf(b, " [%d, %d)", e.Offset, e.Offset+e.Length)
	}
	e.describeVersion(b)
	if e.Sync {
		b.WriteString(" sync")
	}
	describeList(b, e.Entries)
}

func (e *Event) describeCommand() string {
	seen, text := cmp.Or(e.Seen, &Observation{}), e.Type.String()
	switch {
	case e.Type == Called:
		text += fmt.Sprintf(" %d %s", seen.Call.Number, seen.Call)
	case e.Type == Held:
		text += fmt.Sprintf(" %s %s: %s", seen.Role, seen.File.Name, seen.File.Describe())
	case e.Type == State && seen.Origin == Crashed:
		text += fmt.Sprintf(" after call %d", seen.Point)
	case e.Type == State:
		text += " " + seen.Origin.String()
	case e.Type == Coverage && seen.LeftOut != LeftOut{}:
		text += fmt.Sprintf(" left out %+v", seen.LeftOut)
	}
	if e.Status != "" {
		text += " -> " + string(e.Status)
	}
	return text
}

// Describe words a content in a printable phrase, such as `6 bytes "hello\n"` or "missing".
func (c Content) Describe() string {
	const shownBinaryBytes = 8
	head := strconv.Quote(c.Head)
	if strings.Count(head, `\x`) > utf8.UTFMax { // more than a letter that was cut in two
		c.Head = c.Head[:min(len(c.Head), shownBinaryBytes)]
		head = strconv.QuoteToASCII(c.Head)
	}
	if uint64(len(c.Head)) < c.Size {
		head += "..."
	}
	switch c.Kind {
	case Regular:
		if c.Size == 0 {
			return "empty"
		} else if c.Head == "" {
			return words.Count(c.Size, "byte")
		}
		return words.Count(c.Size, "byte") + " " + head
	case Directory:
		return "a folder"
	case Symlink:
		return "a link to " + head
	case Special:
		return "a socket or a FIFO"
	}
	return "missing"
}

func (e *Event) describeVersion(b *strings.Builder) {
	if e.Version != 0 {
		fmt.Fprintf(b, " v%d", e.Version)
	}
	if e.Bitmap != "" {
		fmt.Fprintf(b, " bitmap %.*x", shownBitmapBytes, string(e.Bitmap))
	}
}

func describeList[T fmt.Stringer](b *strings.Builder, items []T) {
	separator := " "
	for _, item := range items[:min(len(items), shownItems)] {
		b.WriteString(separator + item.String())
		separator = ", "
	}
	if len(items) > shownItems {
		fmt.Fprintf(b, " and %d more", len(items)-shownItems)
	}
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	line = fmt.Sprintf("%.*s", shownDetailRunes, line)
	if len(line) < len(strings.TrimRight(text, "\n")) {
		line += " ..."
	}
	return Printable(line)
}

func (e Entry) String() string { return fmt.Sprintf("obj %d seq %d", e.Obj, e.Seq) }

func (r Run) String() string {
	switch {
	case len(r.Raw) > 0:
		return fmt.Sprintf("%d raw bytes", len(r.Raw))
	case r.Seq == 0:
		return fmt.Sprintf("%d zeros", r.Length)
	default:
		return fmt.Sprintf("%d bytes of seq %d", r.Length, r.Seq)
	}
}
