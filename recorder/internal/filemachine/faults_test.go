package filemachine

import (
	"slices"
	"testing"

	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/internal/workload"
)

func TestAFullDiskSparesAnOverwrite(t *testing.T) {
	b := newBench(t)
	b.Inject(workload.DiskFull)
	b.run(histories.Put, 4)
	b.want(t, "fs create a", "fs write a: 40 bytes at 0: ENOSPC after 0 bytes", "fault in write", "ENOSPC 0")
	b.run(histories.Put, 4)
	b.heard = nil
	b.Inject(workload.DiskFull)
	b.run(histories.Put, 4)
	b.want(t, "fs create a", "fs write a: 40 bytes at 0", "fs sync a", "ok 0")
}

func TestSomeKillEvictsWhatAFailedSyncLeft(t *testing.T) {
	b := newBench(t)
	b.Inject(workload.FailSync)
	b.run(histories.Put, 5)
	var evicted []bool
	for range 20 {
		data, _ := b.Volume().FS().ReadFile("a")
		evicted = append(evicted, slices.Max(data) == 0)
		b.Outage(histories.Kill, workload.Cut{})
		b.boot()
	}
	if evicted[0] || !evicted[len(evicted)-1] {
		t.Errorf("evicted before each kill: %v", evicted)
	}
}
