package filemachine

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/internal/volume"
)

// keptCalls is how many calls of an incarnation are kept from its beginning, and how
// many at least from its end.
const keptCalls = 100

// keptStates is of how many outages in a row the files are kept.
const keptStates = 8

// leadingRecords is of how many incarnations before those the calls are kept.
const leadingRecords = 3

// evidenceBytes is about how much memory the evidence may take before it is thinned out.
const evidenceBytes = 8 << 20

// Evidence is what the filesystem went through in the incarnations of a store. A seed
// cannot fix how goroutines are scheduled, so a failure may not come again, and
// this is then all there is to go on. A nil *Evidence collects nothing.
//
// Its memory does not grow with the run. Whenever it has gathered [evidenceBytes] it
// asks whether the run has failed yet, and if not, keeps only the last few incarnations.
type Evidence struct {
	// Suspect reports, just after an outage, whether the run may have broken a rule.
	Suspect func() bool

	records []*record // the latest ones
	bytes   int64     // that they hold, about
	failed  []*record // what records was when Suspect first held
}

type record struct {
	outages int           // before it
	files   volume.Volume // as the incarnation found them, or nil once dropped; the copy shares their memory
	written int64         // bytes, with some for each call
	calls   []noted
	skipped int // calls left out after the first keptCalls
	outage  histories.OutageKind
	lost    []histories.Loss
}

// bytes estimates what the record keeps alive. Of its files that is what the incarnation replaced,
// which over a run is no more than it wrote.
func (r *record) bytes() int64 {
	const overhead, callBytes = 16 << 10, 128
	bytes := overhead + callBytes*int64(len(r.calls))
	if r.files != nil {
		bytes += r.files.Retains(r.written)
	}
	return bytes
}

type noted struct {
	call  faultfs.Call
	fault faultfs.Fault
	// remark, if set, takes the call's place. It is something that the machine did.
	remark string
}

func (e *Evidence) begin(v volume.Volume) {
	if e == nil {
		return
	}
	outages := 0
	if n := len(e.records); n > 0 {
		outages, e.bytes = e.records[n-1].outages+1, e.bytes+e.records[n-1].bytes()
	}
	if e.bytes > evidenceBytes {
		e.thin()
	}
	e.records = append(e.records, &record{outages: outages, files: v.Kill()})
}

// thin keeps only what a later failure could need.
func (e *Evidence) thin() {
	if e.failed == nil && e.Suspect() {
		e.failed = e.records
	}
	var newest []*record
	e.bytes = 0
	for _, r := range slices.Backward(e.records[max(0, len(e.records)-keptStates-leadingRecords):]) {
		kept := *r
		// Outages in a row have little between them, so files this far back are of no use.
		if e.bytes+kept.bytes() > evidenceBytes/2 {
			kept.files = nil
		}
		newest, e.bytes = append(newest, &kept), e.bytes+kept.bytes()
	}
	slices.Reverse(newest)
	e.records = newest
}

// find returns what is left of the incarnation after that many outages, or nil.
func (e *Evidence) find(outages int) *record {
	for _, records := range [][]*record{e.failed, e.records} {
		if len(records) > 0 && outages >= records[0].outages && outages <= records[len(records)-1].outages {
			return records[outages-records[0].outages]
		}
	}
	return nil
}

func (e *Evidence) note(call faultfs.Call, fault faultfs.Fault) {
	if e == nil {
		return
	}
	const nodeBytes = 1 << 10
	r := e.records[len(e.records)-1]
	if r.written += nodeBytes; call.Op == faultfs.OpWrite {
		r.written += call.Length
	}
	r.add(noted{call: call, fault: fault})
}

func (e *Evidence) remark(line string) {
	if e != nil {
		e.records[len(e.records)-1].add(noted{remark: line})
	}
}

func (r *record) add(n noted) {
	if len(r.calls) == 3*keptCalls {
		r.calls = append(r.calls[:keptCalls], r.calls[2*keptCalls:]...)
		r.skipped += keptCalls
	}
	r.calls = append(r.calls, n)
}

func (e *Evidence) end(kind histories.OutageKind, lost []histories.Loss) {
	if e != nil {
		r := e.records[len(e.records)-1]
		r.outage, r.lost = kind, lost
	}
}

// Save writes the evidence on a failure in the store's incarnation after last outages, which
// any outage from number first on may have caused. files/ is the filesystem before that
// incarnation touched it, files-N/ that before an earlier open N, and calls.txt has the calls.
func (e *Evidence) Save(dir string, first, last int) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	first = max(first, last+1-keptStates)
	var text strings.Builder
	for i := max(0, first-leadingRecords); i <= last; i++ {
		r := e.find(i)
		if r == nil {
			continue
		}
		if i >= first && r.files != nil {
			name := "files"
			if i < last {
				name = fmt.Sprint("files-", i+1)
			}
			fmt.Fprintf(&text, "== %s/ is the filesystem at this point\n", name)
			if err := r.files.Export(filepath.Join(dir, name)); err != nil {
				return err
			}
		}
		r.write(&text)
	}
	return os.WriteFile(filepath.Join(dir, "calls.txt"), []byte(histories.Printable(text.String())), 0o666)
}

func (r *record) write(text *strings.Builder) {
	fmt.Fprintf(text, "== open number %d\n", r.outages+1)
	for i, n := range r.calls {
		if i == keptCalls && r.skipped > 0 {
			fmt.Fprintf(text, "(%d calls left out)\n", r.skipped)
		}
		fmt.Fprintln(text, cmp.Or(n.remark, describe(n.call, n.fault)))
	}
	if r.outage != 0 {
		fmt.Fprintf(text, "== outage: %v\n", r.outage)
	}
	for _, loss := range r.lost {
		fmt.Fprintln(text, "lost:", loss)
	}
}
