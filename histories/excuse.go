package histories

// Excuses follows a history, and says what an injected error excuses at the event that it
// has reached. A fault excuses until the next outage. The zero value is ready to use.
type Excuses struct{ faulted bool }

// Observe takes in the next event.
func (x *Excuses) Observe(e *Event) {
	if e.Type == Fault || e.Type == Outage {
		x.faulted = e.Type == Fault
	}
}

// CoverErrors reports whether an operation may fail.
func (x *Excuses) CoverErrors() bool { return x.faulted }

// CoverAbort reports whether the store may give up for that reason. It may exit or
// refuse to open, and is then started again. It may never hang or misuse its device.
func (x *Excuses) CoverAbort(reason AbortReason) bool {
	switch reason {
	case Died, NoStart:
		return x.faulted
	case Hang, NotIdle, DeviceMisuse, Unavailable:
	}
	return false
}
