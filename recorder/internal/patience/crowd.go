package patience

import "sync"

// Crowd is the seeds of a sweep that run at once, and the referee of each.
//
// While a seed is overdue no new one begins. Once every seed that is left is overdue,
// they wait a further limit for each of them: they share the machine, so that is what
// each would have got by having it alone in turn.
type Crowd struct {
	roomy bool // there are no more jobs than cores

	mu      sync.Mutex
	clear   sync.Cond // no seed is overdue
	running int
	// overdue has, for each such seed, the slices for which no other has been under way.
	overdue map[*Member]int
	// guilty is set once a time-out has been upheld. The sweep has then failed, and the
	// next are confirmed more cheaply, or a store that always hangs would hold it for hours.
	guilty bool
}

// NewCrowd returns the crowd of a sweep that runs that many seeds on that many cores.
func NewCrowd(jobs, cores int) *Crowd {
	c := &Crowd{roomy: jobs <= cores, overdue: map[*Member]int{}}
	c.clear.L = &c.mu
	return c
}

// Member is a running seed's [Referee].
type Member struct {
	crowd  *Crowd
	blamed bool
}

// Join waits until a seed may begin.
func (c *Crowd) Join() *Member {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.overdue) > 0 {
		c.clear.Wait()
	}
	c.running++
	return &Member{crowd: c}
}

// Leave says that the seed has ended.
func (m *Member) Leave() { m.withdraw(1) }

// Resumed implements [Referee].
func (m *Member) Resumed() { m.withdraw(0) }

func (m *Member) withdraw(ended int) {
	c := m.crowd
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running -= ended
	if delete(c.overdue, m); len(c.overdue) == 0 {
		c.clear.Broadcast()
	}
	if !m.blamed { // it has been using the machine
		for other := range c.overdue {
			c.overdue[other] = 0
		}
	}
}

// Overdue implements [Referee].
func (m *Member) Overdue() bool {
	c := m.crowd
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.overdue[m]++; len(c.overdue) < c.running {
		c.overdue[m] = 0
	}
	limits := c.running
	if c.guilty {
		limits = 1
	}
	m.blamed = c.guilty && c.roomy || c.overdue[m] > limits*slices
	c.guilty = c.guilty || m.blamed
	return m.blamed
}
