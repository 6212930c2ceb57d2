package histories

// Counts counts a history's events. The zero value is ready to use.
type Counts struct {
	Events, Faults uint64
	// Of a command's history. States leaves out the controls.
	Runs, Calls, States uint64
	Outages             [Restart + 1]uint64 // by [OutageKind]
	Ops                 [opCount]OpCounts   // by [Op]
}

// OpCounts counts the invocations of one operation, and the answers that are no errors.
type OpCounts struct {
	Invoked, OK, NotFound, Refused uint64
}

// Add counts an event. For a completion, answered is the operation that was invoked.
// A caller that does not keep track of that uses a [Counter].
func (c *Counts) Add(e *Event, answered Op) {
	c.Events++
	switch e.Type {
	case Invoke:
		c.Ops[e.Op].Invoked++
	case Complete:
		switch op := &c.Ops[answered]; e.Status {
		case OK:
			op.OK++
		case NotFound:
			op.NotFound++
		case Refused:
			op.Refused++
		}
	case Outage:
		c.Outages[e.Kind]++
	case Fault:
		c.Faults++
	case Began:
		c.Runs++
	case Called:
		c.Calls++
	case State:
		c.States += bit(e.Seen.Origin == Crashed)
	case Abort, End, Unmodelled, Printed, Exited, Held, Coverage:
	}
}

// Of adds up the counts of the operations that have one of the shapes.
func (c *Counts) Of(shapes ...Shape) (sum OpCounts) {
	for op, n := range c.Ops {
		for _, shape := range shapes {
			if Op(op).Shape() == shape {
				sum = OpCounts{sum.Invoked + n.Invoked, sum.OK + n.OK, sum.NotFound + n.NotFound, sum.Refused + n.Refused}
			}
		}
	}
	return sum
}

// Counter is [Counts] that match each completion with its invocation. The zero value
// is ready to use.
type Counter struct {
	Counts
	open map[uint64]Op // by id
}

// Observe counts the next event.
func (c *Counter) Observe(e *Event) {
	var answered Op
	switch e.Type {
	case Invoke:
		if c.open == nil {
			c.open = map[uint64]Op{}
		}
		c.open[e.ID] = e.Op
	case Complete:
		answered = c.open[e.ID]
		delete(c.open, e.ID)
	case Outage:
		clear(c.open)
	case Fault, Abort, End, Unmodelled, Began, Called, Printed, Exited, Held, State, Coverage:
	}
	c.Add(e, answered)
}
