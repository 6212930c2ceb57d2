package job

import (
	"context"
	"fmt"

	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/internal/volume"
	"github.com/powercut/powercut/recorder/internal/workload"
)

// Starts keeps the starting files that a runner has loaded, so that a seed only copies them.
type Starts map[startKey]*loadedStart

type startKey struct {
	dir string
	volume.Options
}

type loadedStart struct {
	volume volume.Volume // it is only ever copied
	// absent is, for each naming, how many of its first keys the store is known to lack.
	absent map[histories.Naming]int
}

// load returns the files in a folder as a volume with those options. A nil Starts keeps nothing.
func (s Starts) load(dir string, o volume.Options) (*loadedStart, error) {
	key := startKey{dir, o}
	if loaded := s[key]; loaded != nil {
		return loaded, nil
	}
	v, err := volume.Load(o, dir)
	if err != nil {
		return nil, err
	}
	loaded := &loadedStart{v, map[histories.Naming]int{}}
	if s != nil {
		s[key] = loaded
	}
	return loaded, nil
}

// firstVolume returns the volume that the run begins on.
func (r *run) firstVolume() volume.Volume {
	switch {
	case r.resume != nil:
		return r.resume
	case r.start != nil:
		return r.start.volume.Kill()
	}
	return volume.New(r.spec.Options)
}

// refuseHeldKeys opens the store on its starting files, and reads the run's keys. The model
// takes each for absent at first, so one that is there would be blamed on the store.
// A store that breaks down proves nothing here, and is left for the run to record.
func (r *run) refuseHeldKeys(ctx context.Context) (Result, error) {
	naming, objects := r.spec.Naming, r.spec.Workload.Objects
	if r.start == nil || r.start.absent[naming] >= objects {
		return Result{}, nil
	}
	reading, sink := *r, &presence{objs: map[uint64]uint64{}}
	reading.listener, reading.evidence = Listener{}, nil
	reading.spec.Script, reading.spec.Workload.Insist = []workload.Step{}, false
	if _, err := reading.drive(ctx, sink); err != nil {
		return Result{}, err
	}
	if sink.found {
		return Result{}, fmt.Errorf("on the starting files, the store already has the key %q, which the workload needs to be absent. "+
			"Give the keys in those files a character that is no letter or digit", naming.Keys(objects)[sink.obj])
	}
	if sink.abort == "" {
		r.start.absent[naming] = objects
	}
	return reading.result(&sink.tally, 0), nil
}

// presence is a sink for a run that only reads. It notes an object that is there.
type presence struct {
	tally
	objs  map[uint64]uint64 // by the ID of the read
	found bool
	obj   uint64
}

func (p *presence) Write(e *histories.Event) error {
	p.add(e)
	if e.Type == histories.Invoke {
		p.objs[e.ID] = e.Obj
	} else if e.Type == histories.Complete && e.Status == histories.OK && !p.found {
		p.found, p.obj = true, p.objs[e.ID]
	}
	return nil
}
