package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/checker/explain"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/histories/tooling/words"
	"github.com/powercut/powercut/recorder/internal/job"
	"github.com/powercut/powercut/recorder/internal/shrink"
)

const defaultShrinkBudget = time.Minute

// shrink cuts a failing history down, and returns the path of the result.
func (a *App) shrink(ctx context.Context, o *options) (path string, err error) {
	if result := checker.CheckFile(o.shrink, checker.Options{}); result.Verdict != checker.Violated {
		return "", fmt.Errorf("%s: only a violation can be shrunk, and this history is %s", o.shrink,
			strings.TrimSuffix(fmt.Sprintf("%v: %s", result.Verdict, result.Reason), ": "))
	}
	r, err := a.prepare(ctx, o.shrink, o)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, r.close()) }()

	start, bar := time.Now(), a.newProgress(-1, "runs", o)
	result, err := shrink.Run(ctx, shrink.Config{
		Spec: r.spec, Repeatable: r.repeatable, Want: Judge{}.File(o.shrink), Runner: r.runner, Judge: Judge{},
		Final:   filepath.Join(r.dir, fmt.Sprintf("seed-%d-shrunk%s", *r.spec.Seed, histories.MsgpackExt)),
		Timeout: o.timeout, Budget: cmp.Or(o.duration, defaultShrinkBudget),
		Progress: func(c job.Counts) { bar.describe(size(c)) },
	})
	bar.close()
	if err != nil {
		return "", fmt.Errorf("%s: %w", o.shrink, err)
	}
	if path, err = result.Draft.Publish(); path == "" {
		return "", err // with a path, the only error is that it took another name
	}

	violation := checker.CheckFile(path, checker.Options{}).Violations[0]
	file, err := histories.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	story, err := explain.ShortStory(file, violation.Position)
	if err != nil {
		return "", err
	}
	a.printf("%s\n\n%s\n", story, violation.Text())
	a.printf("shrunk from %s to %s, in %d runs and %v\n", size(result.Before), size(result.After), result.Runs, time.Since(start).Round(time.Millisecond))
	if !r.repeatable || result.Reproduced < result.Reruns {
		a.printf("scheduling varies: it reproduces in %d of %d runs\n", result.Reproduced, result.Reruns)
	}
	a.printf("kept as %s\n", path)
	return path, nil
}

func size(c job.Counts) string {
	return words.Count(c.Operations(), "operation") + " and " + words.Count(c.AllOutages(), "outage")
}
