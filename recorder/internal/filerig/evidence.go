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

// Save writes the evidence on the store's life after that many outages: files/
// is the filesystem before that life touched it, and calls.txt leads up to it.
func (e *Evidence) Save(dir string, outages int) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	var text strings.Builder
	for i := max(0, outages-3); i <= outages; i++ {
		if i == outages {
			text.WriteString("== files/ is the filesystem at this point\n")
		}
		e.lives[i].write(&text, i)
	}
	if err := os.WriteFile(filepath.Join(dir, "calls.txt"), []byte(histories.Printable(text.String())), 0o666); err != nil {
		return err
	}
	return e.lives[outages].files.Export(filepath.Join(dir, "files"))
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
