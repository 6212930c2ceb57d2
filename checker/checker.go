// Package checker judges histories against the durability model of
// docs/model.md. It reads a history as a stream, in memory that does not grow
// with its length, and never runs a store.
package checker

import (
	"github.com/powercut/powercut/checker/explain"
	"github.com/powercut/powercut/histories"
)

// ModelVersion grows whenever a history could get another verdict or rule.
const ModelVersion = 2

// Options changes the promise that a history is held to.
type Options struct {
	// Floors replaces the header's floors, for each kind of outage that it sets.
	Floors histories.Floors
}

// Check judges the history that src yields, in one pass. Prefer [CheckFile], which
// can read a history again: its explanations have the story and the replay command,
// and it can follow a read that reaches back past the checker's lookahead of 65,536
// events, which may leave Check inconclusive.
func Check(src histories.Source, opts Options) Result {
	j := newJudge(opts, defaultLimits)
	return j.result(j.read(src))
}

// CheckFile judges the history in a file.
func CheckFile(path string, opts Options) Result {
	result := checkFully(fileReader(path), opts, defaultLimits)
	for i, v := range result.Violations {
		result.Violations[i] = Locate(v, result.Header.Origin(), path)
	}
	return result
}

// reader hands a history, from its start, to a function. It can do so many times.
type reader func(use func(histories.Source) error) error

func fileReader(path string) reader {
	return func(use func(histories.Source) error) error {
		file, err := histories.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		return use(file)
	}
}

// checkFully judges a history in as many passes as it takes. One is enough for
// nearly all that pass.
func checkFully(read reader, opts Options, limits limits) Result {
	j := newJudge(opts, limits)
	err := read(j.read)
	if err == nil {
		j.secondPass(read)
	}
	result := j.result(err)
	if result.Verdict == Violated {
		// The verdict does not depend on the stories, so it outlives a failure to tell them.
		tell := explain.AddStories
		if j.command != nil {
			tell = explain.AddCalls
		}
		_ = read(func(src histories.Source) error { return tell(src, result.Violations) })
	}
	return result
}
