package cli

import (
	"fmt"
	"strings"

	"github.com/powercut/powercut/histories"
)

// story tells a short history up to its violation, a line an event. An answer
// joins its invocation's line if nothing came between them, and reads are left
// out but for the last.
func story(path string, violation uint64) ([]string, error) {
	file, err := histories.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()

	var lines []string
	reads := map[uint64]string{}
	var unanswered uint64 // the invocation on the last line
	for position := uint64(1); position <= violation; position++ {
		var e histories.Event
		if err := file.Next(&e); err != nil {
			return nil, err
		}
		text, answer := e.String(), strings.TrimPrefix(e.String(), fmt.Sprintf("#%d", e.ID))
		switch {
		case e.Op == histories.Read:
			reads[e.ID] = text
			continue
		case e.Type == histories.Complete && reads[e.ID] != "":
			if position < violation {
				continue
			}
			text = reads[e.ID] + answer
		case e.Type == histories.Complete && e.ID == unanswered:
			lines[len(lines)-1] += answer
			continue
		case e.Type == histories.Outage:
			text = histories.Event{Type: e.Type, Kind: e.Kind}.String()
			for line := range strings.Lines(e.Detail) {
				text += "\n        " + strings.TrimSuffix(line, "\n")
			}
		}
		lines, unanswered = append(lines, fmt.Sprintf("%4d  %s", position, text)), 0
		if e.Type == histories.Invoke {
			unanswered = e.ID
		}
	}
	return lines, nil
}
