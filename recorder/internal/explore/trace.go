package explore

import (
	"math/bits"
	"slices"
	"sync"
	"syscall"

	"github.com/zeebo/xxh3"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/internal/volume"
	"github.com/powercut/powercut/recorder/internal/workload"
)

// MaxOutput is how much a run or a verification may print.
const MaxOutput = 16 << 20

// What a trace keeps of a long run.
const (
	toldCalls    = 50_000 // from its start; later ones only if they lead up to a point
	leadingCalls = 16
	// Snapshots take up to this much memory, in units of [Moment.Cost]. After that only points
	// that are unlike those before get one, up to three times as much.
	snapshotCost = 400_000
)

// signature stands for all the calls, points or states that are alike in some way.
type signature uint64

func (s signature) with(value uint64) signature {
	high, low := bits.Mul64(uint64(s)^0x9e3779b97f4a7c15, value^0xbf58476d1ce4e5b9)
	return signature(high ^ low)
}

// Trace is one run. It is safe for concurrent use, but a subject must see to it that no
// call takes effect while another is being noted.
type Trace struct {
	faults workload.Faults // that the other runs are to meet
	fail   *target         // the call that fails in this one, if it is one of those

	mu      sync.Mutex
	output  []byte
	printed xxh3.Hasher // of the output
	calls   []call      // those that are told
	recent  []call      // those since that are not, yet
	numbers []uint64    // the device's own for every call
	count   uint64
	syncs   uint64
	reads   uint64
	failed  bool
	failure signature // of the call that has failed

	points   []*point
	skipped  uint64 // points
	cost     int
	last     [4]call // the latest first
	ranks    map[signature]int
	patterns map[string]signature
	targets  []target
	placed   map[string][]histories.Content
	exit     Exit
}

type call struct {
	histories.Call
	printed    int // bytes of output before it
	like       signature
	failure    *histories.FailedCall
	unmodelled string
}

// point is a moment between two calls.
type point struct {
	moment  Moment
	calls   uint64 // made before it
	syncs   uint64 // among those
	outage  Outage
	printed uint64 // a digest of the output
	// like is the same for points that follow like calls, and rank counts the earlier such points.
	like signature
	rank int
	// milestone is set where a program may rely on what it has done: after a rename or a
	// link, after output, and at the end. It tells those apart.
	milestone signature

	unsynced *Unsynced // kept if it is small
	// These are by variation, once those have been listed.
	done  []bool
	kinds []variationKind
}

// target is a call that is to fail.
type target struct {
	number uint64 // among the run's reads if read is set, and otherwise among its other calls
	read   bool
	err    syscall.Errno
	rank   int // counts the earlier targets that are like it
}

func newTrace(faults workload.Faults, fail *target) *Trace {
	return &Trace{faults: faults, fail: fail, ranks: map[signature]int{}, patterns: map[string]signature{}, placed: map[string][]histories.Content{}}
}

// Write takes what the run prints. It fails once that is too much.
func (t *Trace) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.output)+len(p) > MaxOutput {
		return 0, syscall.EFBIG
	}
	t.output = append(t.output, p...)
	return t.printed.Write(p)
}

// Concerns reports whether Call needs to hear of such a call.
func (t *Trace) Concerns(op faultfs.Op) bool {
	return op.Mutates() || op == faultfs.OpRead && t.faults&workload.FailRead != 0
}

// Call notes a call that is about to take effect, and says whether it fails. It may take
// a snapshot of the device first.
func (t *Trace) Call(c faultfs.Call, snapshot func() Moment) (fault faultfs.Fault) {
	t.mu.Lock()
	defer t.mu.Unlock()
	noted := call{Call: volume.Fact(c), printed: len(t.output)}
	if c.Op == faultfs.OpUnmodelled {
		t.calls = append(append(t.calls, t.recent...), call{printed: noted.printed, unmodelled: c.Name})
		t.recent = nil
		return fault
	}
	noted.like = t.likeness(noted.Call)
	here := target{number: t.count + 1}
	if c.Op == faultfs.OpRead {
		t.reads++
		here = target{number: t.reads, read: true}
	} else if t.fail == nil || t.failed {
		t.consider(snapshot)
	}
	switch {
	case t.exit.Status != "":
	case t.fail == nil:
		for _, here.err = range errorsOf(c, t.faults) {
			here.rank = t.rank(noted.like.with(uint64(t.last[0].like)).with(uint64(here.err)))
			t.targets = append(t.targets, here)
		}
	case !t.failed && t.fail.read == here.read && t.fail.number == here.number:
		t.failed, t.failure, fault.Err = true, noted.like.with(uint64(t.fail.err)), t.fail.err
		if t.fail.err == syscall.ENOSPC && c.Op == faultfs.OpWrite { // half of its new blocks fit
			fault.Keep = int(max(0, (c.Unallocated.Offset+c.Unallocated.Length/2)/faultfs.BlockSize*faultfs.BlockSize-c.Offset))
		}
		noted.failure = &histories.FailedCall{Error: map[syscall.Errno]string{syscall.EIO: "EIO", syscall.ENOSPC: "ENOSPC"}[t.fail.err], Stored: uint64(fault.Keep)}
	}
	if c.Op.Syncs() {
		t.syncs++
	}
	if !here.read || fault.Err != nil {
		t.add(noted)
	}
	return fault
}

// errorsOf lists the errors among faults that a call can meet.
func errorsOf(c faultfs.Call, faults workload.Faults) (all []syscall.Errno) {
	kind := workload.FailWrite
	if c.Op == faultfs.OpRead {
		kind = workload.FailRead
	} else if c.Op.Syncs() {
		kind = workload.FailSync
	}
	if c.Mapped { // only a sync can fail to write a mapping
		return nil
	}
	if faults&kind != 0 {
		all = append(all, syscall.EIO)
	}
	makes := c.Op == faultfs.OpCreate || c.Op == faultfs.OpMkdir || c.Op == faultfs.OpSymlink
	if faults&workload.DiskFull != 0 && (makes || c.Unallocated.Length > 0) {
		all = append(all, syscall.ENOSPC)
	}
	return all
}

