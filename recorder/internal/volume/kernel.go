package volume

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/powercut/powercut/fakedev/disk"
	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/fakedev/kernelfs"
	"github.com/powercut/powercut/fakedev/pending"
	"github.com/powercut/powercut/fakedev/vfs"
	"github.com/powercut/powercut/recorder/internal/drive"
	"github.com/powercut/powercut/recorder/internal/start"
	"github.com/powercut/powercut/recorder/internal/workload"
)

// Kernel is a volume on one of the kernel's filesystems. Its hook sees the disk's requests
// as reads, writes and syncs, from the end of the mount's recovery on.
type Kernel struct {
	options Options
	seed    uint64          // for the disk
	image   *kernelfs.Image // what it began as; nil for an empty filesystem
	disk    *kernelfs.Disk  // once it has been mounted
	hook    faultfs.Hook

	mount   *kernelfs.Mount // while it is mounted
	mounted time.Time
}

// LoadImage is [Load] for a kernel filesystem.
func LoadImage(o Options, files string) (*kernelfs.Image, error) {
	if files == "" {
		return kernelfs.Format(o.FS.Kernel, o.diskBytes())
	}
	// A mount in no folder is reached by a link, through which the copy sets no owner.
	private, err := os.MkdirTemp("", "powercut-load-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(private)
	k, dir := &Kernel{options: o}, filepath.Join(private, "mnt")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	defer os.Remove(dir)
	unmount, err := k.Mount(dir)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(start.CopyInto(dir, files), k.mount.Sync(), unmount()); err != nil {
		return nil, fmt.Errorf("loading the starting files: %w", err)
	}
	return k.onDisk(), nil
}

// FS is nil. A store in this process could not be killed, and the page cache cannot be
// copied for its successor.
func (*Kernel) FS() vfs.FS { return nil }

// onDisk returns all that has reached the disk, or nil for an empty filesystem.
func (k *Kernel) onDisk() *kernelfs.Image {
	if k.disk == nil {
		return k.image
	}
	return k.disk.Snapshot(false).Whole()
}

// Mount lets the kernel recover, with no hook: that is not the store's work, so no error
// may meet it. Unmounting fails if the store may have run out of space.
func (k *Kernel) Mount(dir string) (unmount func() error, err error) {
	image := k.onDisk()

	if image == nil {
		if image, err = kernelfs.Format(k.options.FS.Kernel, k.options.diskBytes()); err != nil {
			return nil, err
		}
	}
	k.disk = image.Disk(kernelfs.Config{Lying: k.options.Lying, Seed: k.seed, Overlap: true})
	mount, err := k.disk.Mount(dir, k.options.MountOptions)
	if err != nil {
		return nil, err
	}
	k.mount, k.mounted = mount, time.Now()
	k.Watch(k.hook)
	return func() error {
		k.Watch(nil)
		k.mount = nil
		if free, err := mount.Free(); err == nil && free < k.options.diskBytes()/8 { // one that has failed may not tell
			return errors.Join(k.TooSmall("it is nearly full"), mount.Unmount())
		}
		return mount.Unmount()
	}, nil
}

// TooSmall returns the error for a sign that the disk lacks space, which is no fault of the store's.
func (k *Kernel) TooSmall(sign string) error {
	return fmt.Errorf("the simulated disk of %s is too small for this store, so raise --disk-gib: %s", humanize.IBytes(uint64(k.options.diskBytes())), sign)
}

// Watch shows the hook each request before it takes effect. EIO is the only error that a
// disk can give, so any other lets the request through.
func (k *Kernel) Watch(hook faultfs.Hook) {
	switch k.hook = hook; {
	case k.mount == nil:
	case hook == nil:
		k.disk.Watch(nil)
	default:
		k.disk.Watch(func(r disk.Request) bool { return errors.Is(hook.Before(DiskCall(r)).Err, syscall.EIO) })
	}
}

// Cut returns what the disk keeps. What was only in the page cache goes without a fact.
func (k *Kernel) Cut(cut workload.Cut, seed uint64) (Volume, drive.Losses) {
	snapshot := k.disk.Snapshot(cut.Scatter)
	choice := snapshot.Draw(disk.Cut{SurvivalPercent: cut.Survival, Spare: cut.Spare}, rand.New(rand.NewPCG(seed, 0)))
	if k.options.Lying {
		keepOldest(choice)
		snapshot.Prune(choice)
	}
	image, lost, err := snapshot.Apply(choice)
	if err != nil {
		panic(err) // a drawn choice is legal
	}
	return &Kernel{options: k.options, seed: seed, image: image}, DiskLosses(lost)
}

// keepOldest lands as many sectors as the choice does, but in the order of their writing.
// A disk that lied and also reordered would wreck the filesystem, and test no store.
func keepOldest(choice pending.Choice) {
	kept := len(slices.DeleteFunc(slices.Clone(choice), func(lands bool) bool { return !lands }))
	for i := range choice {
		choice[i] = i < kept
	}
}

// Kill returns a copy. Once a program has used the mount, the page cache is part of that,
// which only reading the files can copy. So the copy is then good only for Export, and
// nil if the files are large.
func (k *Kernel) Kill() Volume {
	const most = 2 << 20
	if k.mount == nil || k.hook == nil {
		return &Kernel{options: k.options, seed: k.seed, image: k.onDisk()}
	}
	fsys := faultfs.New(faultfs.WithoutCallLog())
	if !smallerThan(k.mount.Dir(), most) || fsys.Import(k.mount.Dir()) != nil {
		return nil
	}
	return simulated{fsys}
}

// Evict returns the volume itself: after an error it is cut and mounted afresh instead.
func (k *Kernel) Evict() Volume { return k }

// Export mounts a copy, and writes the files as the fault filesystem would.
func (k *Kernel) Export(dir string) error {
	other, fsys := &Kernel{options: k.options, image: k.onDisk()}, faultfs.New(faultfs.WithoutCallLog())
	unmount, err := other.Mount("")
	if err != nil {
		return err
	}
	if err := errors.Join(fsys.Import(other.mount.Dir()), unmount()); err != nil {
		return err
	}
	return fsys.Export(dir)
}

// Retains adds what a mount writes before any hook sees it.
func (*Kernel) Retains(written int64) int64 { return written + 512<<10 }
