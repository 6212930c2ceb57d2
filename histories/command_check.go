package histories

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// checkCommand reports what is wrong with an event of a command's history, taken alone.
func (e *Event) checkCommand() error {
	seen := e.Seen
	switch {
	case len(e.Status) > maxStatusBytes:
		return overLimit("bytes in a status", uint64(len(e.Status)), maxStatusBytes)
	case e.Type == Exited && e.Status == "":
		return errors.New(`"status" is missing (want ok, or how the run failed)`)
	case !e.Type.IsObserved():
		return nil
	case seen == nil:
		return fmt.Errorf("this %s has no observation", e.Type)
	case e.Type == Called && seen.Call.Number == 0:
		return errors.New(`a call needs a "number" of 1 or more`)
	case e.Type == Called:
		return cmp.Or(callNames.check(seen.Call.Kind), seen.Call.check())
	case e.Type == Held:
		return cmp.Or(roleNames.check(seen.Role), seen.File.check())
	case e.Type == State:
		return e.checkState()
	}
	return nil
}

// IsObserved reports whether events of this type have an [Observation].
func (t Type) IsObserved() bool { return t == Called || t == Held || t == State || t == Coverage }

func (e *Event) checkState() error {
	switch seen := e.Seen; {
	case !originNames.has(seen.Origin):
		return originNames.check(seen.Origin)
	case seen.Origin != Crashed && e.Status == "":
		return errors.New(`a control needs the "status" of its verification`)
	case len(e.Lost) > maxStateLosses:
		return overLimit("losses in a state", uint64(len(e.Lost)), maxStateLosses)
	case len(seen.Files) > MaxFiles:
		return overLimit("files in a state", uint64(len(seen.Files)), MaxFiles)
	}
	for i := range e.Seen.Files {
		if err := e.Seen.Files[i].check(); err != nil {
			return err
		}
	}
	return checkLosses(e.Lost)
}

func (f *NamedFile) check() error {
	switch {
	case f.Name == "":
		return errors.New(`a file needs a "name"`)
	case f.Kind != 0 && !fileNames.has(f.Kind):
		return fileNames.check(f.Kind)
	case len(f.Head) > MaxHeadBytes:
		return overLimit("bytes in a file's head", uint64(len(f.Head)), MaxHeadBytes)
	}
	return checkExtent(f.Name, "", 0, f.Size)
}

// fitted returns a copy that is cut down to the limits.
func (o *Observation) fitted() *Observation {
	fit := *o
	fit.Files = slices.Clone(o.Files[:min(len(o.Files), MaxFiles)])
	fit.MoreFiles += uint64(len(o.Files) - len(fit.Files))
	for i := range fit.Files {
		fit.Files[i].fit()
	}
	fit.File.fit()
	cutNames(&fit.Call.Name, &fit.Call.To)
	return &fit
}

func (f *NamedFile) fit() {
	cutNames(&f.Name)
	f.Head = f.Head[:min(len(f.Head), MaxHeadBytes)]
}

// commandOrder holds a command's events to the order that is drawn in command.go.
type commandOrder struct {
	last     Type // of the last event that only a command's history has
	runs     uint64
	lastCall uint64
}

func (o *commandOrder) admit(e *Event) error {
	running := o.last == Began || o.last == Called || o.last == Printed
	switch {
	case o.last == Coverage:
		return fmt.Errorf("this %s follows the coverage, which only the end may", e.Type)
	case e.Type == Called || e.Type == Printed || e.Type == Exited:
		if !running {
			return fmt.Errorf("this %s is outside any run", e.Type)
		}
	case running:
		return fmt.Errorf("this %s comes before the run's exit", e.Type)
	case e.Type != Began && o.runs == 0:
		return fmt.Errorf("this %s comes before any run", e.Type)
	case e.Type == Held && (o.runs > 1 || o.last == State):
		return errors.New("versions belong between the first run's exit and its states")
	}
	if o.last = e.Type; e.Type == Began {
		o.runs, o.lastCall = o.runs+1, 0
	} else if e.Type == Called {
		if e.Seen.Call.Number <= o.lastCall {
			return fmt.Errorf("call %d is out of order: the run has reached call %d", e.Seen.Call.Number, o.lastCall)
		}
		o.lastCall = e.Seen.Call.Number
	}
	return nil
}
