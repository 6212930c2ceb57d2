package histories

import (
	"encoding/json"
	"runtime/debug"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

const modulePath = "github.com/powercut/powercut"

// Origin returns what the header's run says about where the history came from.
// The run is free-form, so a key that holds something unexpected is left out.
func (h Header) Origin() Origin {
	var run map[string]json.RawMessage
	if json.Unmarshal(h.Run, &run) != nil {
		return Origin{}
	}
	return Origin{
		Store:  orZero[string](run["store"]),
		Config: orZero[string](run["config"]),
		Seed:   orZero[*uint64](run["seed"]),
		Build:  orZero[string](run["build"]),
		Naming: orZero[Naming](run["naming"]),
		Replay: orZero[[]string](run["replay"]),
	}
}

func orZero[T any](raw json.RawMessage) T {
	var value, zero T
	if json.Unmarshal(raw, &value) != nil {
		return zero
	}
	return value
}

// ReplayCommand returns the shell command that runs the history at path again,
// or "" if the history does not say.
func (o Origin) ReplayCommand(path string) string {
	words := make([]string, len(o.Replay))
	for i, word := range o.Replay {
		words[i] = strings.ReplaceAll(word, PathWord, path)
	}
	return shellescape.QuoteCommand(words)
}

// Build returns the version of powercut in the running program, or "devel"
// where the Go toolchain recorded none, as under go run and go test.
func Build() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if module.Path == modulePath && module.Replace == nil && strings.HasPrefix(module.Version, "v") {
				return module.Version
			}
		}
	}
	return "devel"
}
