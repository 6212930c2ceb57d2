package filerig

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/histories"
)

// keptCalls is how many calls of a life are kept from its beginning, and how
// many at least from its end.
const keptCalls = 100

// keptStates is of how many outages in a row the files are kept.
const keptStates = 8

// Evidence is what the filesystem went through in each life of a store. A seed
// cannot fix how goroutines are scheduled, so a failure may not come again, and
// this is then all there is to go on. A nil *Evidence collects nothing.
type Evidence struct {
	lives []*record
}

type record struct {
	files   *faultfs.FS // as the life found them; the copy shares their memory
	calls   []noted
	skipped int // calls left out after the first keptCalls
	outage  histories.OutageKind
	lost    []faultfs.Loss
}

type noted struct {
	call  faultfs.Call
	fault faultfs.Fault
}

func (e *Evidence) begin(fsys *faultfs.FS) {
	if e != nil {
		e.lives = append(e.lives, &record{files: fsys.Kill()})
	}
}

func (e *Evidence) note(call faultfs.Call, fault faultfs.Fault) {
	if e == nil {
		return
	}
	r := e.lives[len(e.lives)-1]
	if len(r.calls) == 3*keptCalls {
		r.calls = append(r.calls[:keptCalls], r.calls[2*keptCalls:]...)
		r.skipped += keptCalls
	}
	r.calls = append(r.calls, noted{call, fault})
}

func (e *Evidence) end(kind histories.OutageKind, lost []faultfs.Loss) {
	if e != nil {
		r := e.lives[len(e.lives)-1]
		r.outage, r.lost = kind, lost
	}
}

// Save writes the evidence on a failure in the store's life after last outages, which
// any outage from number first on may have caused. files/ is the filesystem before that
// life touched it, files-N/ that before an earlier open N, and calls.txt has the calls.
func (e *Evidence) Save(dir string, first, last int) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	first = max(first, last+1-keptStates)
	var text strings.Builder
	for i := max(0, first-3); i <= last; i++ {
		if i >= first {
			name := "files"
			if i < last {
				name = fmt.Sprint("files-", i+1)
			}
			fmt.Fprintf(&text, "== %s/ is the filesystem at this point\n", name)
			if err := e.lives[i].files.Export(filepath.Join(dir, name)); err != nil {
				return err
			}
		}
		e.lives[i].write(&text, i)
	}
	return os.WriteFile(filepath.Join(dir, "calls.txt"), []byte(histories.Printable(text.String())), 0o666)
}

func (r *record) write(text *strings.Builder, outages int) {
	fmt.Fprintf(text, "== open number %d\n", outages+1)
	for i, n := range r.calls {
		if i == keptCalls && r.skipped > 0 {
			fmt.Fprintf(text, "(%d calls left out)\n", r.skipped)
		}
		fmt.Fprintln(text, describe(n.call, n.fault))
	}
	if r.outage != 0 {
		fmt.Fprintf(text, "== outage: %v\n", r.outage)
	}
	for _, loss := range r.lost {
		fmt.Fprintln(text, "lost:", loss)
	}
}
