package explain

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/powercut/powercut/checker/internal/model"
	"github.com/powercut/powercut/checker/internal/search"
	"github.com/powercut/powercut/histories"
)

// How much of a wrong answer an explanation keeps.
const (
	maxCandidates  = 4
	maxBitmapBytes = 64
)

// Unexplained explains the operation on obj for which its search found no legal order.
func Unexplained(rules *model.Rules, obj uint64, failure *search.Failure) Violation {
	op, outage := failure.Op, failure.Outage
	v := Violation{Obj: &obj, ID: new(op.ID), Position: op.End}
	e := &v.Explanation
	switch op.Kind {
	case histories.Read:
		answer := newWrongAnswer(rules, obj, failure)
		v.Rule, outage = answer.explain(e), answer.Outage
	case histories.Rollback:
		v.Rule, e.Changes = BadRollback, []Change{{obj, op.Seq}}
		e.Summary = fmt.Sprintf("The rollback #%d took object %d back to seq %d, which by then was "+
			"lost, rolled back, or older than the durable version.", op.ID, obj, op.Seq)
	case histories.Write, histories.Put, histories.Delete, histories.Stabilize, histories.Sync: // the last two are always legal
		v.Rule, e.Changes, outage = OutOfOrder, []Change{{obj, op.Seq}}, nil
		e.Summary = fmt.Sprintf("The %s #%d of object %d (seq %d) was acknowledged, but a change "+
			"submitted after it had already taken effect without it.", op.Kind, op.ID, obj, op.Seq)
	}
	v.Cause = string(v.Rule)
	if outage != nil {
		v.Outage, e.Diagnostics = outage.At, diagnostics(outage.Event)
		v.Cause += " after a " + outageNames[outage.Kind]
	}
	return v
}

// wrongAnswer is a read that returned none of the versions that it could.
type wrongAnswer struct {
	search.Failure
	rules      *model.Rules
	obj        uint64
	runs       []histories.Run // what the read returned
	candidates []candidate     // the closest first
	oldest     *model.Version
}

type candidate struct {
	Candidate
	version *model.Version
}

func newWrongAnswer(rules *model.Rules, obj uint64, failure *search.Failure) *wrongAnswer {
	a := &wrongAnswer{Failure: *failure, rules: rules, obj: obj, runs: mergeRuns(failure.Op.Garbled)}
	read := a.Op
	if read.Ambiguous() {
		a.runs = read.Short.Runs(obj, read.Offset)
	} else if read.Garbled == nil {
		a.runs = read.Data.Runs(obj, read.Offset)
	}
	for _, v := range a.Candidates {
		a.candidates = append(a.candidates, candidate{a.compare(v), v})
		if a.oldest == nil || v.Change.Seq < a.oldest.Change.Seq {
			a.oldest = v
		}
	}
	slices.SortStableFunc(a.candidates, func(x, y candidate) int {
		return cmp.Or(
			compareBools(x.Content.Absent == read.Found, y.Content.Absent == read.Found),
			compareBools(x.DifferingBytes > 0, y.DifferingBytes > 0),
			compareBools(!a.claimsToBe(x.version), !a.claimsToBe(y.version)),
			cmp.Compare(x.DifferingBytes, y.DifferingBytes),
			compareBools(!x.version.HasNumber(read), !y.version.HasNumber(read)),
			cmp.Compare(x.Seq, y.Seq))
	})
	// An outage is not to blame once a later change has certainly taken effect.
	if a.Outage != nil && a.oldest != nil && a.oldest.Change.Call > a.Outage.At {
		a.Outage = nil
	}
	return a
}

// compareBools orders false before true.
func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

func (a *wrongAnswer) compare(v *model.Version) Candidate {
	c := Candidate{Label: v.String(), Seq: v.Change.Seq, Content: Content{Absent: true}}
	if !v.Absent() {
		from, to := a.Op.Range()
		runs := v.Data.Clip(from, to).Runs(a.obj, from)
		c.Content = newContent(v.Change, from, runs)
		if a.Op.Found {
			c.Differences, c.DifferingBytes = diff(runs, a.runs, from)
		}
	}
	return c
}

func newContent(op *model.Op, offset uint64, runs []histories.Run) Content {
	return Content{Version: op.Version, Bitmap: bitmapText(op.Bitmap), Offset: offset, Runs: shownRuns(runs)}
}

func bitmapText(bitmap histories.Bitmap) string {
	return hex.EncodeToString([]byte(bitmap[:min(len(bitmap), maxBitmapBytes)]))
}

