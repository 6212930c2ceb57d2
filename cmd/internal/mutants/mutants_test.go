//go:build mutants

package mutants

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "also hunt under the default workload, and rewrite the table in "+tablePage)

const (
	maxSeeds       = 200 // within which swarm must catch every bug
	maxMedianSeeds = 5
	tablePage      = "docs/planted-bugs.md"
	tableHeading   = "## Results\n"
)

// outcome is a bug's first failure under each workload, or nil.
type outcome struct {
	swarm, plain *Catch
}

func TestMutants(t *testing.T) {
	check, err := BuildCheck(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	bugs := All()
	outcomes := make([]outcome, len(bugs))
	t.Cleanup(func() { // once the parallel subtests have ended
		if !slices.ContainsFunc(outcomes, func(o outcome) bool { return o.swarm == nil }) {
			summarize(t, bugs, outcomes)
		}
	})
	for i, bug := range bugs {
		t.Run(bug.Name, func(t *testing.T) {
			t.Parallel()
			outcomes[i] = huntDown(t, bug, check)
		})
	}
}

// Without this control, a recorder or a checker that always failed would catch
// every bug.
func TestMutantsControl(t *testing.T) {
	dir := t.TempDir()
	check, err := BuildCheck(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	record, err := Bug{}.Build(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	tried := map[string]bool{}
	for _, bug := range All() {
		control := fmt.Sprint(bug.Family.Name, bug.Args)
		if tried[control] {
			continue
		}
		tried[control] = true
		hunt := Hunt{Bug: bug, Record: record, Check: check, Dir: dir, Args: []string{"--swarm"}, MaxSeeds: 12}
		if catch, err := hunt.Run(t.Context()); catch != nil || err != nil {
			t.Errorf("%s without a bug: %+v, %v", control, catch, err)
		}
	}
}

func huntDown(t *testing.T, bug Bug, check string) outcome {
	dir := t.TempDir()
	record, err := bug.Build(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	hunt := func(args ...string) *Catch {
		catch, err := Hunt{Bug: bug, Record: record, Check: check, Dir: dir, Args: args, MaxSeeds: maxSeeds}.Run(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return catch
	}
	o := outcome{swarm: hunt("--swarm")}
	if o.swarm == nil {
		t.Fatalf("it survived %d swarm seeds: %s", maxSeeds, bug.Mistake)
	}
	t.Logf("caught after %d swarm seeds, by seed %d: %s", o.swarm.Tried, o.swarm.Seed, o.swarm.Rule)
	byDefault := bug.Family.AtScale && len(bug.Args) > 0
	if *update || byDefault {
		o.plain = hunt()
	}
	if o.plain == nil && byDefault {
		t.Fatalf("it survived %d default seeds: %s", maxSeeds, bug.Mistake)
	}
	return o
}

// summarize judges the median, which the file stores' bugs must not help with.
func summarize(t *testing.T, bugs []Bug, outcomes []outcome) {
	var tried []int
	for i, bug := range bugs {
		if len(bug.Args) == 0 {
			tried = append(tried, outcomes[i].swarm.Tried)
		}
	}
	slices.Sort(tried)
	median := tried[len(tried)/2]
	if median > maxMedianSeeds {
		t.Errorf("the median blockstore bug took %d swarm seeds, more than %d", median, maxMedianSeeds)
	}
	summary := fmt.Sprintf("Swarm catches all %d bugs. Of the %d in the blockstore, the median takes %d seeds and the slowest %d.\n",
		len(bugs), len(tried), median, slices.Max(tried))
	t.Log(summary)
	if *update {
		rewriteResults(t, summary+table(bugs, outcomes))
	}
}

func table(bugs []Bug, outcomes []outcome) string {
	var b strings.Builder
	for i, bug := range bugs {
		if i == 0 || bug.Family != bugs[i-1].Family {
			fmt.Fprintf(&b, "\n### %s\n\n| Bug | Area | Mistake | Rule broken | Default | Swarm |\n|---|---|---|---|--:|--:|\n", bug.Family.Name)
		}
		o, plain := outcomes[i], "-"
		if o.plain != nil {
			plain = strconv.Itoa(o.plain.Tried)
		}
		fmt.Fprintf(&b, "| `%s` | %s | %s | `%s` | %s | %d |\n", bug.Name, bug.Area, bug.Mistake, o.swarm.Rule, plain, o.swarm.Tried)
	}
	return b.String()
}

// rewriteResults replaces all of the page that follows the heading of the results.
func rewriteResults(t *testing.T, results string) {
	root, err := Root(context.Background()) // the test's own context has ended
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(root, tablePage)
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	introduction, _, _ := strings.Cut(string(page), tableHeading)
	if err := os.WriteFile(path, []byte(introduction+tableHeading+"\n"+results), 0o644); err != nil {
		t.Fatal(err)
	}
}
