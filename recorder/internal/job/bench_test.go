package job_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/powercut/powercut/recorder"
	"github.com/powercut/powercut/recorder/internal/job"
	"github.com/powercut/powercut/recorder/internal/workload"
	"github.com/powercut/powercut/recorder/reference"
)

// BenchmarkSeed records default seeds in this process, for -cpuprofile. They do not pause.
func BenchmarkSeed(b *testing.B) {
	stores, err := job.NewStores([]recorder.Target{reference.Blockstore(), reference.Files(), reference.Log()})
	if err != nil {
		b.Fatal(err)
	}
	for _, store := range stores {
		b.Run(store.Name, func(b *testing.B) {
			path := filepath.Join(b.TempDir(), "h.msgpack")
			for seed := uint64(0); b.Loop(); seed++ {
				var spec job.Spec
				spec.Seed, spec.Workload = &seed, workload.Choices{Knobs: map[string]int{"life-time": 0}}.Workload(store.Traits, seed)
				store.Configure(&spec, int(seed)%len(store.Configs))
				if _, err := (job.Local{Stores: stores}).Run(b.Context(), job.Job{Spec: spec, Path: path}, job.Listener{}); err != nil {
					b.Fatal(err)
				}
				if err := os.Remove(path); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
