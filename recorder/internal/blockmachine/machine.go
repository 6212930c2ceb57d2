// Package blockmachine runs a block store on the simulated disk.
package blockmachine

import (
	"io"
	"time"

	"github.com/powercut/powercut/fakedev/device"
	"github.com/powercut/powercut/fakedev/disk"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/block"
	"github.com/powercut/powercut/recorder/internal/drive"
	"github.com/powercut/powercut/recorder/internal/stack"
	"github.com/powercut/powercut/recorder/internal/volume"
	"github.com/powercut/powercut/recorder/internal/workload"
)

// minDiskSize is the size of the disk, unless the objects need a larger one.
const minDiskSize = 256 << 20

// Config describes a store and its disk.
type Config struct {
	Open    func(block.Env) block.Store
	Number  int // of the store's configuration
	NoCache bool
	volume.Options
	Workload *workload.Workload
	Trace    func(line string)
}

// Machine is a [drive.Machine] in virtual time.
type Machine struct {
	cfg         Config
	observer    drive.Observer
	disk        *disk.Disk
	store       block.Store
	incarnation int // outages so far; callbacks from an earlier one are dropped
	closing     bool
	buffers     *buffers
}

// New returns a machine with a blank disk.
func New(cfg Config, observer drive.Observer, dice workload.Dice) *Machine {
	w := cfg.Workload
	size := int64(w.LogSize) + 64<<20 + int64(2*w.Objects+w.SpareBlocks)*int64(w.ObjectSize)
	return &Machine{cfg: cfg, observer: observer, buffers: bufferPool.Get().(*buffers), disk: disk.New(disk.Config{
		Size: max(minDiskSize, size), VolatileCache: !cfg.NoCache, Lying: cfg.Lying,
		OnFault: func(f disk.Fault) { observer.Fault(failure(f)) }, Trace: cfg.Trace,
	}, dice.Rand)}
}

// failure returns a fault as a history has it.
func failure(f disk.Fault) histories.FailedCall {
	var dropped []disk.Loss
	for _, w := range f.Dropped {
		dropped = append(dropped, disk.Loss{Request: w, Cached: true})
	}
	return histories.FailedCall{Call: volume.DiskFact(f.Request), Error: "EIO", Dropped: volume.DiskLosses(dropped).Facts}
}

// enter runs the store's code, and reports what went wrong in it.
func (m *Machine) enter(f func()) {
	stack.Guard(f, func(detail string) { m.abort(histories.Died, detail) })
	if m.disk.Misuse() != nil {
		m.abort(histories.DeviceMisuse, "")
	}
}

// abort reports the store's end. A misuse of the disk, whatever followed it, is the cause.
func (m *Machine) abort(reason histories.AbortReason, detail string) {
	if err := m.disk.Misuse(); err != nil {
		reason, detail = histories.DeviceMisuse, err.Error()
	}
	m.observer.Abort(reason, detail)
}

// Boot opens the store.
func (m *Machine) Boot() {
	incarnation, ready, w := m.incarnation, false, m.cfg.Workload
	stop := func(err error) {
		switch {
		case incarnation != m.incarnation:
		case ready:
			m.abort(histories.Died, errorText(err))
		default:
			m.abort(histories.NoStart, errorText(err))
		}
	}
	env := block.Env{
		Queue: m.disk.Queue(), Device: m.disk.Info(), Config: m.cfg.Number,
		Objects: w.Objects, ObjectSize: w.ObjectSize,
		LogSize: w.LogSize, SpareBlocks: w.SpareBlocks, CompactAfter: w.CompactAfter,
		Fatal: stop,
		Ready: func(err error) {
			if err != nil {
				stop(err)
			} else if ready = true; incarnation == m.incarnation {
				m.observer.Opened()
			}
		},
	}
	m.enter(func() { m.store = m.cfg.Open(env) })
}

func errorText(err error) string {
	if err == nil {
		return "the store stopped, and gave no error"
	}
	return err.Error()
}

