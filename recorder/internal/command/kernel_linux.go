package command

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/powercut/powercut/fakedev/device"
	"github.com/powercut/powercut/fakedev/disk"
	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/fakedev/kernelfs"
	"github.com/powercut/powercut/fakedev/pending"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/internal/explore"
	"github.com/powercut/powercut/recorder/internal/supervisor"
	"github.com/powercut/powercut/recorder/internal/volume"
)

// runOnKernel traces a run by its block requests. Left alone, the kernel would send none for
// what is not synced. So its journal is committed between the command's calls, which sends
// names ahead of bytes, and everything else is written after the exit.
func (s *shell) runOnKernel(ctx context.Context, w *worker, t *explore.Trace) (err error) {
	pausing, err := supervisor.NewPausing(w.environment()...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, pausing.Close()) }()
	d := s.image.Disk(kernelfs.Config{Lying: s.Options.Lying})
	mount, err := w.mount(d)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, mount.Unmount()) }()
	snapshot := func() explore.Moment { return &kernelMoment{shell: s, snapshot: d.Snapshot(true)} }
	p := process{command: s.Config.Run, output: t, timeout: s.Timeout, stirred: new(atomic.Bool)}
	d.Watch(func(r disk.Request) bool {
		p.stirred.Store(true)
		w.output.drain()
		call := volume.DiskCall(r)
		return t.Concerns(call.Op) && t.Call(call, snapshot).Err != nil
	})
	// After an injected error these calls may fail, as the kernel's own would.
	pauses := 0
	p.paused = func(pause supervisor.Pause) {
		const everyOne = 256 // and after that, ever fewer
		if pauses++; pauses%(1+pauses/everyOne) == 0 {
			_ = mount.Commit()
		}
		if p.stirred.Store(true); pause.From != "" && pause.To != "" && s.Config.Verify == "" {
			notePlaced(t, mount.Dir(), pause)
		}
	}
	exit, err := w.run(ctx, pausing, p)
	t.Exited(exit)
	_ = mount.Commit()
	names, _ := volume.RegularFiles(mount.Dir())
	for _, name := range names {
		_ = mount.WriteBack(name, 0, 0)
	}
	_ = mount.Commit()
	d.Watch(nil) // the rest moves what the journal has already, and changes no file
	_ = mount.Sync()
	t.End(snapshot())
	return err
}

// notePlaced tells t what a rename is about to put in place, if there is such a file.
func notePlaced(t *explore.Trace, dir string, rename supervisor.Pause) {
	from, copied := filepath.Join(dir, rename.From), faultfs.New(faultfs.WithoutCallLog())
	info, err := os.Lstat(from)
	switch {
	case err != nil:
	case info.IsDir():
		if copied.Import(from) == nil {
			for name, s := range copied.Summaries(".") {
				t.Placed(path.Join(rename.To, name), s)
			}
		}
	case copyFile(copied, from, info.Mode()) == nil:
		for _, s := range copied.Summaries("copy") {
			t.Placed(rename.To, s)
		}
	}
}

func copyFile(to *faultfs.FS, from string, mode fs.FileMode) error {
	if !mode.IsRegular() {
		target, err := os.Readlink(from)
		return errors.Join(err, to.Symlink(target, "copy"))
	}
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	file, err := to.OpenFile("copy", os.O_WRONLY|os.O_CREATE, mode)
	if err == nil {
		_, err = file.Write(data)
	}
	return err
}

// read returns the files that the kernel finds on an image.
func (s *shell) read(image *kernelfs.Image) (*faultfs.FS, error) {
	mount, err := image.Disk(kernelfs.Config{}).Mount("", s.Options.MountOptions)
	if err != nil {
		return nil, err
	}
	files := faultfs.New(faultfs.WithoutCallLog())
	return files, errors.Join(files.Import(mount.Dir()), mount.Unmount())
}

// kernelMoment is an [explore.Moment] of the disk below a kernel filesystem.
type kernelMoment struct {
	shell    *shell
	mu       sync.Mutex
	snapshot *kernelfs.Snapshot
}

func (m *kernelMoment) Cost() int {
	const sectorTable = 500
	return sectorTable + len(m.snapshot.Items)
}

func (m *kernelMoment) Unsynced() *explore.Unsynced {
	const mountWork, bytesPerWork = 15_000, 500
	bytes, _ := m.shell.start.Usage() // every state is read whole
	u := &explore.Unsynced{Order: m.snapshot.Order, Work: mountWork + int(bytes/bytesPerWork), Apply: m.apply}
	for i, item := range m.snapshot.Items {
		if i == 0 || item.Number != m.snapshot.Items[i-1].Number {
			u.Changes = append(u.Changes, explore.Change{Call: volume.DiskFact(item.Request)})
		}
		// A full cache makes its oldest write durable, with no flush.
		u.Base, u.IDs = m.snapshot.Items[0].Number, append(u.IDs, xxh3.HashSeed(nil, item.Number<<32+uint64(item.Sector)))
		c := &u.Changes[len(u.Changes)-1]
		c.Parts = append(c.Parts, explore.Part{Item: i, End: (item.Sector + 1) * device.SectorSize})
	}
	return u
}

func (m *kernelMoment) apply(choice pending.Choice) (explore.State, []histories.Loss, error) {
	m.mu.Lock()
	image, lost, err := m.snapshot.Apply(choice)
	m.mu.Unlock()
	if err != nil {
		return explore.State{}, nil, err
	}
	files, err := m.shell.read(image)
	return explore.State{Files: files, Image: image}, volume.DiskLosses(lost).Facts, err
}
