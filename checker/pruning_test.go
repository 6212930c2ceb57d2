package checker

import (
	"testing"

	"github.com/powercut/powercut/checker/internal/oracle"
	"github.com/powercut/powercut/histories"
)

// emptyValues is unsynced puts and deletes of one key, with a tenth of the values empty.
func emptyValues(ops, inFlight int, outage float64) oracle.Workload {
	w := keyWorkload(ops, inFlight)
	w.Weights = [...]int{histories.Put: 16, histories.Delete: 6, histories.Read: 3, histories.Rollback: 0}
	w.OddLength, w.OddLengths, w.Outage = 0.1, []uint64{0}, outage
	return w
}

// A pruning rule changes no verdict, only the work that it takes. That work is the same on
// every machine, so each workload is held to a fiftieth above what it takes today, and
// cmd/internal/mutants shows that it passes that without any one rule.
func TestPruning(t *testing.T) {
	short, long := hardWorkloads(2000), hardWorkloads(5e4)
	for name, c := range map[string]struct {
		oracle.Workload
		work int
	}{
		"puts":             {short["puts, plain"], 5592},
		"puts-outages":     {short["puts, outages"], 20588},
		"puts-faults":      {short["puts, faults"], 7362},
		"writes":           {short["writes, plain"], 11701},
		"writes-outages":   {short["writes, outages"], 37954},
		"writes-faults":    {short["writes, faults"], 15596},
		"writes-all-fails": {short["writes, all fails"], 12833},
		"unversioned":      {short["writes, unversioned"], 24024},
		"empty-in-turn":    {emptyValues(1500, 1, 0.002), 28541},
		"empty-racing":     {emptyValues(1500, 3, 0.02), 635653},
		"speculating":      {hardWorkloads(3000)["writes, no sync"], 85476},
		"long-all-fails":   {long["writes, all fails"], 2495808},
		"long-rollbacks":   {long["writes, racing rollbacks"], 1901176},
		"long-unversioned": {long["writes, unversioned"], 1618272},
	} {
		t.Run(name, func(t *testing.T) {
			work, l := 0, defaultLimits
			if l.Work = &work; name == "speculating" {
				l.Speculate = 64 // at this length the default is never reached
			}
			mustBeOK(t, collect(t, oracle.NewStore(0, c.Workload)).check(l))
			if work > c.work+c.work/50 || work < c.work-c.work/50 {
				t.Errorf("the search went through %d versions, not about %d; if that is fewer, put it in the table", work, c.work)
			}
		})
	}
}
