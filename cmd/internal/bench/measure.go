//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// bench runs commands in a scratch folder. After the first that fails, it runs no more.
type bench struct {
	ctx           context.Context
	root, dir     string
	record, check string
	firstSeed     uint64
	folders       int
	err           error
}

// cost is what a command took.
type cost struct {
	wall, cpu time.Duration
	peakBytes int64
}

func (c cost) plus(other cost) cost {
	return cost{c.wall + other.wall, c.cpu + other.cpu, max(c.peakBytes, other.peakBytes)}
}

func (c cost) memory() string { return fmt.Sprintf("%d MiB", c.peakBytes>>20) }

// per formats a share of a time, to three digits.
func per(total time.Duration, count uint64) string {
	ns := float64(total) / float64(max(count, 1))
	for _, unit := range []string{"ns", "µs", "ms"} {
		if ns < 999.5 {
			return fmt.Sprintf("%.3g %s", ns, unit)
		}
		ns /= 1000
	}
	return fmt.Sprintf("%.3g s", ns)
}

func (b *bench) fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

// measure runs a command that must exit with one of the statuses, or 0 if none is given.
func (b *bench) measure(cmd *exec.Cmd, statuses ...int) cost {
	if b.err != nil {
		return cost{}
	}
	var stderr strings.Builder
	cmd.Stderr = &stderr
	start := time.Now()
	err := cmd.Run()
	wall, state := time.Since(start), cmd.ProcessState
	if state == nil || !slices.Contains(statuses, state.ExitCode()) && (err != nil || len(statuses) > 0) {
		b.fail(fmt.Errorf("%s: %v\n%s", cmd, state, &stderr))
		return cost{}
	}
	return cost{wall, state.UserTime() + state.SystemTime(), state.SysUsage().(*syscall.Rusage).Maxrss << 10}
}

func (b *bench) command(stdout io.Writer, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(b.ctx, program, args...)
	cmd.Dir, cmd.Stdout = b.dir, stdout
	return cmd
}

func (b *bench) goTool(args ...string) {
	cmd := b.command(os.Stdout, "go", args...)
	cmd.Dir = b.root
	b.measure(cmd)
}

func (b *bench) folder() string {
	b.folders++
	return filepath.Join(b.dir, fmt.Sprint("out-", b.folders))
}

func (b *bench) seeds(count int) string {
	return fmt.Sprintf("--seeds=%d-%d", b.firstSeed, b.firstSeed+uint64(count)-1)
}

// recording is a folder of histories, and what it took to write.
type recording struct {
	cost
	dir               string
	seeds             uint64
	events, powerCuts uint64
	bytes             int64
}

func (b *bench) recordSeeds(count int, args ...string) recording {
	r := recording{dir: b.folder(), seeds: uint64(count)}
	r.cost = b.measure(b.command(nil, b.record, append(args, b.seeds(count), "-o", r.dir)...))

	var results strings.Builder
	b.measure(b.command(&results, b.check, "--json", r.dir), 0, 1, 3)
	for line := range strings.Lines(results.String()) {
		var result struct {
			File  string
			Stats struct {
				Events    uint64
				PowerCuts uint64 `json:"power_cuts"`
			}
		}
		b.fail(json.Unmarshal([]byte(line), &result))
		r.events, r.powerCuts = r.events+result.Stats.Events, r.powerCuts+result.Stats.PowerCuts
		if info, err := os.Stat(result.File); err == nil {
			r.bytes += info.Size()
		}
	}
	return r
}

// checkOK times check on histories that must pass.
func (b *bench) checkOK(args ...string) cost { return b.measure(b.command(nil, b.check, args...)) }
