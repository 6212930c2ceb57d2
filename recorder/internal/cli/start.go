package cli

import (
	"cmp"
	"context"
	"fmt"

	"al.essio.dev/pkg/shellescape"

	"github.com/powercut/powercut/recorder/internal/job"
	"github.com/powercut/powercut/recorder/internal/start"
)

// recipe returns how a store's starting files are made: as the flags say, or else as it does.
func (o *options) recipe(store job.Store) start.Recipe {
	return start.Recipe{From: cmp.Or(o.start.From, store.Start.From), Setup: cmp.Or(o.start.Setup, store.Start.Setup)}
}

// trustedRecipe returns the recipe with which to run a history again. The header says only
// whether there is a folder and a command. What they are must come from the user or the store.
func (o *options) trustedRecipe(recorded start.Recipe, store job.Store) (trusted, missing start.Recipe, err error) {
	choose := func(flag, recorded, own string) (trusted, missing string) {
		switch {
		case recorded == "" && o.given(flag):
			err = fmt.Errorf("it was not recorded with --%s", flag)
		case recorded != "" && own == "":
			return "", recorded
		case recorded != "":
			return own, ""
		}
		return "", ""
	}
	own := o.recipe(store)
	trusted.From, missing.From = choose("from", recorded.From, own.From)
	trusted.Setup, missing.Setup = choose("setup", recorded.Setup, own.Setup)
	return trusted, missing, err
}

// untrusted is the error for a history that needs flags which were not given.
func untrusted(path string, flags []string) error {
	return fmt.Errorf("%s: a command is never run, and a folder never read, on a file's word alone. If you trust it, add\n  %s", path, shellescape.QuoteCommand(flags))
}

// trustFlags returns the flags that a replay needs, since it does not take them from a header.
func trustFlags(s job.Setup) (flags []string) {
	for _, command := range [][]string{{"--exec", s.Exec}, {"--run", s.Run}, {"--verify", s.Verify}} {
		if command[1] != "" {
			flags = append(flags, command...)
		}
	}
	return append(flags, s.Flags()...)
}

// started is a runner whose jobs begin on the starting files.
type started struct {
	job.Runner
	files start.Files
}

func (s started) Run(ctx context.Context, j job.Job, listener job.Listener) (job.Result, error) {
	j.Start = s.files.Dir
	return s.Runner.Run(ctx, j, listener)
}
