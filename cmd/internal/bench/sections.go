//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

// The stated cost of a seed of Vitastor's blockstore, and that of MD5 of 512 MiB on
// the machine where it was measured.
const (
	baselineCPU = 540 * time.Millisecond
	baselineMD5 = 850 * time.Millisecond
)

// baseline returns the stated cost of a seed, scaled to this machine.
func (b *bench) baseline() time.Duration {
	md5 := b.command(nil, "sh", "-c", "head -c 512M /dev/zero | md5sum")
	if b.measure(md5); b.err != nil {
		return 0
	}
	took := md5.ProcessState.UserTime()
	scaled := time.Duration(float64(baselineCPU) * float64(took) / float64(baselineMD5))
	fmt.Printf("MD5 of 512 MiB takes %s, so the baseline here is %s a seed.\n\n", per(took, 1), per(scaled, 1))
	return scaled
}

// sweep measures the headline: record plus check of default seeds.
func (b *bench) sweep() {
	baseline := b.baseline()
	b.heading("Record plus check, 480 default seeds", "Wall", "CPU a seed", "of it check", "Against the baseline", "Memory", "Bytes an event")
	var speedUps []float64
	for range 5 { // one core and all take turns, since a shared machine's speed drifts
		one, all := b.sweepOn(1, baseline), b.sweepOn(runtime.NumCPU(), baseline)
		speedUps = append(speedUps, float64(one)/float64(all))
	}
	fmt.Printf("\nAll cores are a median of %.2fx as fast as one.\n", median(speedUps))
}

// sweepOn prints a row of the sweep's table, and returns the time that it took.
func (b *bench) sweepOn(cores int, baseline time.Duration) time.Duration {
	const seeds = 480
	record, check := b.record, b.check
	if cores == 1 { // -j 1 alone would still let the parent and the collector use another core
		b.record, b.check = b.onOneCore(record), b.onOneCore(check)
	}
	r := b.recordSeeds(seeds)
	c := b.checkOK(r.dir)
	b.record, b.check = record, check
	total := r.plus(c)
	b.row(fmt.Sprint("cores: ", cores), per(total.wall, 1), per(total.cpu, seeds), per(c.cpu, seeds),
		fmt.Sprintf("%.1fx", float64(baseline*seeds)/float64(total.cpu)), total.memory(), fmt.Sprintf("%.1f", float64(r.bytes)/float64(r.events)))
	return total.wall
}

// onOneCore returns a script that runs a program on the first core alone.
func (b *bench) onOneCore(program string) string {
	script := program + "-on-one-core"
	b.fail(os.WriteFile(script, []byte("#!/bin/sh\nexec taskset -c 0 \"${0%-on-one-core}\" \"$@\"\n"), 0o755))
	return script
}

// bboltFlags keep clear of bbolt's own bugs, which would cut runs short.
const bboltFlags = "--exec ./bbolt --commit immediate --fs ext4 --p-recovery-cut 0 --p-kill 0 --p-fault 0"

// kernel measures how quickly a real store goes through power cuts on each filesystem. It needs root.
func (b *bench) kernel() {
	b.goTool("build", "-C", "recorder/examples", "-o", b.dir+"/", "./bbolt")
	b.heading("bbolt on", "Power cuts", "A second", "CPU a cut", "Memory")
	for _, fs := range []string{"ext4", "kernel:ext4", "kernel:xfs", "kernel:btrfs"} {
		r := b.recordSeeds(16, append(strings.Fields(bboltFlags), "--p-large=0", "--fs", fs)...)
		b.checkOK(r.dir)
		b.row(fs, fmt.Sprint(r.powerCuts), fmt.Sprintf("%.0f", float64(r.powerCuts)/r.wall.Seconds()), per(r.cpu, r.powerCuts), r.memory())
	}
}

// sizes measures seeds as they come, with the large ones in their share.
func (b *bench) sizes() {
	b.goTool("build", "-C", "recorder/examples", "-o", b.dir+"/", "./bbolt")
	b.heading("record", "Seeds", "Wall", "CPU a seed", "Memory", "check: CPU a seed")
	for _, input := range []struct {
		seeds int
		flags string
	}{{200, "--target log"}, {200, "--target files"}, {56, bboltFlags}, {200, "--swarm"}, {8, "--target log --steps 1000000"}} {
		r := b.recordSeeds(input.seeds, strings.Fields(input.flags)...)
		b.row(input.flags, fmt.Sprint(r.seeds), per(r.wall, 1), per(r.cpu, r.seeds), r.memory(), per(b.checkOK(r.dir).cpu, r.seeds))
	}
}

