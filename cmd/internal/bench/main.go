//go:build linux

// Command bench times every feature through the interface that users call, on
// fresh seeds, and then runs the peers that are Go modules. Run it alone, from
// the module: go run ./cmd/internal/bench. docs/performance.md has its figures.
package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/powercut/powercut/cmd/internal/mutants"
)

type section struct {
	name string
	run  func(*bench)
}

var sections = []section{
	{"sweep", (*bench).sweep},
	{"features", (*bench).features},
	{"commands", (*bench).commands},
	{"kernel", (*bench).kernel},
	{"sizes", (*bench).sizes},
	{"scale", (*bench).scale},
	{"shrink", (*bench).shrink},
	{"peers", (*bench).peers},
}

func main() {
	var names []string
	for _, s := range sections {
		names = append(names, s.name)
	}
	only := pflag.StringSlice("only", names, "the sections to run")
	pflag.Parse()
	err := run(func(s section) bool { return slices.Contains(*only, s.name) })
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(wanted func(section) bool) (err error) {
	if !slices.ContainsFunc(sections, wanted) {
		return errors.New("--only names no section")
	}
	// A multiple of 24, so that a run of seeds begins with the first configuration.
	b := &bench{ctx: context.Background(), firstSeed: 24 * (1<<20 + rand.Uint64N(1<<30))}
	if b.root, err = mutants.Root(b.ctx); err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("", "powercut-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	b.goTool("build", "-o", b.dir+"/", "./cmd/record", "./cmd/check")
	b.record, b.check = filepath.Join(b.dir, "record"), filepath.Join(b.dir, "check")
	fmt.Printf("Seeds from %d. CPU is user plus system, of every process; memory is the largest process.\n", b.firstSeed)
	for _, s := range sections {
		if wanted(s) && b.err == nil {
			fmt.Printf("\n## %s\n\n", s.name)
			s.run(b)
		}
	}
	return b.err
}

// row prints a row of a Markdown table, unless a command has failed.
func (b *bench) row(cells ...string) {
	if b.err == nil {
		fmt.Println("|", strings.Join(cells, " | "), "|")
	}
}

func (b *bench) heading(cells ...string) {
	b.row(cells...)
	fmt.Println("|---" + strings.Repeat("|--:", len(cells)-1) + "|")
}
