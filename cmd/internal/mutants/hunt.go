package mutants

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// Hunt records seeds with a planted bug, one at a time, until check finds a violation.
type Hunt struct {
	Bug           Bug
	Record, Check string   // the programs, from [Bug.Build] and [BuildCheck]
	Dir           string   // where the histories go
	Args          []string // for record, besides the bug's own
	MaxSeeds      int
}

// Catch is the first failure of a hunt.
type Catch struct {
	Tried   int // seeds, the failing one included
	Seed    uint64
	Rule    string
	History string // its path
}

// Run returns nil if the bug survives every seed.
func (h Hunt) Run(ctx context.Context) (*Catch, error) {
	for i := range h.MaxSeeds {
		seed := uint64(i + 1)
		if family := h.Bug.Family; family != nil && family.Seed != nil {
			seed = family.Seed(i)
		}
		catch, err := h.try(ctx, seed)
		if err != nil {
			return nil, fmt.Errorf("planted bug %s, seed %d: %w", h.Bug.Name, seed, err)
		}
		if catch != nil {
			catch.Tried = i + 1
			return catch, nil
		}
	}
	return nil, nil
}

func (h Hunt) try(ctx context.Context, seed uint64) (*Catch, error) {
	dir, err := os.MkdirTemp(h.Dir, "run")
	if err != nil {
		return nil, err
	}
	args := slices.Concat(h.Bug.Args, h.Args, []string{"-o", dir, "--seeds", fmt.Sprintf("%d-%[1]d", seed)})
	if output, err := exec.CommandContext(ctx, h.Record, args...).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("record: %w\n%s", err, output)
	}
	history := filepath.Join(dir, fmt.Sprintf("seed-%d.msgpack", seed))
	output, exit := exec.CommandContext(ctx, h.Check, "--json", history).Output()
	var result struct {
		Verdict    string
		Violations []struct{ Rule string }
	}
	if err := json.Unmarshal(output, &result); err != nil || result.Verdict == "unreadable" {
		return nil, fmt.Errorf("check: %w\n%s", errors.Join(exit, err), output)
	}
	if result.Verdict != "violation" || len(result.Violations) == 0 {
		return nil, os.RemoveAll(dir)
	}
	return &Catch{Seed: seed, Rule: result.Violations[0].Rule, History: history}, nil
}