// features measures each feature on seeds of the usual length, and of ten times that.
func (b *bench) features() {
	b.goTool("build", "-C", "recorder/examples", "-o", b.dir+"/", "./bbolt")
	b.goTool("test", "-c", "-o", b.dir+"/", "./recorder/reference")
	b.heading("Feature", "Seeds", "Length", "Wall", "CPU a seed", "CPU an event", "Memory")
	for _, times := range []int{1, 10} {
		row := func(name string, r recording, c cost) {
			b.row(name, fmt.Sprint(r.seeds), fmt.Sprint(times, "x"), per(c.wall, 1), per(c.cpu, r.seeds), per(c.cpu, r.events), c.memory())
		}
		record := func(seeds, steps int, flags string) recording {
			r := b.recordSeeds(seeds, append(strings.Fields(flags), fmt.Sprint("--steps=", steps*times))...)
			row(strings.TrimSpace("record "+flags), r, r.cost)
			return r
		}
		plain, swarm := record(48, 10000, ""), record(48, 10000, "--swarm")
		record(48, 2000, "--target files --p-large 0")
		log := record(48, 2000, "--target log --p-large 0")
		bbolt := record(8, 2000, bboltFlags+" --p-large 0")
		b.checkOK(bbolt.dir)
		test := b.command(nil, filepath.Join(b.dir, "reference.test"), "-test.run=^TestLog$")
		test.Env = append(os.Environ(), fmt.Sprintf("POWERCUT_FLAGS=%s --p-large=0 --steps=%d", b.seeds(48), 2000*times))
		row("crashtest.Run of the log store", log, b.measure(test))

		row("check", plain, b.checkOK(plain.dir))
		row("check of swarm seeds", swarm, b.checkOK(swarm.dir))
		row("check of the log store", log, b.checkOK(log.dir))
		row("check --dump", plain, b.checkOK("--dump", plain.dir))
		row("check of JSON Lines", plain, b.checkOK(b.asJSONLines(plain.dir)))

		// A promise that the store does not make fails every seed, and cuts none short.
		overpromised := []string{"--floor=power=acked", "--config=21", fmt.Sprint("--steps=", 10000*times)}
		failing := b.recordSeeds(48, overpromised...)
		for _, flag := range []string{"--html", "--archive"} {
			row("check "+flag+", all failing", failing, b.measure(b.command(nil, b.check, flag, b.folder(), failing.dir), 1))
		}
		one := b.recordSeeds(1, overpromised...)
		history := filepath.Join(one.dir, fmt.Sprintf("seed-%d.msgpack", b.firstSeed))
		row("record --shrink", one, b.measure(b.command(nil, b.record, "--shrink", history, "-o", b.folder())))
	}
}

func (b *bench) asJSONLines(dir string) string {
	out := b.folder()
	paths, err := filepath.Glob(filepath.Join(dir, "*.msgpack"))
	b.fail(err)
	b.fail(os.Mkdir(out, 0o777))
	for _, path := range paths {
		file, err := os.Create(filepath.Join(out, filepath.Base(path)+".jsonl"))
		b.fail(err)
		b.measure(b.command(file, b.check, "--dump", path))
		b.fail(file.Close())
	}
	return out
}

// scale measures whether an event costs the same in a large input.
func (b *bench) scale() {
	b.heading("Input", "Events", "record: CPU an event", "Memory", "check: CPU an event", "Memory")
	for _, input := range []struct {
		name  string
		seeds int
		flags string
	}{
		{"24 default seeds", 24, ""},
		{"one history of 10 million events", 1, "--steps=22000000 --config=15"},
		{"4 objects of 16 KiB", 24, "--steps=200000 --object-size=16384"},
		{"10,000 objects of 16 KiB, seldom an outage", 24, "--steps=200000 --object-size=16384 --objects=10000 --p-wait=50000 --p-write=6000 --p-delete=600 " +
			"--p-read=4000 --p-sync=3000 --p-stabilize=5000 --p-rollback=600"},
		{"10,000 objects of 16 KiB", 24, "--object-size=16384 --objects=10000"},
		{"10,000 files", 10000, "--steps=2000 --object-size=16384"},
	} {
		r := b.recordSeeds(input.seeds, strings.Fields(input.flags)...)
		c := b.checkOK(r.dir)
		b.row(input.name, fmt.Sprint(r.events), per(r.cpu, r.events), r.memory(), per(c.cpu, r.events), c.memory())
		b.fail(os.RemoveAll(r.dir))
	}
}

// peers runs the Go benchmarks that have porcupine and Pebble's MemFS beside us.
func (b *bench) peers() {
	b.goTool("test", "-run=^$", "-bench=Register|EightWriters", "-cpu=1", "./checker")
	b.goTool("test", "-C", "recorder/examples", "-run=^$", "-bench=.", "-benchtime=300ms", "./peers")
}
