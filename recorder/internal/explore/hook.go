package explore

import (
	"sync"

	"github.com/powercut/powercut/fakedev/faultfs"
)

// Hook returns the hook that traces a run on a fault filesystem. It lets one call take effect
// at a time. It runs before ahead of each, if that is not nil.
func (t *Trace) Hook(fsys *faultfs.FS, before func(faultfs.Call)) faultfs.Hook {
	return &hook{trace: t, fsys: fsys, before: before}
}

type hook struct {
	trace  *Trace
	fsys   *faultfs.FS
	before func(faultfs.Call)
	turn   sync.Mutex
	places bool // the call whose turn it is may put a file in place
}

func (h *hook) Before(c faultfs.Call) faultfs.Fault {
	if h.before != nil {
		h.before(c)
	}
	if !h.trace.Concerns(c.Op) {
		return faultfs.Fault{}
	}
	h.turn.Lock()
	h.places = c.Op == faultfs.OpRename && h.exists(c.Name) || c.Op == faultfs.OpExchange ||
		c.Op == faultfs.OpLink && !h.exists(c.To) || c.Op == faultfs.OpSymlink && !h.exists(c.Name)
	return h.trace.Call(c, func() Moment { return Snapshot(h.fsys) })
}

func (h *hook) exists(name string) bool {
	for range h.fsys.Summaries(name) {
		return true
	}
	return false
}

func (h *hook) After(c faultfs.Call) {
	if !h.trace.Concerns(c.Op) {
		return
	}
	defer h.turn.Unlock()
	if !h.places {
		return
	}
	names := []string{c.To}
	if c.Op == faultfs.OpExchange || c.Op == faultfs.OpSymlink {
		names = append(names, c.Name)
	}
	for _, name := range names {
		for name, s := range h.fsys.Summaries(name) { // nothing is at ""
			h.trace.Placed(name, s)
		}
	}
}
