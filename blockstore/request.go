package blockstore

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/powercut/powercut/blockstore/internal/core"
)

// checkRequest finds the faults that do not depend on what the store holds.
func (s *Store) checkRequest(op *Op) error {
	isWrite := op.Kind == Write || op.Kind == WriteStable
	size := s.state.Granules * Granule
	switch {
	case !s.ready:
		return invalidf("the store is not ready")
	case op.Kind < Write || op.Kind > List:
		return invalidf("unknown operation %d", op.Kind)
	case !isWrite && op.Kind != Read:
		return nil
	case op.Offset%Granule != 0 || len(op.Data)%Granule != 0:
		return invalidf("%d bytes at %d are not aligned to %d", len(op.Data), op.Offset, Granule)
	case len(op.Data) == 0 || op.Offset < 0 || op.Offset > size-len(op.Data):
		return invalidf("%d bytes at %d are no range of an object of %d", len(op.Data), op.Offset, size)
	case isWrite && op.Version == 0:
		return invalidf("versions start at 1")
	case isWrite && len(op.Bitmap) > MaxBitmap:
		return invalidf("a bitmap of %d bytes is longer than %d", len(op.Bitmap), MaxBitmap)
	}
	return nil
}

// life returns the object's versions since its last delete.
func (s *Store) life(object uint64) core.Chain { return s.state.Object(object).Versions().Life() }

func (s *Store) read(op *Op) {
	s.state.Read(op.Object, op.Offset/Granule, op.Data, func(found core.Found, err error) {
		if !found.Exists {
			op.Done(ENOENT)
			return
		}
		op.Version, op.Bitmap = found.Version, found.Bitmap
		op.Done(classify(err))
	})
}

func (s *Store) list(op *Op) {
	op.Versions, op.Unstable = nil, nil
	for _, o := range s.state.Objects() {
		life := o.Chain.Life()
		stable := life.StableLen()
		if stable > 0 {
			op.Versions = append(op.Versions, ObjectVersion{o.ID, life[stable-1].Version})
		}
		for _, r := range life[stable:] {
			op.Unstable = append(op.Unstable, ObjectVersion{o.ID, r.Version})
		}
	}
	op.Done(nil)
}

// needsBlock reports whether a write has nothing to lie over, or hides it all.
func (s *Store) needsBlock(op *Op) bool {
	return len(op.Data) == s.state.Granules*Granule || !s.state.Object(op.Object).Exists()
}

// tryChange starts or answers a write or a delete, unless there is no room for it.
func (s *Store) tryChange(t *task) bool {
	op, o := t.op, s.state.Object(t.op.Object)
	if err := checkOrder(op, o); err != nil || op.Kind == Delete && !o.Exists() {
		s.finish(t, err)
		return true
	}
	r, data := &core.Record{Kind: core.Delete, Stable: op.Kind != Write, Object: op.Object}, []byte(nil)
	if op.Kind != Delete {
		r.Kind, r.Version, r.Bitmap, data = core.Small, op.Version, op.Bitmap, op.Data
		r.Mask = core.Range(op.Offset/Granule, (op.Offset+len(data))/Granule)
		if s.needsBlock(op) {
			r.Kind = core.Big
		}
	}
	if !s.state.Change(r, data, func() { s.succeed(t) }) {
		return false
	}
	s.running++
	return true
}

// checkOrder finds what is wrong with a write over the object's newest version.
func checkOrder(op *Op, o *core.Object) error {
	if op.Kind == Delete || !o.Exists() {
		return nil
	}
	switch top := o.Chain.Top(); {
	case op.Version <= top.Version:
		return invalidf("version %d of object %d is not above %d", op.Version, op.Object, top.Version)
	case op.Kind == WriteStable && !top.Stable:
		return invalidf("a stable write of object %d over unstable version %d", op.Object, top.Version)
	}
	return nil
}

// targets returns the objects that op names. Of two versions of one object, it
// keeps the one that does more.
func (s *Store) targets(op *Op) []target {
	if op.Kind != Stabilize && op.Kind != Rollback {
		return []target{{ObjectVersion: ObjectVersion{Object: op.Object}}}
	}
	targets := make([]target, len(op.Versions))
	for i, v := range op.Versions {
		_, err := commitMark(s.life(v.Object), v)
		targets[i] = target{ObjectVersion: v, known: err == nil}
	}
	slices.SortFunc(targets, func(a, b target) int {
		if op.Kind == Stabilize {
			a.Version, b.Version = b.Version, a.Version
		}
		return cmp.Or(cmp.Compare(a.Object, b.Object), cmp.Compare(a.Version, b.Version))
	})
	return slices.CompactFunc(targets, func(a, b target) bool { return a.Object == b.Object })
}

// settle starts a stabilize or a rollback, of all its objects or of none.
func (s *Store) settle(t *task) {
	markFor := commitMark
	if t.op.Kind == Rollback {
		markFor = rollbackMark
	}
	var marks []*core.Record
	for _, target := range t.targets {
		mark, err := markFor(s.life(target.Object), target.ObjectVersion)
		if err != nil && (t.op.Kind == Rollback || !target.overtaken) {
			s.finish(t, fmt.Errorf("%w: version %d of object %d", err, target.Version, target.Object))
			return
		}
		if mark != nil {
			marks = append(marks, mark)
		}
	}
	s.running++
	s.state.Settle(marks, func() { s.succeed(t) })
}

// commitMark returns the record that stabilizes v, or nil if v is stable.
func commitMark(life core.Chain, v ObjectVersion) (*core.Record, error) {
	stable := life.StableLen()
	if stable > 0 && v.Version <= life[stable-1].Version {
		return nil, nil
	}
	for _, r := range life[stable:] {
		if r.Version == v.Version {
			return &core.Record{Kind: core.Commit, Object: v.Object, Limit: r.LSN}, nil
		}
	}
	return nil, ENOENT
}

// rollbackMark returns the record that drops the versions above v, or nil if
// there are none.
func rollbackMark(life core.Chain, v ObjectVersion) (*core.Record, error) {
	above := slices.IndexFunc(life, func(r *core.Record) bool { return r.Version > v.Version })
	switch {
	case above < 0:
		return nil, nil
	case above < life.StableLen():
		return nil, EBUSY
	}
	return &core.Record{Kind: core.Rollback, Object: v.Object, Limit: life[above].LSN}, nil
}
