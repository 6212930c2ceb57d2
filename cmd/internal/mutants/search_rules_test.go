package mutants

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// searchRule is one condition in the checker's search, and the test in package checker
// that fails without it.
type searchRule struct {
	name, file string
	// code occurs once in the file, and has the condition between « and ».
	code     string
	disabled bool // the value of the condition that disables the rule
	test     string
}

// ownCase stands for the test of the rule's own history in checker/testdata/guards.
const ownCase = ""

func (r searchRule) testName() string { return cmp.Or(r.test, "TestGuards/"+r.name) }

// searchGuards keep the search's shortcuts from changing a verdict.
//
// Seven conditions are left out, since no history is known that needs them. Each errs on
// the side of more work: appendKey's idle and awaited-sync bits and its test for a mark yet
// to move, unreadGoesFirst's three tests of outcome and marks, and hasEarlierEquivalent's
// test for a rollback.
var searchGuards = []searchRule{
	{"duplicate-needed-itself", "duplicates.go", "«u.neededUntil > t»", false, ownCase},
	{"duplicate-named", "duplicates.go", "|| «u.named»", false, ownCase},
	{"duplicate-is-equal", "duplicates.go", "«c.ShortKey() != v.Change.ShortKey()»", false, ownCase},
	{"duplicate-has-no-label", "duplicates.go", "«c.Version != 0 || c.Bitmap != \"\"»", false, ownCase},
	{"duplicate-above-named", "duplicates.go", "«usesOf(c).named»", false, ownCase},
	{"duplicate-past-named-absence", "duplicates.go", "«!usesOf(higher.Change).named»", true, ownCase},
	{"duplicate-for-each-revival", "duplicates.go", "«duplicates > u.duplicateRevivals»", true, "TestOutagesMayGoBackThroughEveryDuplicate"},
	{"overrun-proves-nothing", "failure.go", "«o.Overrun != nil»", false, ownCase},
	{"blocked-unless-rolled-back", "indeterminate.go", "«usesOf(version.Change).named»", false, ownCase},
	{"dispensable-unless-needed", "indeterminate.go", "«!neededAfter(op, op.Call)»", true, ownCase},
	{"dispensable-unless-creating", "indeterminate.go", "«usesOf(op).existsUntil < op.Call»", true, ownCase},
	{"late-stabilize", "lookahead.go", "«usesOf(op).late»", false, ownCase},
	{"late-partial-read", "lookahead.go", "(«partial» ||", false, ownCase},
	{"late-short-read", "lookahead.go", "«op.Ambiguous()» ||", false, ownCase},
	{"late-mixing", "lookahead.go", "«s.mixed() != wasMixed»", false, ownCase},
	{"late-name", "lookahead.go", "«names(op) && op.Seq <= seq»", false, ownCase},
	{"late-bytes", "lookahead.go", "«e.Seq != 0 && e.Seq <= seq»", false, ownCase},
	{"mixed-needs-all", "lookahead.go", "case «f.mixed()»", false, ownCase},
	{"creating-write-is-revivable", "lookahead.go", "«v.Creates»", false, ownCase},
	{"short-index-notes", "lookahead.go", "«op.Ambiguous()» {\n\t\tf.short.note", false, ownCase},
	{"partial-read-by-label", "lookahead.go", "«o.lookahead.labelled»", false, ownCase},
	{"partial-read-of-zeros", "lookahead.go", "«op.Data.Newest() == 0»", false, ownCase},
	{"partial-read-of-nothing", "lookahead.go", "«len(op.Data) == 0»", false, ownCase},
	{"skip-outages-one-state", "object.go", "> 0 || «len(o.states) > 1» ||", false, ownCase},
	{"skip-outages-all-durable", "object.go", "from); «len(state.Chain) > 1»", false, ownCase},
	{"extents-budget", "object.go", "«len(current.Data) > o.env.Limits.Extents»", false, "TestAnObjectInTooManyPiecesIsInconclusive"},
	{"passes-keep-pace", "object.go", "«o.lookahead.late != nil || o.lookahead.hints != nil»", false, ownCase},
	{"last-failed-change-waits", "object.go", "return «op.Outcome == model.Indeterminate»", false, ownCase},
	{"failed-change-may-not-act", "object.go", "if «op.Outcome == model.Indeterminate» {", false, ownCase},
	{"keep-refuted-if-no-other", "object.go", "«!slices.ContainsFunc(states, func(n node) bool { return !n.refuted })»", false, ownCase},
	{"states-overrun", "object.go", "if «overrun» {", false, ownCase},
	{"settle-stops-at-rollback", "object.go", "«o.breaks[0].Outage == nil»", false, ownCase},
	{"survivor-floor", "outage.go", "«i > floor»", true, ownCase},
	{"survivor-delete", "outage.go", "«!v.Deleted()»", true, ownCase},
	{"survivor-revivable", "outage.go", "«!revivable(v, outage.Call)»", true, ownCase},
	{"dominated-unless-named-below", "outage.go", "«!namedAbsence(state.Chain[:i+1])»", true, "TestRollbackTellsUnsyncedDeletesApart"},
	{"dominated-unless-named-between", "outage.go", "«!usesOf(v.Change).named»", true, ownCase},
	{"eager-read-in-order", "prune.go", "«!n.done.covers(&w.pruning.after[i])»", false, ownCase},
	{"eager-read-before-rollback", "prune.go", "«w.ops[i].Call > n.rollback»", false, ownCase},
	{"blocks-unless-rolled-back", "prune.go", "«w.ops[j].Deadline() <= n.rollback»", true, ownCase},
	{"claim-before-rollback", "prune.go", "«w.ops[read].End > n.rollback»", false, ownCase},
	{"claim-already-written", "prune.go", "«c.author < 0 || n.done.has(c.author)»", true, ownCase},
	{"unread-blocks-nothing", "prune.go", "«op.Seq <= w.lowestLimit»", true, ownCase},
	{"unread-under-real-delete", "prune.go", "«op.Kind == histories.Delete && n.Current().Absent()»", false, ownCase},
	{"unread-in-order", "prune.go", "«!n.done.covers(&p.after[j])»", false, ownCase},
	{"unread-promises-no-more", "prune.go", "«synced == unreadSynced»", true, ownCase},
	{"equivalent-not-a-write", "prune.go", "«op.Kind != histories.Write»", true, ownCase},
	{"equivalent-can-act", "prune.go", "«n.Current().Highest <= earlier.Limit»", true, ownCase},
	{"equivalent-expires-first", "prune.go", "«earlier.Limit <= op.Limit»", true, ownCase},
	{"block-lifted-late", "refute.go", "«final» &&", true, ownCase},
	{"speculation-is-provisional", "speculate.go", "s.provisional = true, «true»", false, ownCase},
	{"second-pass-is-exact", "speculate.go", "«s.hints == nil»", true, ownCase},
	{"rollback-target-may-appear", "view.go", "«v.mayAppear(n, op.Seq)»", false, ownCase},
	{"rollback-target-in-chain", "view.go", "«n.Find(op.Seq) >= 0»", false, ownCase},
	{"hide-keeps-revivable", "view.go", "«revivable(version, revival)»", false, ownCase},
	{"hide-keeps-future-mark", "view.go", "case «movesMarkAfter(change, settled)»", false, ownCase},
	{"hide-keeps-awaited-sync", "view.go", "«awaitsSync(version) && !above.Acknowledged()»", false, ownCase},
	{"hide-keeps-delete", "view.go", "«version.Deleted() && !above.Deleted()»", false, ownCase},
	{"key-revivable", "view.go", "«neededAfter(change, v.revival)»", false, ownCase},
	{"key-current", "view.go", "«current && neededAfter(change, v.start)»", false, ownCase},
	{"key-named-write", "view.go", "known = «usesOf(change).named»", false, ownCase},
	{"key-content", "view.go", "if «overlaid» {", false, ownCase},
	{"key-highest", "view.go", "«version.Highest > v.lowestLimit»", false, ownCase},
	{"key-absent", "view.go", "«version.Absent()»", false, ownCase},
	{"window-size", "window.go", "«len(ops) > maxOps»", false, "TestSearchOverBudgetNamesItsWindow"},
	{"retry-with-refuted", "window.go", "«len(reached) == 0 && w.spare < 0»", false, ownCase},
	{"nodes-overrun", "window.go", "if «w.nodes < 0» {", false, ownCase},
	{"surplus-overrun", "window.go", "«!exact»", false, "TestDroppedFailuresProveNoViolation"},
	{"last-window-goes-on", "window.go", "«!w.last» && from.done", true, ownCase},
}

