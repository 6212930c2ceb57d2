package workload

import (
	"encoding/json"
	"reflect"
	"testing"
)

// steps draws a whole run of a store that recovers at once.
func steps(w *Workload, m Medium, seed uint64) []Step {
	var all []Step
	g := NewGenerator(w, m, NewDice(seed).Rand)
	for recovery := 10; ; {
		s, more := g.Next(recovery)
		if !more {
			return all
		}
		if all, recovery = append(all, s), 0; s.Action.IsOutage() {
			recovery = 10
		}
	}
}

func TestDefaultStepsFollowTheWeights(t *testing.T) {
	w := Default(Disk)
	w.Steps = 696_000 // a thousand times the sum of the weights
	got := map[Action]int{}
	wholeReads := 0
	for _, s := range steps(&w, Disk, 1) {
		got[Wait] += s.Waits
		if s.Action != Wait {
			got[s.Action]++
		}
		if s.Action == Read && s.Length == 0 {
			wholeReads++
		}
		if s.Early || s.Cut.Scatter || s.Action == Crash && s.Cut.Survival != 50 {
			t.Fatalf("the plain workload drew %+v", s)
		}
	}
	total := 0
	for action, weight := range map[Action]int{Wait: 500, Write: 60, Delete: 6, Read: 40, Sync: 30, Stabilize: 50, Rollback: 6, Restart: 1, Crash: 2} {
		if total += got[action]; got[action] < 900*weight || got[action] > 1100*weight {
			t.Errorf("%d steps of %s, want about %d", got[action], actionNames[action], 1000*weight)
		}
	}
	if total != w.Steps || wholeReads < 9_500 || wholeReads > 10_500 {
		t.Errorf("%d steps with %d whole reads, want %d with about 10000", total, wholeReads, w.Steps)
	}
}

func TestEverySwarmDrawIsValidAndSurvivesAHeader(t *testing.T) {
	for _, m := range []Medium{Disk, Filesystem} {
		for seed := range uint64(300) {
			w := Choices{Swarm: true, Knobs: map[string]int{"steps": 300}}.Workload(m, seed)
			if err := w.Validate(m); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			type header struct {
				Workload Workload
				Script   []Step
			}
			written, read := header{w, steps(&w, m, seed)}, header{}
			for _, s := range written.Script {
				if err := s.Validate(&w, m); err != nil {
					t.Fatalf("seed %d: %+v: %v", seed, s, err)
				}
			}
			text, _ := json.Marshal(written)
			if err := json.Unmarshal(text, &read); err != nil || !reflect.DeepEqual(read, written) {
				t.Fatalf("seed %d changed on its way through JSON (%v)", seed, err)
			}
		}
	}
}

func TestChoicesOutrankTheSwarm(t *testing.T) {
	choices := Choices{Swarm: true, Knobs: map[string]int{"p-crash": 0, "p-kill": 0, "objects": 7}}
	for seed := range uint64(50) {
		w := choices.Workload(Disk, seed)
		if w.Objects != 7 {
			t.Fatalf("seed %d has %d objects", seed, w.Objects)
		}
		if patience := NewGenerator(&w, Disk, NewDice(seed).Rand).Patience(); patience != 0 {
			t.Fatalf("seed %d plans an ambush", seed)
		}
		for _, s := range steps(&w, Disk, seed) {
			if s.Action == Crash || s.Action == Kill {
				t.Fatalf("seed %d drew %+v", seed, s)
			}
		}
	}
}
