package kernelfs

import (
	cryptorand "crypto/rand"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/powercut/powercut/fakedev/device"
	"github.com/powercut/powercut/fakedev/disk"
)

// Config describes a disk, which always has a volatile cache.
type Config struct {
	Lying bool   // a flush succeeds and does nothing
	Seed  uint64 // decides what a failed write leaves
	// Overlap lets several requests be in flight, so that others can overtake one that is
	// held. Nothing overtakes a flush.
	Overlap bool
}

// Hook sees each read, write and flush before it takes effect, and says whether it
// fails. It may hold the request by not returning. Without [Config.Overlap], no other
// request starts meanwhile. It may take a snapshot, in which a held write is in flight.
//
// A failed write may land in part. A failed flush does nothing: if it dropped what is
// cached, the kernel could not tell the programs whose files that was.
type Hook func(disk.Request) (fail bool)

// Disk is a copy of an image with the power on. It can be mounted once, and is safe for
// concurrent use.
type Disk struct {
	fs      Type
	overlap bool
	info    device.Info
	id      btrfsID
	used    atomic.Bool // it has been mounted

	mu        sync.Mutex
	completed sync.Cond // a request has
	simulated *disk.Disk
	hook      Hook
	unhooked  chan struct{} // closed when the hook is replaced
}

// Disk returns a new disk with the image's content. The two share their memory.
func (i *Image) Disk(cfg Config) *Disk {
	i.mu.Lock()
	defer i.mu.Unlock()
	simulated := i.media.Copy(cfg.Lying, rand.New(rand.NewPCG(cfg.Seed, 0)))
	d := &Disk{fs: i.fs, overlap: cfg.Overlap, info: simulated.Info(), simulated: simulated, unhooked: make(chan struct{})}
	d.completed.L = &d.mu
	_, _ = cryptorand.Read(d.id[:]) // never fails
	return d
}

// Watch sets the hook, or with nil removes it. A request that the old hook holds goes
// through at once, whatever that hook says later.
func (d *Disk) Watch(hook Hook) {
	d.mu.Lock()
	defer d.mu.Unlock()
	close(d.unhooked)
	d.hook, d.unhooked = hook, make(chan struct{})
}

// Snapshot lists what a power cut could take now. A cached write lands whole and a held
// one as a prefix, or with scatter either as any subset of its sectors.
func (d *Disk) Snapshot(scatter bool) *Snapshot {
	d.mu.Lock()
	defer d.mu.Unlock()
	frozen := d.simulated.Pending(scatter)
	return &Snapshot{frozen.List, d.fs, frozen}
}

// serve takes one of the kernel's requests past the hook to the disk.
func (d *Disk) serve(op device.Op, offset int64, buf []byte) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer d.completed.Broadcast()
	// A program's direct I/O can write one sector twice at once, which the disk refuses.
	for !d.overlap && !d.simulated.Idle() || op == device.Write && d.simulated.Writing(offset, int64(len(buf))) {
		d.completed.Wait()
	}
	d.simulated.Queue().Submit(device.Request{Device: d.info.ID, Op: op, Offset: offset, Buf: buf, Done: func(result error) { err = result }})
	if misuse := d.simulated.Misuse(); misuse != nil {
		return misuse
	}
	request := disk.Request{Number: d.simulated.Requests(), Op: op, Offset: offset, Length: int64(len(buf))}
	d.simulated.Complete(request.Number, d.hook != nil && d.ask(request))
	if op == device.Read && d.fs == Btrfs {
		d.id.stamp(buf, offset)
	}
	return err
}

// ask unlocks the disk until the hook has answered or been replaced.
func (d *Disk) ask(request disk.Request) (fail bool) {
	hook, unhooked, answer := d.hook, d.unhooked, make(chan bool, 1)
	d.mu.Unlock()
	defer d.mu.Lock()
	go func() { answer <- hook(request) }()
	select {
	case fail = <-answer:
	case <-unhooked:
	}
	return fail
}
