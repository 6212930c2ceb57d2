// Package checker judges histories against the durability model of
// docs/model.md. It reads a history once, as a stream, and never runs a store.
package checker

import "github.com/powercut/powercut/histories"

// ModelVersion grows whenever a history could get another verdict or rule.
const ModelVersion = 1

// Options changes the promise that a history is held to.
type Options struct {
	// Floors replaces the header's floors, for each kind of outage that it sets.
	Floors histories.Floors
}

// Check judges the history that src yields.
func Check(src source, opts Options) Result {
	return Result{Verdict: Inconclusive, Reason: "the model is not built yet", Header: src.Header()}
}

// CheckFile judges the history in a file. Its explanations are fuller than
// those of [Check]: they have the story and the replay command.
func CheckFile(path string, opts Options) Result {
	return Result{Verdict: Inconclusive, Reason: "the model is not built yet"}
}

type source = interface {
	Header() histories.Header
	Next(*histories.Event) error
}