// searchPruning saves work.
var searchPruning = []searchRule{
	{"duplicate-past-absence", "duplicates.go", "«higher.Absent()»", false, "TestPruning/empty-racing"},
	{"drop-surplus", "indeterminate.go", "«older >= maxEquivalents/2»", false, "TestPruning/writes-all-fails"},
	{"short-index-forgets", "lookahead.go", "«op.Ambiguous()» {\n\t\tf.short.forget", false, "TestPruning/empty-racing"},
	{"unlabelled-only-creates", "lookahead.go", "«f.writes && !f.labelled»", false, "TestPruning/unversioned"},
	{"wait-for-lookahead", "object.go", "«op.End >= frontier»", false, "TestPruning/puts"},
	{"merge-equal-states", "object.go", "if «same == distinct» {", true, "TestPruning/puts-outages"},
	{"merge-crowded-states", "object.go", "if «o.crowded(0)» {", false, "TestPruning/empty-in-turn"},
	{"drop-refuted-states", "object.go", "«spare < 0»", false, "TestPruning/writes-outages"},
	{"speculate-between-windows", "object.go", "«len(states)*16 > o.env.Limits.Speculate»", false, "TestPruning/long-all-fails"},
	{"skip-unneeded-survivors", "outage.go", "case «selective» &&", false, "TestPruning/puts-outages"},
	{"skip-dominated-absence", "outage.go", "«selective && v.Absent()»", false, "TestPruning/empty-in-turn"},
	{"refute-lost", "outage.go", "«usesOf(v.Change).lastReadCall > outage.Call»", false, "TestPruning/writes-outages"},
	{"eager-read", "prune.go", "«n.Current().Answers(w.ops[i])»", false, "TestPruning/puts"},
	{"skip-no-change", "prune.go", "«changesNothing(&n.State, op)»", false, "TestPruning/puts-faults"},
	{"equivalents-in-order", "prune.go", "«w.hasEarlierEquivalent(n, i)»", false, "TestPruning/puts-faults"},
	{"never-block", "prune.go", "«!w.blocks(n, i, &p.limited)»", true, "TestPruning/writes"},
	{"unread-goes-first", "prune.go", "«!w.unreadGoesFirst(n, i)»", true, "TestPruning/puts"},
	{"keep-claims", "prune.go", "«!w.destroysClaim(n, i)»", true, "TestPruning/puts"},
	{"skip-dispensable-step", "prune.go", "(«dispensable(op)»", false, "TestPruning/long-all-fails"},
	{"refute-rolled-back", "refute.go", "«w.yetShown(to, v.Change)»", false, "TestPruning/long-rollbacks"},
	{"refute-rolled-back-in-window", "refute.go", "«shows(w.ops[i], change.Seq)»", false, "TestPruning/long-rollbacks"},
	{"refute-blocking", "refute.go", "«w.blocks(from, i, &w.pruning.shown)»", false, "TestPruning/writes-faults"},
	{"refute-overtaking", "refute.go", "«w.overtakes(from, op)»", false, "TestPruning/long-rollbacks"},
	{"refute-contradicted", "refute.go", "«w.contradicted(from, to, op)»", false, "TestPruning/writes-outages"},
	{"likely-changes-fit", "speculate.go", "«fitsUnseen(change, op)»", true, "TestPruning/speculating"},
	{"likely-changes-are-few", "speculate.go", "«found[change.Outcome] < likelyChanges»", true, "TestPruning/long-unversioned"},
	{"close-impossible-rollback", "view.go", "«op.Outcome == model.Done» ||", true, "TestPruning/writes-all-fails"},
	{"hide-versions", "view.go", "\t\treturn «true»\n\t})", false, "TestPruning/puts"},
	{"hide-covered-writes", "view.go", "if «unordered(change)» {", false, "TestPruning/long-unversioned"},
	{"hide-duplicates", "view.go", "«!redundantDuplicate(version, higher, revival)»", true, "TestPruning/empty-racing"},
	{"merge-unlabelled-writes", "view.go", "if «unlabelled» {", false, "TestPruning/unversioned"},
	{"merge-unread-bytes", "view.go", "«e.Seq != 0»", false, "TestPruning/unversioned"},
	{"close-blocked", "view.go", "«v.indeterminate != (opSet{})»", false, "TestPruning/puts-faults"},
	{"stop-when-due-is-done", "window.go", "«from.done.covers(&w.due)»", false, "TestPruning/puts"},
	{"refuted-budget", "window.go", "if «n.refuted» {", false, "TestPruning/writes-faults"},
	{"speculate-in-window", "window.go", "«w.nodes < 0 && o.canSpeculate()»", false, "TestPruning/speculating"},
	{"cut-when-idle", "window.go", "«op.Call > busyUntil»", false, "TestPruning/writes-all-fails"},
	{"skip-dispensable", "window.go", "«!dispensable(op)»", true, "TestPruning/puts-outages"},
	{"carry-no-applied", "window.go", "«!n.done.has(i)»", true, "TestFailuresThatActedAreNotCarried"},
}

