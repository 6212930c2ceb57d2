// Package crashtest puts a store under test: from go test with [Run], or as a
// record program of its own with [Main].
package crashtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder"
	"github.com/powercut/powercut/recorder/internal/cli"
	"github.com/powercut/powercut/recorder/internal/job"
	"github.com/powercut/powercut/recorder/internal/sweep"
	"github.com/powercut/powercut/recorder/internal/worker"
)

// exitError is record's exit status for wrong usage, and when it cannot record.
const exitError = 2

// Main is the whole main function of a record program, with all of record's
// flags. --target chooses among the targets, and the first is the default.
//
// It starts the program again for its worker processes, so whatever runs before
// Main runs in each of them too. It does not return.
func Main(targets ...recorder.Target) {
	name := strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe")
	if err := runMain(name, targets); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %s\n", name, cli.Harmless(err.Error()))
		os.Exit(exitError)
	}
	os.Exit(0)
}

func runMain(name string, targets []recorder.Target) error {
	stores, err := job.NewStores(targets)
	if err != nil {
		return err
	}
	if worker.IsWorker() {
		return worker.Serve(stores, cli.Judge{}, func() bool { return false })
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// A closed stdout, as under head, must not end the program with its work half done.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		<-interrupts
		cancel(errors.New("interrupted"))
	}()

	app := cli.App{
		Name: name, Stores: stores, Random: sweep.DefaultRandom, Stdout: os.Stdout, Stderr: os.Stderr,
		Launch: worker.Launch{Args: os.Args[1:]},
		Replay: func(flags []string) []string {
			return slices.Concat([]string{name}, flags, []string{"--replay", histories.PathWord})
		},
	}
	_, err = app.Run(ctx, os.Args[1:])
	return err
}
