package checker

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/powercut/powercut/checker/internal/oracle"
	"github.com/powercut/powercut/histories"
)

// Run these with -cpu 1, so that the time includes the garbage collector's.

func save(b *testing.B, src histories.Source) string {
	b.Helper()
	path := filepath.Join(b.TempDir(), "history"+histories.MsgpackExt)
	file, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	w, err := histories.NewWriter(file, src.Header())
	if err == nil {
		err = histories.Copy(w, src)
	}
	if err != nil {
		b.Fatal(err)
	}
	return path
}

// watchHeap returns a function that reports the most heap in use since this call.
func watchHeap(b *testing.B) (report func()) {
	runtime.GC()
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	stop, result := make(chan struct{}), make(chan uint64)
	go func() {
		var peak uint64
		for tick := time.Tick(5 * time.Millisecond); ; {
			metrics.Read(sample)
			peak = max(peak, sample[0].Value.Uint64())
			select {
			case <-tick:
			case <-stop:
				result <- peak
				return
			}
		}
	}()
	return func() {
		close(stop)
		b.ReportMetric(float64(<-result)/(1<<20), "peak-MiB")
	}
}

func benchmarkFile(b *testing.B, path string) {
	defer watchHeap(b)()
	var events uint64
	for b.Loop() {
		result := CheckFile(path, Options{})
		mustBeOK(b, result)
		events += result.Stats.Events
	}
	b.ReportMetric(float64(events)/b.Elapsed().Seconds(), "events/s")
}

func benchmarkWorkload(b *testing.B, name string, w oracle.Workload) {
	b.Run(name, func(b *testing.B) { benchmarkFile(b, save(b, oracle.NewStore(*firstSeed, w))) })
}

func BenchmarkBlocks(b *testing.B) {
	for _, events := range []int{1e4, 1e6, 1e7} {
		benchmarkWorkload(b, fmt.Sprintf("events=%d", events), blocks(events/2, 4))
	}
}

func BenchmarkObjects(b *testing.B) {
	for _, objects := range []int{4, 10000} {
		benchmarkWorkload(b, fmt.Sprintf("objects=%d", objects), blocks(5e5, objects))
	}
}

// The runs in which nothing ever becomes durable, or is ever put to the test.
func BenchmarkUnbounded(b *testing.B) {
	for name, w := range map[string]oracle.Workload{"puts": keyValue(5e5), "writes": blocks(5e5, 4)} {
		w.Outage = 0
		benchmarkWorkload(b, name+", no outage", w)
		w.Weights[histories.Sync], w.Weights[histories.Stabilize], w.Weights[histories.Rollback], w.SyncFlag = 0, 0, 0, 0
		benchmarkWorkload(b, name+", no outage or sync", w)
	}
}

func BenchmarkHardWorkloads(b *testing.B) {
	for name, w := range hardWorkloads(5e4) {
		benchmarkWorkload(b, name, w)
	}
}

func BenchmarkEightWriters(b *testing.B) {
	for _, times := range []int{1, 10, 100} {
		b.Run(fmt.Sprintf("times=%d", times), func(b *testing.B) {
			benchmarkFile(b, save(b, repeated(load(b, eightWriters), times).source()))
		})
	}
}

// register is 100,000 operations of eight clients on one key, half of them puts.
func register() oracle.Workload {
	w := keyValue(100000)
	w.Promise.Commit, w.Outage, w.Refusal, w.SyncFlag = histories.CommitImmediate, 0, 0, 0
	w.Weights = [len(w.Weights)]int{histories.Put: 1, histories.Read: 1}
	return w
}

func BenchmarkRegister(b *testing.B) {
	benchmarkWorkload(b, "powercut", register())
	b.Run("porcupine", func(b *testing.B) {
		history := plainHistory(collect(b, oracle.NewStore(*firstSeed, register())))
		defer watchHeap(b)()
		for b.Loop() {
			if !plainCheck(b, history) {
				b.Fatal("porcupine rejects the history")
			}
		}
	})
}

// plainHistory returns a register's operations: the input is the seq that a put
// writes, and the output the seq that a read returns.
func plainHistory(h history) []porcupine.Operation {
	var ops []porcupine.Operation
	index := map[uint64]int{}
	for at, e := range h.events {
		switch e.Type {
		case histories.Invoke:
			index[e.ID] = len(ops)
			ops = append(ops, porcupine.Operation{Input: e.Seq, Output: uint64(0), Call: int64(at)})
		case histories.Complete:
			op := &ops[index[e.ID]]
			if op.Return = int64(at); len(e.Data) > 0 {
				op.Output = e.Data[0].Seq
			}
		case histories.Outage, histories.Fault, histories.Abort, histories.End, histories.Unmodelled,
			histories.Began, histories.Called, histories.Printed, histories.Exited, histories.Held, histories.State, histories.Coverage:
		}
	}
	return ops
}

// plainSteps stops plain porcupine at about 3 GiB, far short of an answer: it keeps
// several KiB for each state that it visits.
const plainSteps = 400000

// plainCheck gives porcupine a whole register history. It reports how far into the
// history that got before plainSteps ran out, and whether it found nothing wrong.
func plainCheck(b *testing.B, history []porcupine.Operation) bool {
	steps, newest, last := 0, uint64(0), uint64(0)
	for _, op := range history {
		last = max(last, op.Input.(uint64))
	}
	legal := porcupine.CheckOperations(porcupine.Model{
		Init: func() any { return uint64(0) },
		Step: func(state, input, output any) (bool, any) {
			seq := input.(uint64)
			if steps >= plainSteps || seq == 0 && output != state {
				return false, nil
			}
			if steps++; seq == 0 {
				return true, state
			}
			newest = max(newest, seq)
			return true, input
		},
		Hash: func(state any) uint64 { return state.(uint64) },
	}, history)
	b.ReportMetric(100*float64(newest)/float64(last), "%checked")
	return legal || steps >= plainSteps
}
