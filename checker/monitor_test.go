package checker

import (
	"math/rand/v2"
	"testing"

	"github.com/powercut/powercut/checker/internal/oracle"
	"github.com/powercut/powercut/histories"
)

func TestAMonitorSuspectsJustWhatFailsSoFar(t *testing.T) {
	suspected := 0
	for seed := range uint64(400) {
		r := rand.New(rand.NewPCG(seed, 0))
		w := randomWorkload(r)
		w.Ops, w.Lie, w.Fault = 40, pick(r, 0, 0.05), 0
		w.Weights[histories.Write], w.Weights[histories.Put] = 0, 6 // it follows key-value stores
		h := collect(t, oracle.NewStore(seed, w))
		m := NewMonitor(h.header)
		for i := range h.events {
			if m.Observe(&h.events[i]); h.events[i].Type != histories.Outage {
				continue
			}
			want := Check(history{h.header, h.events[:i+1]}.source(), Options{}).Verdict == Violated
			if got := m.Suspect(); got != want {
				t.Fatalf("seed %d: after event %d the monitor says %v\n%s", seed, i+1, got, h)
			} else if got {
				suspected++
			}
		}
	}
	if suspected < 50 {
		t.Errorf("only %d outages followed a violation", suspected)
	}
}
