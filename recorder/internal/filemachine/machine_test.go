package filemachine

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/powercut/powercut/fakedev/vfs"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/internal/drive"
	"github.com/powercut/powercut/recorder/internal/patience"
	"github.com/powercut/powercut/recorder/internal/volume"
	"github.com/powercut/powercut/recorder/internal/workload"
	"github.com/powercut/powercut/recorder/kv"
)

// plain keeps a value in a file of its key's name. It syncs the file, but never the name.
type plain struct {
	kv.Store
	fsys vfs.FS
}

func (p plain) Put(key string, value []byte, _ bool) error {
	file, err := p.fsys.OpenFile(key, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	if _, err = file.Write(value); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

func (p plain) Get(key string) ([]byte, bool, error) {
	value, _ := p.fsys.ReadFile(key)
	return value, value != nil, nil
}

func (plain) Delete(string, bool) error { panic("no deletes") }
func (plain) Sync() error               { select {} }
func (plain) Close() error              { return nil }

// bench is a machine with a plain store, and all that it has said and done since it opened.
type bench struct {
	*Machine
	heard []string
}

func (b *bench) note(format string, args ...any) {
	line, _, _ := strings.Cut(fmt.Sprintf(format, args...), "\n")
	b.heard = append(b.heard, line)
}

func (b *bench) Opened()                                      { b.heard = nil }
func (b *bench) Closed()                                      { b.note("closed") }
func (b *bench) Faltered()                                    { b.note("faltered") }
func (b *bench) Unmodelled(call string)                       { b.note("unmodelled %s", call) }
func (b *bench) Broke(err error)                              { b.note("broke: %v", err) }
func (b *bench) Fault(c histories.FailedCall)                 { b.note("fault in %v", c.Kind) }
func (b *bench) Stalled(how, _ string)                        { b.note("stalled %s", how) }
func (b *bench) Abort(why histories.AbortReason, text string) { b.note("%v: %s", why, text) }
func (b *bench) Complete(_ *drive.Request, a drive.Answer)    { b.note("%s %d", a.Status, len(a.Data)) }

func newBench(t *testing.T) *bench {
	b := new(bench)
	b.Machine = New(t.Context(), Config{
		Host:   InProcess(func(fsys vfs.FS) (kv.Store, error) { return plain{fsys: fsys}, nil }),
		Volume: volume.New(volume.Options{}), Keys: []string{"a"}, Patience: patience.Wait{Limit: 500 * time.Millisecond},
		Trace: func(line string) { b.note("%s", line) },
	}, b, workload.NewDice(1))
	b.boot()
	return b
}

func (b *bench) boot() {
	b.Boot()
	for busy := true; busy; {
		busy = b.Step()
	}
}

// run submits an operation, and steps until the machine has said that many more things.
func (b *bench) run(op histories.Op, lines int) {
	b.Submit(&drive.Request{Event: histories.Event{Op: op, Seq: 1, Length: 40}})
	for want, busy := len(b.heard)+lines, true; busy && len(b.heard) < want; {
		busy = b.Step()
	}
}

func (b *bench) want(t *testing.T, lines ...string) {
	t.Helper()
	if !slices.Equal(b.heard, lines) {
		t.Errorf("heard %q, want %q", b.heard, lines)
	}
}

func TestEachChangeOfTheFilesIsAStep(t *testing.T) {
	b := newBench(t)
	b.run(histories.Put, 4)
	b.want(t, "fs create a", "fs write a: 40 bytes at 0", "fs sync a", "ok 0")
}

func TestAnOutageLandsBetweenTwoCalls(t *testing.T) {
	b := newBench(t)
	b.run(histories.Put, 1)
	b.Outage(histories.Kill, workload.Cut{})
	b.want(t, "fs create a") // the old instance finishes its put, but where that cannot count
	b.boot()
	b.run(histories.Read, 1)
	b.want(t, "ok 0")
}

func TestAPowerCutTakesWhatAKillLeaves(t *testing.T) {
	b := newBench(t)
	b.run(histories.Put, 4)
	for _, c := range []struct {
		kind   histories.OutageKind
		losses int
		read   string
	}{{histories.Kill, 0, "ok 40"}, {histories.Power, 1, "ENOENT 0"}} {
		if losses := b.Outage(c.kind, workload.Cut{}); len(losses.Facts) != c.losses {
			t.Errorf("%v: lost %v", c.kind, losses)
		} else if c.losses > 0 && (losses.Facts[0].Kind != histories.LostCreate || losses.Facts[0].Call.String() != "create a") {
			t.Errorf("%v: lost %+v", c.kind, losses.Facts[0])
		}
		b.boot()
		b.run(histories.Read, 1)
		b.want(t, c.read)
	}
}

func TestAnInjectedErrorIsReportedBeforeItsAnswer(t *testing.T) {
	b := newBench(t)
	b.Inject(workload.FailSync)
	b.run(histories.Put, 5)
	b.want(t, "fs create a", "fs write a: 40 bytes at 0", "fs sync a: EIO", "fault in sync", "EIO 0")
}

func TestAPanicAndASilenceAreReported(t *testing.T) {
	b := newBench(t)
	b.run(histories.Delete, 1)
	b.want(t, "died: panic: no deletes")
	b = newBench(t)
	b.run(histories.Sync, 1)
	b.want(t, "stalled within 500ms (--timeout)")
}
