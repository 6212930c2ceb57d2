//go:build linux

package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/powercut/powercut/cmd/internal/mutants"
)

// shrink cuts down the first swarm failure of each bug planted in the blockstore.
func (b *bench) shrink() {
	b.heading("Planted bug", "Operations other than reads", "Wall")
	var operations []int
	var walls []time.Duration
	for _, bug := range mutants.All() {
		if len(bug.Args) > 0 || bug.Family.AtScale || b.err != nil { // it is in a file store, or cannot be small
			continue
		}
		dir := b.folder()
		b.fail(os.Mkdir(dir, 0o777))
		record, err := bug.Build(b.ctx, dir)
		b.fail(err)
		catch, err := mutants.Hunt{Bug: bug, Record: record, Check: b.check, Dir: dir, Args: []string{"--swarm"}, MaxSeeds: 200}.Run(b.ctx)
		if catch == nil {
			b.fail(cmp.Or(err, fmt.Errorf("%s was not caught", bug.Name)))
			return
		}
		small := b.folder()
		c := b.measure(b.command(nil, record, "--shrink", catch.History, "-o", small))
		var events strings.Builder
		b.measure(b.command(&events, b.check, "--dump", small))
		count := strings.Count(events.String(), `"type":"invoke"`) - strings.Count(events.String(), `"op":"read"`)
		operations, walls = append(operations, count), append(walls, c.wall)
		b.row(bug.Name, fmt.Sprint(count), per(c.wall, 1))
		b.fail(os.RemoveAll(dir))
	}
	if b.err == nil {
		b.row("median", fmt.Sprint(median(operations)), per(median(walls), 1))
		b.row("worst", fmt.Sprint(slices.Max(operations)), per(slices.Max(walls), 1))
	}
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }
