package workload

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"
)

var onDisk, onFiles = Traits{Blocks, FailAny}, Traits{Keys, FailAny | DiskFull}

// steps draws a whole run of a store that recovers at once.
func steps(w *Workload, m Traits, seed uint64) []Step {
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
	w := Blocks.defaults()
	w.Steps = 696_000 // a thousand times the sum of the weights
	var got [actions]int
	wholeReads := 0
	for _, s := range steps(&w, onDisk, 1) {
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
	for action, weight := range [actions]int{Wait: 500, Write: 60, Delete: 6, Read: 40, Sync: 30, Stabilize: 50, Rollback: 6, Restart: 1, Crash: 2} {
		if total += got[action]; got[action] < 900*weight || got[action] > 1100*weight {
			t.Errorf("%d steps of %s, want about %d", got[action], actionNames[Action(action)], 1000*weight)
		}
	}
	if total != w.Steps || wholeReads < 9_500 || wholeReads > 10_500 {
		t.Errorf("%d steps with %d whole reads, want %d with about 10000", total, wholeReads, w.Steps)
	}
}

func TestEverySwarmDrawIsValidAndSurvivesAHeader(t *testing.T) {
	for _, m := range []Traits{onDisk, onFiles} {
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
				if err := s.Validate(&w, m.Data); err != nil {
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
		w := choices.Workload(onDisk, seed)
		if w.Objects != 7 {
			t.Fatalf("seed %d has %d objects", seed, w.Objects)
		}
		g := NewGenerator(&w, onDisk, NewDice(seed).Rand)
		if g.Next(0); g.WatchesBackground() {
			t.Fatalf("seed %d plans an ambush", seed)
		}
		for _, s := range steps(&w, onDisk, seed) {
			if s.Action == Crash || s.Action == Kill {
				t.Fatalf("seed %d drew %+v", seed, s)
			}
		}
	}
}

// lives draws a whole run, and returns the changes and the pauses of each of its lives.
func lives(w *Workload, m Traits, seed uint64) (changes, millis []int) {
	changes, millis = []int{0}, []int{0}
	for _, s := range steps(w, m, seed) {
		switch last := len(changes) - 1; {
		case s.Action.IsOutage():
			changes, millis = append(changes, 0), append(millis, 0)
		case s.Action == Write || s.Action == Delete:
			changes[last]++
		default:
			millis[last] += s.Millis
		}
	}
	return changes, millis
}

func TestEachFilesystemOfAListGetsErrors(t *testing.T) {
	const configs = 3
	faulty := map[uint64]bool{}
	for seed := uint64(1); seed <= 12; seed++ {
		if w := (Choices{Expendable: true, Configs: configs}).Workload(onFiles, seed); w.Weights.Fault > 0 {
			faulty[seed%configs] = true
		}
	}
	if len(faulty) != configs {
		t.Errorf("only configurations %v get errors", faulty)
	}
}

func TestTheFixedSeedsOfAFileStoreReachRealSizes(t *testing.T) {
	var keys, value, life, pause, small, faulty int
	residues := map[int]bool{}
	for seed := uint64(1); seed <= 48; seed++ {
		w := Choices{Expendable: true}.Workload(onFiles, seed)
		changes, millis := lives(&w, onFiles, seed)
		ended := len(changes) - 1 // only a life that an outage ends is put to the test
		keys, life, pause = max(keys, w.Objects), max(life, slices.Max(changes[:ended])), max(pause, slices.Max(millis[:ended]))
		for _, s := range steps(&w, onFiles, seed) {
			if s.Action == Write {
				value, residues[s.Length%recordSize] = max(value, s.Length), true
			}
			if s.Action == Write && s.Length == 0 {
				t.Fatalf("seed %d puts an empty value without consent", seed)
			}
		}
		if w.LongLife == 0 {
			small++
		}
		faulty += w.Weights.Fault
	}
	if keys < 1000 || value < 500<<10 || life < 3000 || pause < 1000 || len(residues) != recordSize {
		t.Errorf("at most %d keys, %d bytes, and %d changes or %d ms in a life; %d lengths modulo 32", keys, value, life, pause, len(residues))
	}
	if small < 20 || faulty == 0 || faulty > 24 {
		t.Errorf("of 48 seeds, %d are small and %d inject errors", small, faulty)
	}
}

func TestSwarmReachesTheLimitsOfABlockStore(t *testing.T) {
	var most Workload
	for seed := range uint64(200) {
		w := Choices{Swarm: true}.Workload(onDisk, seed)
		most.Objects, most.ObjectSize, most.Steps = max(most.Objects, w.Objects), max(most.ObjectSize, w.ObjectSize), max(most.Steps, w.Steps)
		most.MaxEntries, most.VersionBits = max(most.MaxEntries, w.MaxEntries), max(most.VersionBits, w.VersionBits)
		if plain := (Choices{}).Workload(onDisk, seed); plain != Blocks.defaults() {
			t.Fatalf("the plain seed %d has %+v", seed, plain)
		}
	}
	if most.Objects < 1000 || most.ObjectSize != maxObjectSize || most.Steps < 300_000 || most.MaxEntries < 500 || most.VersionBits < 32 {
		t.Errorf("the most of each: %+v", most)
	}
}

func TestTheSmallSizesCanBePinned(t *testing.T) {
	choices := Choices{Knobs: map[string]int{"p-large": 0, "objects": 6, "value-unit": 32}}
	for seed := range uint64(48) {
		w := choices.Workload(onFiles, seed)
		for _, s := range steps(&w, onFiles, seed) {
			if s.Length%32 != 0 || s.Length > 12<<10 || s.Action == Pause {
				t.Fatalf("seed %d drew %+v", seed, s)
			}
		}
		if w.Steps != 2000 || choices.Naming(Keys, seed) != 0 || (Choices{}).Naming(Keys, seed) == 0 {
			t.Fatalf("seed %d has %d steps and the naming %d", seed, w.Steps, choices.Naming(Keys, seed))
		}
	}
}