// explain fills in e, and returns the rule that the answer breaks.
func (a *wrongAnswer) explain(e *Explanation) Rule {
	e.Returned = &Content{Absent: true}
	if a.Op.Found {
		*e.Returned = newContent(a.Op, a.Op.Offset, a.runs)
	}
	for _, c := range a.candidates[:min(len(a.candidates), maxCandidates)] {
		e.Candidates = append(e.Candidates, c.Candidate)
	}
	e.MoreCandidates = len(a.candidates) - len(e.Candidates)
	if len(a.candidates) == 0 {
		e.Summary = fmt.Sprintf("No order of the operations on object %d explains the read #%d.", a.obj, a.Op.ID)
		return StaleRead
	}
	rule := a.rule()
	e.Summary = a.summary(rule)
	if rule == LostWrite && a.syncedAfterFailure() {
		e.FailedSync = a.Outage.FailedSync
		e.Summary += fmt.Sprintf(" The device had failed a sync at event %d, "+
			"and no later sync writes what that one may have dropped.", e.FailedSync)
	}
	e.Changes = []Change{{a.obj, a.oldest.Change.Seq}, {a.obj, a.candidates[0].Seq}, {a.obj, a.Op.Data.Newest()}}
	if differences := a.candidates[0].Differences; len(differences) > 0 {
		want, got := differences[0].Want, differences[0].Got
		e.Changes = append(e.Changes, Change{want.Obj, want.Seq}, Change{got.Obj, got.Seq})
	}
	return rule
}

// syncedAfterFailure reports whether a sync of the device failed before the change that had
// to survive was synced. The store may then have trusted a second try.
func (a *wrongAnswer) syncedAfterFailure() bool {
	return a.Outage.FailedSync != 0 && a.Outage.FailedSync < a.oldest.Change.SyncedAt()
}

// rule names the promise that the answer breaks. The records say who wrote them,
// so this needs no memory of the versions that are gone.
func (a *wrongAnswer) rule() Rule {
	read, closest := a.Op, a.candidates[0].version
	newest := read.Data.Newest()
	// A read of a part may find the same bytes in an older version.
	holdsAuthor := newest == closest.Change.Seq || read.Length == 0
	switch {
	case !read.Found:
	case closest.HasData(read) && closest.HasNumber(read):
		return WrongBitmap
	case closest.HasData(read) && (holdsAuthor || read.Bitmap != "" && closest.HasBitmap(read)):
		return WrongVersion
	case a.impossible():
		return NeverExisted
	case newest > a.newestBefore(a.oldest.Change), closest.HasData(read) && read.Version > closest.Change.Version:
		return CameBack
	}
	if a.Outage != nil {
		return LostWrite
	}
	return StaleRead
}

// newestBefore returns the highest seq that may have taken effect before a change.
func (a *wrongAnswer) newestBefore(change *model.Op) uint64 {
	if change.Outcome == model.Done && change.Version == 0 {
		return change.LastSeq
	}
	return change.Seq
}

// impossible reports whether the answer cannot be any version, past or present.
func (a *wrongAnswer) impossible() bool {
	read := a.Op
	newest := read.Data.Newest()
	if read.Ambiguous() {
		return false
	}
	if read.Garbled != nil || newest > read.LastSeq ||
		a.OnlyPuts && len(read.Data) > 1 || newest == 0 && (read.Length == 0 || a.OnlyPuts && len(read.Data) > 0) {
		return true
	}
	return slices.ContainsFunc(a.Candidates, a.claimsToBe)
}

// claimsToBe reports whether the answer presents itself as the version: by its newest
// records, or by a number and a bitmap that those records do not account for.
func (a *wrongAnswer) claimsToBe(v *model.Version) bool {
	read, newest := a.Op, a.Op.Data.Newest()
	if v.Absent() || newest >= v.Change.Seq {
		return !v.Absent() && newest == v.Change.Seq
	}
	return read.Version != 0 && read.Version == v.Change.Version && v.HasBitmap(read) &&
		!slices.ContainsFunc(read.Data, func(e model.Extent) bool { return e.Seq == newest && e.Version == read.Version })
}

