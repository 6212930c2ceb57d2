package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/histories/tooling/lastrun"
	"github.com/powercut/powercut/recorder/internal/job"
	"github.com/powercut/powercut/recorder/internal/start"
	"github.com/powercut/powercut/recorder/internal/sweep"
)

// rerun is what it takes to run a history again.
type rerun struct {
	spec       job.Spec
	repeatable bool
	dir        string
	runsOnce   bool
	runner     job.Runner
	files      start.Files
}

func (r rerun) close() error { return errors.Join(r.runner.Close(), r.files.Remove()) }

// trustedSpec reads the run from a history's header. It never runs a command or reads a
// folder on the file's word alone: histories are passed around, and are only data.
func (a *App) trustedSpec(path string, o *options) (spec job.Spec, store job.Store, err error) {
	if spec, err = job.ReadSpec(path); err != nil {
		return spec, store, fmt.Errorf("%s: %w", path, err)
	}
	if o.exec != "" {
		if spec.Exec == "" {
			return spec, store, fmt.Errorf("%s was not recorded with --exec", path)
		}
		spec.Store, spec.Exec = o.exec, o.exec
	}
	var missing job.Setup
	if missing.Command, err = o.trustedCommand(&spec); err != nil {
		return spec, store, fmt.Errorf("%s: %w", path, err)
	}
	if own := slices.IndexFunc(a.Stores, func(s job.Store) bool { return s.Exec == spec.Exec && (s.Exec != "" || s.Name == spec.Store) }); own >= 0 {
		store = a.Stores[own]
	} else if o.exec == "" {
		missing.Exec = spec.Exec
	}
	if spec.Recipe, missing.Recipe, err = o.trustedRecipe(spec.Recipe, store); err != nil {
		return spec, store, fmt.Errorf("%s: %w", path, err)
	}
	if flags := trustFlags(missing); len(flags) > 0 {
		return spec, store, untrusted(path, flags)
	}
	if store, err = a.Stores.For(spec); err != nil {
		return spec, store, fmt.Errorf("%s: %w", path, err)
	}
	return spec, store, cmp.Or(spec.Options.Check(), spec.Recipe.Check(cmp.Or(o.dir, lastrun.Runs)))
}

// prepare sets up all that it takes to run a history again.
func (a *App) prepare(ctx context.Context, path string, o *options) (r rerun, err error) {
	spec, store, err := a.trustedSpec(path, o)
	if err != nil {
		return r, err
	}
	spec.Build, spec.Replay = histories.Build(), a.Replay(trustFlags(spec.Setup))
	r.spec, r.repeatable, r.runsOnce = spec, store.Repeatable(), store.RunsOnce()
	if r.runsOnce && o.shrink != "" {
		return r, fmt.Errorf("%s has nothing to shrink: check shows each failure by its simplest state", path)
	}
	if r.files, err = start.Make(ctx, spec.Recipe); err != nil {
		return r, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, r.files.Remove())
		}
	}()
	if err := a.probe(ctx, []job.Spec{spec}, r.files, o); err != nil {
		return r, err
	}
	if r.dir = o.dir; r.dir == "" {
		r.dir, err = sweep.NewFolder(lastrun.Runs)
	} else {
		err = os.MkdirAll(r.dir, 0o777)
	}
	if err == nil && r.runsOnce {
		r.runner, err = a.explorer(r.files, o)
	} else if err == nil {
		r.runner, err = a.remote()
		r.runner = started{r.runner, r.files}
	}
	return r, err
}

// replay runs a history again, and returns the path of the new one.
func (a *App) replay(ctx context.Context, o *options) (path string, err error) {
	r, err := a.prepare(ctx, o.replay, o)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, r.close()) }()
	draft := sweep.NewDraft(filepath.Join(r.dir, sweep.FileName(*r.spec.Seed)))
	defer draft.Discard()
	result, err := r.runner.Run(ctx, draft.Job(r.spec, o.timeout), a.listener(o))
	if err != nil {
		return "", err
	}
	difference, err := firstDifference(o.replay, draft.Path())
	if err != nil {
		return "", err
	}
	if path, err = draft.Publish(); path == "" {
		return "", err // with a path, the only error is that it took another name
	}

	a.printf("seed %d (%s): %v\n", *r.spec.Seed, r.spec.Config, result.Counts)
	if difference == "" {
		a.printf("the replay came out the same, in all %d events\n", result.Counts.Events)
	} else {
		a.printf("the replay differs %s\n", difference)
		if r.runsOnce {
			a.printf("a seed cannot fix temporary names, times or threads\n")
		} else if !r.repeatable {
			a.printf("a seed cannot fix how a store's goroutines or threads are scheduled\n")
		}
	}
	a.printf("verdict: was %s, now %s\nkept as %s\n", verdict(o.replay), verdict(path), path)
	return path, nil
}

func verdict(path string) string {
	result := checker.CheckFile(path, checker.Options{})
	if result.Verdict == checker.Violated {
		return fmt.Sprintf("%v (%s)", result.Verdict, result.Violations[0].Rule)
	}
	return result.Verdict.String()
}

// firstDifference describes where two histories' events part, or is empty.
func firstDifference(oldPath, newPath string) (string, error) {
	was, err := histories.Open(oldPath)
	if err != nil {
		return "", err
	}
	defer was.Close()
	now, err := histories.Open(newPath)
	if err != nil {
		return "", err
	}
	defer now.Close()
	typed := was.Header().Format > 1
	for position := 1; ; position++ {
		a, errA := nextEvent(was, typed)
		b, errB := nextEvent(now, typed)
		switch {
		case errA != nil || errB != nil:
			return "", fmt.Errorf("%s: %w", oldPath, errors.Join(errA, errB))
		case !reflect.DeepEqual(a, b):
			return fmt.Sprintf("from event %d on\n  was: %s\n  now: %s", position, show(a), show(b)), nil
		case a == nil:
			return "", nil
		}
	}
}

// nextEvent returns an event that can be compared, or nil where the file stops. Format 1
// has a device's account in prose, so unless both files have it typed, it is left out.
func nextEvent(src histories.Source, typed bool) (*histories.Event, error) {
	var e histories.Event
	if err := src.Next(&e); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	e.Data, e.Entries = append([]histories.Run(nil), e.Data...), append([]histories.Entry(nil), e.Entries...)
	e.Lost = append([]histories.Loss(nil), e.Lost...)
	if !typed && (e.Type == histories.Outage || e.Type == histories.Fault) {
		e = histories.Event{Type: e.Type, Kind: e.Kind, Time: e.Time}
	}
	return &e, nil
}

func show(e *histories.Event) string {
	if e == nil {
		return "(the file stops)"
	}
	return e.String()
}