// disableVariable names the rule to disable, in the environment of the checker's tests.
const disableVariable = "POWERCUT_DISABLED_RULE"

// searchSwitches returns the edits that put every rule behind a switch, so that one build
// serves for them all.
func searchSwitches() Bug {
	const dir = "checker/internal/search/"
	bug := Bug{Name: "search", Edits: []Edit{
		{dir + "opset.go", `"iter"`, `"iter"; "os"`},
		{dir + "opset.go", "// maxOps is", fmt.Sprintf("var disabledRule = os.Getenv(%q)\n\n// maxOps is", disableVariable)},
	}}
	// Conditions on one line may overlap in the code around them. Those that need the
	// most of it go first.
	rules := slices.Concat(searchGuards, searchPruning)
	slices.SortStableFunc(rules, func(a, b searchRule) int { return cmp.Compare(b.context(), a.context()) })
	for _, r := range rules {
		open := fmt.Sprintf("(disabledRule != %q && (", r.name)
		if r.disabled {
			open = fmt.Sprintf("(disabledRule == %q || (", r.name)
		}
		bug.Edits = append(bug.Edits, Edit{
			dir + r.file, strings.NewReplacer("«", "", "»", "").Replace(r.code), strings.NewReplacer("«", open, "»", "))").Replace(r.code),
		})
	}
	return bug
}

// context returns how much code there is around the condition.
func (r searchRule) context() int {
	return len(r.code) - strings.Index(r.code, "»") + strings.Index(r.code, "«")
}

func TestEverySearchRuleStillApplies(t *testing.T) {
	root, err := Root(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if _, err := searchSwitches().Apply(root); err != nil {
		t.Error(err)
	}
	seen := map[string]bool{}
	for _, r := range slices.Concat(searchGuards, searchPruning) {
		if seen[r.name] {
			t.Errorf("two rules are named %s", r.name)
		}
		seen[r.name] = true
	}
}
