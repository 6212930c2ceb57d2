// Package mutants plants bugs in the reference stores, to prove that record and
// check catch them. A bug is a small edit that `go build -overlay` applies, so
// the stores' own source stays correct.
//
// The tests that hunt every bug need the build tag "mutants".
package mutants

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// Bug is one planted mistake.
type Bug struct {
	Name    string // unique, and fit for a file name
	Area    string // such as "Recovery"
	Mistake string // one sentence
	Edits   []Edit
	// Args are the arguments, such as --target, with which record reaches the bug.
	Args []string
	// Family is set by [All].
	Family *Family
}

// Edit replaces the only occurrence of Old in a file, named from the module's root.
type Edit struct {
	File, Old, New string
}

// Family is the bugs of one store, or of one part of it.
type Family struct {
	Name string
	// Seed returns the i-th seed to try, counting from 0. Nil means 1, 2, 3...
	Seed func(i int) uint64
	// AtScale says that the bugs need size, count or time. In a file store the default
	// workload must catch such bugs too, and not only swarm.
	AtScale bool
	Bugs    []Bug
}

// families lists the catalogue, of which each family has its own file.
var families = []*Family{
	&journalBugs, &heapBugs, &sharedBugs, &filestoreBugs, &logstoreBugs,
	&largeJournalBugs, &largeHeapBugs, &largeSharedBugs, &largeFilestoreBugs, &largeLogstoreBugs,
}

// All returns every bug, family by family.
func All() []Bug {
	var all []Bug
	for _, family := range families {
		for _, bug := range family.Bugs {
			bug.Family = family
			all = append(all, bug)
		}
	}
	return all
}

// Find returns the bug of that name.
func Find(name string) (Bug, error) {
	all := All()
	i := slices.IndexFunc(all, func(b Bug) bool { return b.Name == name })
	if i < 0 {
		return Bug{}, fmt.Errorf("no planted bug is named %q", name)
	}
	return all[i], nil
}

// Root returns the folder of the module that holds the working directory.
func Root(ctx context.Context) (string, error) {
	gomod, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("go env GOMOD: %w", err)
	}
	return filepath.Dir(strings.TrimSpace(string(gomod))), nil
}

// Apply returns the edited text of each file, by its path under root. It fails
// if an edit no longer fits the source.
func (b Bug) Apply(root string) (map[string]string, error) {
	edited := map[string]string{}
	for _, edit := range b.Edits {
		path := filepath.Join(root, edit.File)
		text, ok := edited[path]
		if !ok {
			source, err := os.ReadFile(path)
			if err != nil {
				return nil, fmt.Errorf("planted bug %s: %w", b.Name, err)
			}
			text = strings.ReplaceAll(string(source), "\r\n", "\n")
		}
		if n := strings.Count(text, edit.Old); n != 1 {
			return nil, fmt.Errorf("planted bug %s no longer applies: %s has %q %d times, not once", b.Name, edit.File, edit.Old, n)
		}
		edited[path] = strings.Replace(text, edit.Old, edit.New, 1)
	}
	return edited, nil
}

// Build builds record with the bug in dir, and returns the program's path. The
// zero Bug builds it unchanged.
func (b Bug) Build(ctx context.Context, dir string) (string, error) {
	return b.build(ctx, dir, "record")
}

// BuildCheck builds check in dir, and returns the program's path.
func BuildCheck(ctx context.Context, dir string) (string, error) {
	return Bug{}.build(ctx, dir, "check")
}

func (b Bug) build(ctx context.Context, dir, command string) (string, error) {
	root, err := Root(ctx)
	if err != nil {
		return "", err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	overlay, err := b.writeOverlay(root, dir)
	if err != nil {
		return "", err
	}
	program := filepath.Join(dir, command)
	if runtime.GOOS == "windows" {
		program += ".exe"
	}
	build := exec.CommandContext(ctx, "go", "build", "-overlay", overlay, "-buildvcs=false", "-ldflags=-s -w", "-o", program, "./cmd/"+command)
	build.Dir = root
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s %s: %w\n%s", command, b.Name, err, output)
	}
	return program, nil
}

func (b Bug) writeOverlay(root, dir string) (path string, err error) {
	edited, err := b.Apply(root)
	if err != nil {
		return "", err
	}
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for source, text := range edited {
		copied := filepath.Join(dir, "edited-"+strconv.Itoa(len(overlay.Replace))+".txt")
		if err := os.WriteFile(copied, []byte(text), 0o644); err != nil {
			return "", err
		}
		overlay.Replace[source] = copied
	}
	text, err := json.Marshal(overlay)
	if err != nil {
		return "", err
	}
	path = filepath.Join(dir, "overlay.json")
	return path, os.WriteFile(path, text, 0o644)
}
