package patience

import (
	"testing"
	"testing/synctest"
	"time"
)

const limit = 20 * time.Second

// limitsUntilBlame charges the waits side by side, and returns how many limits pass
// before the first is blamed, or -1 if none is within 100.
func limitsUntilBlame(waits ...*Wait) int {
	for slice := 1; slice <= 100*slices; slice++ {
		for _, w := range waits {
			if w.Charge(w.Slice()) {
				return slice / slices
			}
		}
	}
	return -1
}

func TestASeedThatRunsAloneHasOneLimit(t *testing.T) {
	if got := limitsUntilBlame(&Wait{Limit: limit}); got != 1 {
		t.Errorf("blamed after %d limits", got)
	}
	if got := limitsUntilBlame(new(Wait)); got != -1 {
		t.Errorf("without a limit, blamed after %d", got)
	}
	if w := (Wait{Limit: limit}); w.Charge(time.Hour) {
		t.Error("one suspension used up the limit")
	}
}

func TestNoSeedIsBlamedUntilItHasHadTheMachineAlone(t *testing.T) {
	crowd := NewCrowd(4, 1)
	busy := crowd.Join()
	var waits []*Wait
	for range 3 {
		waits = append(waits, &Wait{Limit: limit, Referee: crowd.Join()})
	}
	if got := limitsUntilBlame(waits...); got != -1 {
		t.Fatalf("blamed after %d limits, beside a seed that is under way", got)
	}
	busy.Leave()
	waits[2].Reset()
	if got := limitsUntilBlame(waits[:2]...); got != -1 {
		t.Fatalf("blamed after %d limits, beside a seed that has resumed", got)
	}
	if got := limitsUntilBlame(waits...); got != 1+3 {
		t.Errorf("blamed after %d limits, want one for the third to be overdue and one for each", got)
	}
}

func TestNoSeedBeginsWhileOneIsOverdue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		crowd := NewCrowd(2, 2)
		first, joined := crowd.Join(), make(chan *Member, 1)
		first.Overdue()
		go func() { joined <- crowd.Join() }()
		if synctest.Wait(); len(joined) > 0 {
			t.Error("a seed began")
		}
		first.Resumed()
		<-joined
	})
}