func (t *Trace) add(c call) {
	t.count++
	t.numbers, c.Number = append(t.numbers, c.Number), t.count
	copy(t.last[1:], t.last[:])
	t.last[0] = c
	if t.recent = append(t.recent, c); t.count <= toldCalls || c.failure != nil {
		t.keepRecent()
	} else if len(t.recent) == 2*leadingCalls {
		t.recent = slices.Delete(t.recent, 0, leadingCalls)
	}
}

func (t *Trace) keepRecent() { t.calls, t.recent = append(t.calls, t.recent...), t.recent[:0] }

// likeness is the same for calls that differ only in numbers and random names.
func (t *Trace) likeness(c histories.Call) signature {
	const remembered = 1 << 12
	like := signature(c.Kind)
	for _, name := range [...]string{c.Name, c.To} {
		pattern, ok := t.patterns[name]
		if !ok {
			if len(t.patterns) == remembered {
				clear(t.patterns)
			}
			pattern = signature(xxh3.HashString(histories.Pattern(name)))
			t.patterns[name] = pattern
		}
		like = like.with(uint64(pattern))
	}
	return like
}

// rank counts one more with that signature, and returns how many there were.
func (t *Trace) rank(s signature) int {
	t.ranks[s]++
	return t.ranks[s] - 1
}

// consider keeps the present point, if there is room for it.
func (t *Trace) consider(snapshot func() Moment) {
	p := t.pointHere()
	// Names can be random in ways that no pattern sees, so the kinds of the calls count by themselves too.
	var shape signature
	for i, c := range t.last {
		if shape = shape.with(uint64(c.Kind)); i > 0 && c.Name == t.last[i-1].Name {
			shape = shape.with(1)
		}
	}
	if t.rank(shape) == 0 {
		p.rank = -1
	}
	sparse := p.rank&(p.rank-1) == 0 // the first three, and ever fewer
	if t.cost < snapshotCost || sparse && t.cost < 2*snapshotCost || p.rank < 0 && t.cost < 3*snapshotCost {
		t.keep(p, snapshot())
	} else {
		t.skipped++
	}
}

func (t *Trace) pointHere() *point {
	p := &point{calls: t.count, syncs: t.syncs, outage: Outage{slices.Clip(t.output), t.exit.Status == histories.OK}, printed: t.printed.Sum64()}
	if p.outage.Finished {
		p.like = 1
	}
	for _, c := range t.last {
		p.like = p.like.with(uint64(c.like))
	}
	if last := t.last[0]; last.To != "" || last.printed < len(t.output) {
		p.milestone = last.like.with(uint64(min(len(t.output)-last.printed, 1)))
		p.like = p.like.with(uint64(p.milestone))
	}
	p.rank = t.rank(p.like)
	return p
}

func (t *Trace) keep(p *point, m Moment) {
	p.moment, t.cost = m, t.cost+m.Cost()
	t.points = append(t.points, p)
	t.keepRecent()
}

// Exited notes how the run has ended. A kernel may go on writing after that.
func (t *Trace) Exited(exit Exit) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.exit = exit
}

// End notes the device as the run has left it.
func (t *Trace) End(m Moment) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.pointHere()
	p.syncs++ // a kernel filesystem has been synced unseen
	p.rank, p.milestone, p.like = -2, 1, p.like.with(1)
	t.keep(p, m)
}

// Placed notes what a rename or a link has just put at a name.
func (t *Trace) Placed(name string, s faultfs.Summary) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.fail == nil && !s.Mode.IsDir() {
		t.placed[name] = append(t.placed[name], contentOf(s))
	}
}

// finalState returns the files as the run has left them.
func (t *Trace) finalState() (State, error) {
	u := t.points[len(t.points)-1].moment.Unsynced()
	state, _, err := u.Apply(variation{kind: killed}.choose(u))
	return state, err
}

// renumber gives a call its place in the run for the device's own number.
func (t *Trace) renumber(c *histories.Call) {
	i, _ := slices.BinarySearch(t.numbers, c.Number)
	// Calls from several threads are numbered a little before they are noted.
	const nearby = 64
	if i == len(t.numbers) || t.numbers[i] != c.Number {
		from := max(0, i-nearby)
		if i = slices.Index(t.numbers[from:min(len(t.numbers), i+nearby)], c.Number); i >= 0 {
			i += from
		}
	}
	c.Number = uint64(i + 1)
}

// tell writes the run's events.
func (t *Trace) tell(write func(*histories.Event)) {
	const mostAtOnce = 4 << 10
	write(&histories.Event{Type: histories.Began})
	printed := 0
	printUpTo := func(end int) {
		if end > printed {
			write(&histories.Event{Type: histories.Printed, Detail: string(t.output[max(printed, end-mostAtOnce):end])})
		}
		printed = end
	}
	for _, c := range t.calls {
		if printUpTo(c.printed); c.unmodelled != "" {
			write(&histories.Event{Type: histories.Unmodelled, Detail: c.unmodelled})
			continue
		}
		write(&histories.Event{Type: histories.Called, Seen: &histories.Observation{Call: c.Call}})
		if c.failure != nil {
			c.failure.Call = c.Call
			write(&histories.Event{Type: histories.Fault, Failed: c.failure})
		}
	}
	printUpTo(len(t.output))
	write(&histories.Event{Type: histories.Exited, Status: t.exit.Status})
}
