package blockstore

import "github.com/powercut/powercut/blockstore/internal/core"

// task is a change, a stabilize or a rollback on its way through the lanes of
// the objects that it names. Tasks join all their lanes at once, so the lanes
// agree on their order and cannot deadlock.
type task struct {
	op      *Op
	targets []target // one an object
	behind  int      // lanes in which it is not first
}

type target struct {
	ObjectVersion
	// overtaken says that the version existed when a stabilize named it, and that
	// a delete ahead of it in the lane has since taken it away.
	known, overtaken bool
}

func (s *Store) enqueue(op *Op) {
	t := &task{op: op, targets: s.targets(op)}
	for _, target := range t.targets {
		lane := s.lanes[target.Object]
		if len(lane) > 0 {
			t.behind++
		}
		s.lanes[target.Object] = append(lane, t)
	}
	if t.behind == 0 {
		s.runnable = append(s.runnable, t)
	}
	s.pump()
}

// pump starts whatever can start. Callbacks that it causes may call it again;
// the loop then picks up their work.
func (s *Store) pump() {
	if s.pumping {
		return
	}
	s.pumping = true
	for more := true; more; {
		more = !s.state.Disk.Stopped() && s.step()
	}
	s.pumping = false
}

// step does one piece of work, and returns false if there is none.
func (s *Store) step() bool {
	hungry := len(s.starved) > 0
	switch {
	case len(s.runnable) > 0:
		s.start(core.Shift(&s.runnable))
	case hungry && s.tryChange(s.starved[0]):
		core.Shift(&s.starved)
	case s.state.Compacting():
		return false
	case s.state.Due() || hungry && s.state.CanReclaim():
		s.state.Compact(s.pump)
	case hungry && s.running == 0:
		s.refuse(core.Shift(&s.starved))
	default:
		return false
	}
	return true
}

func (s *Store) start(t *task) {
	if t.op.Kind == Stabilize || t.op.Kind == Rollback {
		s.settle(t)
	} else if len(s.starved) > 0 || !s.tryChange(t) {
		s.starved = append(s.starved, t)
	}
}

// refuse answers a change for which nothing in flight or pending will make room.
func (s *Store) refuse(t *task) {
	if t.op.Kind != Delete && s.needsBlock(t.op) && s.state.Full() {
		s.finish(t, ENOSPC)
		return
	}
	s.refusals++
	s.finish(t, EAGAIN)
}

// succeed ends a running task.
func (s *Store) succeed(t *task) {
	s.running--
	s.finish(t, nil)
}

// finish answers a task and moves its lanes on.
func (s *Store) finish(t *task, err error) {
	for _, target := range t.targets {
		lane := s.lanes[target.Object][1:]
		if len(lane) == 0 {
			delete(s.lanes, target.Object)
			continue
		}
		s.lanes[target.Object] = lane
		if t.op.Kind == Delete && err == nil {
			overtake(lane, target.Object)
		}
		if lane[0].behind--; lane[0].behind == 0 {
			s.runnable = append(s.runnable, lane[0])
		}
	}
	if !s.state.Disk.Stopped() {
		t.op.Done(err)
	}
	s.pump()
}

// overtake tells the stabilizes in a lane that their object has been deleted.
func overtake(lane []*task, object uint64) {
	for _, t := range lane {
		for i, target := range t.targets {
			if target.Object == object {
				t.targets[i].overtaken = target.known
			}
		}
	}
}