// Submit hands an operation to the store, with its payload or a buffer to read into.
func (m *Machine) Submit(r *drive.Request) {
	op := block.Op{Kind: r.Op, Obj: r.Obj, Version: r.Version, Offset: r.Offset, Entries: r.Entries}
	length := int(r.Length)
	switch r.Op {
	case histories.Write:
		op.Data, op.Bitmap = m.buffers.take(length, m.cfg.Workload.ObjectSize), []byte(r.Bitmap)
		histories.Fill(op.Data, r.Seq, r.Version, r.Obj, r.Offset)
	case histories.Read:
		if length == 0 {
			length = m.cfg.Workload.ObjectSize
		}
		op.Data = m.buffers.take(length, m.cfg.Workload.ObjectSize)
		poison(op.Data)
	case histories.Put, histories.Delete, histories.Sync, histories.Stabilize, histories.Rollback:
	}
	incarnation, data, answered := m.incarnation, op.Data, false
	op.Done = func(result block.Result) {
		switch {
		case incarnation != m.incarnation:
		case answered:
			m.abort(histories.Died, "the store completed one operation twice: "+r.String())
		case result.Status == "":
			m.abort(histories.Died, "the store completed an operation without a status: "+r.String())
		default:
			answered = true
			m.observer.Complete(r, drive.Answer{
				Status: result.Status, Detail: result.Detail,
				Data: data, Version: result.Version, Bitmap: histories.Bitmap(result.Bitmap),
			})
			m.buffers.give(data)
		}
	}
	m.enter(func() { m.store.Submit(op) })
}

// Shutdown lets the disk go idle: no request may outlive the store that made it.
func (m *Machine) Shutdown() {
	if m.closing = true; m.disk.Idle() {
		m.observer.Closed()
	}
}

// Step completes one disk request.
func (m *Machine) Step() bool {
	if m.disk.Idle() {
		return false
	}
	m.enter(func() { m.disk.Step() })
	if m.closing {
		m.Shutdown()
	}
	return true
}

// Sleep reports false: nothing happens on an idle disk.
func (*Machine) Sleep(time.Duration) bool { return false }

// Outage drops the store.
func (m *Machine) Outage(kind histories.OutageKind, cut workload.Cut) (losses drive.Losses) {
	if kind == histories.Power {
		losses = volume.DiskLosses(m.disk.PowerLoss(disk.Cut{SurvivalPercent: cut.Survival, Scatter: cut.Scatter, Spare: cut.Spare}))
	} else {
		m.disk.Kill()
	}
	m.drop()
	return losses
}

func (m *Machine) drop() {
	m.incarnation++
	if closer, ok := m.store.(io.Closer); ok {
		// The store is dead already: closing it only frees memory, and cannot fail a run.
		stack.Guard(func() { _ = closer.Close() }, func(string) {})
	}
	m.store, m.closing = nil, false
	m.buffers.reclaim()
}

// Inject fails the next request of a kind.
func (m *Machine) Inject(fault workload.Faults) {
	switch fault {
	case workload.FailRead:
		m.disk.FailNext(device.Read)
	case workload.FailWrite:
		m.disk.FailNext(device.Write)
	case workload.FailSync:
		m.disk.FailNext(device.Fsync)
	}
}

// Heal calls off the errors that were not delivered.
func (m *Machine) Heal() { m.disk.Heal() }

// Background asks the store, if it can tell.
func (m *Machine) Background() (busy bool) {
	if inspector, ok := m.store.(block.Inspector); ok {
		m.enter(func() { busy = inspector.Background() })
	}
	return busy
}

// Diagnostics asks the store, if it can tell.
func (m *Machine) Diagnostics() (text string) {
	if inspector, ok := m.store.(block.Inspector); ok {
		m.enter(func() { text = inspector.Diagnostics() })
	}
	return text
}

// Now is the disk's clock.
func (m *Machine) Now() time.Duration { return m.disk.Now() }

// DeviceCalls counts the disk's requests.
func (m *Machine) DeviceCalls() uint64 { return m.disk.Requests() }

// Close frees the disk.
func (m *Machine) Close() error {
	m.disk.Close()
	m.drop()
	bufferPool.Put(m.buffers)
	return nil
}
