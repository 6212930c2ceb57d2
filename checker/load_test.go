package checker

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/powercut/powercut/checker/internal/oracle"
	"github.com/powercut/powercut/histories"
)

// keyValue is eight clients of a key-value store on one key.
func keyValue(ops int) oracle.Workload {
	return oracle.Workload{
		Promise: histories.Header{Commit: histories.CommitSync, Writes: histories.Instant, ObjectSize: 512},
		Granule: 32, Ops: ops, Objects: 1, InFlight: 8, PerObject: 8,
		Weights:  [...]int{histories.Put: 6, histories.Delete: 1, histories.Read: 6, histories.Sync: 3, histories.Rollback: 0},
		SyncFlag: 0.2, Outage: 0.01, Refusal: 0.03, Failure: 0.5,
	}
}

// blocks is a block store's workload, with one operation an object at a time.
func blocks(ops, objects int) oracle.Workload {
	return oracle.Workload{
		Promise: histories.Header{Commit: histories.CommitSync, Writes: histories.TwoPhase, ObjectSize: 128 << 10},
		Granule: 4096, Ops: ops, Objects: objects, InFlight: 4, PerObject: 1,
		Weights: [...]int{
			histories.Write: 30, histories.Delete: 3, histories.Read: 20,
			histories.Sync: 15, histories.Stabilize: 12, histories.Rollback: 2,
		},
		LoneRollbacks: true, Versioned: 1, PartialRead: 0.5, Outage: 0.015, Failure: 0.5,
	}
}

func with(w oracle.Workload, change func(*oracle.Workload)) oracle.Workload {
	change(&w)
	return w
}

// hardWorkloads are those in which a correct store leaves the checker the most to guess.
func hardWorkloads(ops int) map[string]oracle.Workload {
	hard := map[string]oracle.Workload{}
	pipelined := with(blocks(ops, 1), func(w *oracle.Workload) { w.InFlight, w.PerObject = 8, 8 })
	for store, base := range map[string]oracle.Workload{"puts": keyValue(ops), "writes": pipelined} {
		for name, change := range map[string]func(*oracle.Workload){
			"plain": func(*oracle.Workload) {},
			"no sync": func(w *oracle.Workload) {
				w.Weights[histories.Sync], w.Weights[histories.Stabilize], w.SyncFlag = 0, 0, 0
			},
			"no outage":  func(w *oracle.Workload) { w.Outage = 0 },
			"outages":    func(w *oracle.Workload) { w.Outage = 0.3 },
			"few reads":  func(w *oracle.Workload) { w.Outage = 0.05; rarely(w, histories.Read, 100) },
			"all writes": func(w *oracle.Workload) { rarely(w, histories.Read, 30); rarely(w, histories.Sync, 30) },
			"faults":     func(w *oracle.Workload) { w.Fault = 0.02 },
			"syncs fail": func(w *oracle.Workload) { w.Fault, w.FailedSync, w.Promise.Floors.Kill = 0.02, 1, histories.Acked },
			"all fails":  func(w *oracle.Workload) { w.Fault, w.Failure, w.Outage = 0.01, 1, 0.004 },
			"acked":      func(w *oracle.Workload) { w.Promise.Floors.Kill = histories.Acked },
		} {
			hard[store+", "+name] = with(base, change)
		}
	}
	hard["writes, racing rollbacks"] = with(pipelined, func(w *oracle.Workload) { w.LoneRollbacks, w.Ops = false, ops/3 })
	hard["writes, unversioned"] = with(pipelined, func(w *oracle.Workload) {
		w.Versioned, w.Promise.Writes, w.Ops = 0, histories.Instant, ops/3
		w.Weights[histories.Stabilize], w.Weights[histories.Rollback] = 0, 0
	})
	return hard
}

// rarely makes an operation that many times rarer.
func rarely(w *oracle.Workload, op histories.Op, times int) {
	for other := range w.Weights {
		if histories.Op(other) != op {
			w.Weights[other] *= times
		}
	}
}

func TestHardWorkloadsPass(t *testing.T) {
	for name, w := range hardWorkloads(*hardOps) {
		t.Run(name, func(t *testing.T) {
			mustBeOK(t, Check(oracle.NewStore(*firstSeed, w), Options{}))
		})
	}
}

func TestRandomWorkloadsPass(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds/20; seed++ {
		r := rand.New(rand.NewPCG(seed, 0))
		w := randomWorkload(r)
		w.Ops, w.InFlight, w.PerObject = 300, 1+r.IntN(8), 8
		w.Outage, w.Fault = w.Outage/pick(r, 1.0, 10), w.Fault/10
		// Each object is either a key or a versioned block: docs/model.md says why.
		if w.LoneRollbacks = true; w.Weights[histories.Write] > 0 {
			w.Weights[histories.Put], w.Versioned = 0, 1
		} else {
			w.PartialRead, w.Versioned = 0, math.Round(w.Versioned)
		}
		if got := Check(oracle.NewStore(seed, w), Options{}); got.Verdict != OK {
			t.Errorf("seed %d: %s %s %+v\n%+v", seed, got.Verdict, got.Reason, got.Violations, w)
		}
	}
}

// repeated returns a key-value history that many times as long. Between two rounds
// a synced delete takes the key back to where it began.
func repeated(h history, times int) history {
	s := &script{history: history{header: h.header}}
	for range times {
		baseID, baseSeq := s.lastID, s.lastSeq
		for _, e := range h.events[:len(h.events)-1] {
			e = cloneEvent(&e)
			if e.Type == histories.Invoke || e.Type == histories.Complete {
				e.ID += baseID
			}
			if e.Seq != 0 {
				e.Seq += baseSeq
			}
			for i := range e.Data {
				e.Data[i].Seq += baseSeq
			}
			s.lastID, s.lastSeq = max(s.lastID, e.ID), max(s.lastSeq, e.Seq)
			s.add(e)
		}
		s.outage(histories.Kill, "")
		s.do(histories.Put, 0)
		s.do(histories.Delete, 0)
		s.do(histories.Sync, 0)
	}
	return s.end()
}

const eightWriters = "testdata/cases/ok/eight-writers.msgpack"

func TestStaleReadNearTheEndOfALongHistory(t *testing.T) {
	h := repeated(load(t, eightWriters), 10)
	var answers []int
	for i, e := range h.events {
		if len(e.Data) > 0 {
			answers = append(answers, i)
		}
	}
	stale := answers[len(answers)-10]
	h.events[stale].Data = h.events[answers[len(answers)-60]].Data
	got := Check(h.source(), Options{})
	if got.Verdict != Violated || got.Violations[0].Position != Position(stale+1) {
		t.Fatalf("planted at event %d, got %s %s %+v", stale+1, got.Verdict, got.Reason, got.Violations)
	}
}
