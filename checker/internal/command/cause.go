package command

import (
	"fmt"

	"github.com/powercut/powercut/checker/explain"
	"github.com/powercut/powercut/histories"
)

// cause is the same for failures that one change of the command would probably cure.
type cause struct {
	rule explain.Rule
	what string // such as "a lost rename to"
	// subject is a name's pattern or a status. Without one, the cause stands for all
	// the subjects that got no finding of their own.
	subject string
}

const (
	lostData   = "lost data of"
	lostBlocks = "lost block writes, with"
)

func (c cause) anySubject() cause { return cause{rule: c.rule, what: c.what} }

func (c cause) String() string {
	if c.subject == "" {
		c.subject = "others"
	}
	return fmt.Sprintf("%s: %s %s", c.rule, c.what, c.subject)
}

// symptom is the cause of a failure whose losses name no file.
func (f failure) symptom(what string) cause {
	if f.Status != "" {
		return cause{f.rule, what, string(f.Status)}
	}
	return cause{f.rule, what, histories.Pattern(f.Files[0].Name) + " wrong"}
}

// withoutLoss is the cause of a failure that lost nothing.
func (f failure) withoutLoss() cause {
	if f.OnDisk {
		return f.symptom("no lost block write, with")
	}
	return f.symptom("no loss: a kill, with")
}

// blame returns the cause that one of the failure's losses would be.
func (f failure) blame(l *histories.Loss) cause {
	what, name := "lost creation of", l.Name
	switch l.Kind {
	case histories.LostCachedWrite, histories.LostInFlightWrite:
		return f.symptom(lostBlocks)
	case histories.LostBytes, histories.LostLength, histories.LostPunch:
		// One sync cures all three. The name at the write stays the same wherever the file goes.
		if what = lostData; l.Call.Name != "" {
			name = l.Call.Name
		}
	case histories.LostRename, histories.LostExchange:
		what, name = "lost rename to", l.To
	case histories.LostRemove, histories.LostOldName:
		what = "lost removal of"
	case histories.LostAttr:
		what = "lost attributes of"
	case histories.LostCreate, histories.LostMkdir, histories.LostLink:
	}
	return cause{f.rule, what, histories.Pattern(name)}
}

// own returns the cause of a failure that no earlier finding explains.
func (f failure) own() cause {
	switch {
	case f.Fault != nil && f.Fault.Kind != 0:
		return cause{f.rule, "a failed", histories.Call{Kind: f.Fault.Kind, Name: histories.Pattern(f.Fault.Name)}.String()}
	case f.Fault != nil:
		return cause{f.rule, "a failed", "call"}
	case f.OfRun:
		return cause{f.rule, "a run that ended in", string(f.Status)}
	case len(f.Lost) > 0:
		return f.blame(&f.Lost[0])
	case f.MoreLost > 0:
		return f.symptom("losses that are not listed, with")
	}
	return f.withoutLoss()
}