func (a *wrongAnswer) summary(rule Rule) string {
	read, closest := a.Op, a.candidates[0]
	opening := fmt.Sprintf("The read #%d of object %d", read.ID, a.obj)
	if a.Outage != nil {
		opening = fmt.Sprintf("After the %s at event %d, the read #%d of object %d",
			outageNames[a.Outage.Kind], a.Outage.At, read.ID, a.obj)
	}
	switch rule { //nolint:exhaustive // the rest are stale reads, or no rules for a read
	case WrongBitmap:
		return fmt.Sprintf("%s returned %s with bitmap %s, but it was written with bitmap %s.",
			opening, closest.Label, cmp.Or(bitmapText(read.Bitmap), "(none)"), closest.Content.Bitmap)
	case WrongVersion:
		return fmt.Sprintf("%s returned the content of %s, but called it version %d.", opening, closest.Label, read.Version)
	case NeverExisted:
		return fmt.Sprintf("%s returned content that the object never had. %s", opening, a.mismatch())
	case CameBack:
		return fmt.Sprintf("%s returned %s, which had been lost, refused or rolled back. It had to be %s.",
			opening, a.returned(), a.allowed())
	case LostWrite:
		return fmt.Sprintf("%s returned %s, but %s had to survive.%s", opening, a.returned(), a.guaranteed(), a.guarantee())
	}
	return fmt.Sprintf("%s returned %s, but by then the object was %s.", opening, a.returned(), a.allowed())
}

func (a *wrongAnswer) returned() string {
	read := a.Op
	switch newest := read.Data.Newest(); {
	case !read.Found:
		return string(histories.NotFound)
	case read.Ambiguous():
		return read.Short.String()
	case read.Version != 0 && newest != 0:
		return fmt.Sprintf("version %d, with bytes up to seq %d", read.Version, newest)
	case read.Version != 0:
		return fmt.Sprintf("version %d", read.Version)
	case newest != 0:
		return fmt.Sprintf("seq %d", newest)
	}
	return "data"
}

func (a *wrongAnswer) allowed() string {
	var labels []string
	for _, c := range a.candidates[:min(len(a.candidates), maxCandidates)] {
		labels = append(labels, c.Label)
	}
	if len(a.candidates) > maxCandidates {
		labels = append(labels, fmt.Sprintf("one of %d more", len(a.candidates)-maxCandidates))
	}
	return strings.Join(labels, " or ")
}

func (a *wrongAnswer) guaranteed() string {
	what := a.oldest.String()
	if a.oldest.Absent() {
		what = fmt.Sprintf("the delete (seq %d)", a.oldest.Change.Seq)
	}
	if len(a.candidates) > 1 {
		what += ", or a later version,"
	}
	return what
}

// guarantee says why the outage had to leave the oldest candidate, where the change
// itself shows that. The story also has the stabilizes and the earlier recoveries.
func (a *wrongAnswer) guarantee() string {
	change, floor := a.oldest.Change, a.rules.FloorMark(a.Outage)
	text := fmt.Sprintf(" It was acknowledged at event %d", change.End)
	switch {
	case !a.oldest.Acknowledged():
		return ""
	case floor == histories.Acked:
		return text + ", and the floor of this outage is acked."
	case change.SyncedAt() > a.Outage.At:
		return ""
	case a.rules.Header().Commit == histories.CommitImmediate:
		text += " under immediate commit"
	case change.Sync:
		text += " as a synced change"
	default:
		text += fmt.Sprintf(" and synced at event %d", change.SyncedAt())
	}
	if floor == histories.Durable && a.rules.Header().Writes == histories.TwoPhase && !a.oldest.Absent() {
		text += ", then stabilized"
	}
	return text + "."
}

// mismatch says how the answer differs from the closest candidate.
func (a *wrongAnswer) mismatch() string {
	closest := a.candidates[0]
	if len(closest.Differences) == 0 {
		return fmt.Sprintf("It had to be %s.", a.allowed())
	}
	d := closest.Differences[0]
	return fmt.Sprintf("It is closest to %s, but at offset %d it has %s in place of %s.",
		closest.Label, d.Offset, author(d.Got, a.obj, d.Offset), author(d.Want, a.obj, d.Offset))
}

// author says whose bytes a run holds, which was found in an object at an offset.
func author(run histories.Run, obj, offset uint64) string {
	switch {
	case run.Length == 0:
		return "the end of the data"
	case len(run.Raw) > 0:
		return "garbage"
	case run.Seq == 0:
		return "zeros"
	}
	text := fmt.Sprintf("seq %d", run.Seq)
	if run.Version != 0 {
		text += fmt.Sprintf(" (version %d)", run.Version)
	}
	if run.Obj != obj {
		text += fmt.Sprintf(" of object %d", run.Obj)
	}
	if run.Offset != offset {
		text += fmt.Sprintf(" from offset %d", run.Offset)
	}
	return text
}
