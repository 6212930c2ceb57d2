// Package volume is what a file store runs on: a filesystem that can be mounted, cut
// off from the power, left behind by a killed process, and exported.
package volume

import (
	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/fakedev/fusefs"
	"github.com/powercut/powercut/fakedev/vfs"
	"github.com/powercut/powercut/recorder/internal/drive"
	"github.com/powercut/powercut/recorder/internal/workload"
)

// Volume is one state of a filesystem. Cut and Kill return copies, without the hook.
type Volume interface {
	// FS is the way in for a store in this process, and Mount for a program.
	FS() vfs.FS
	Mount(dir string) (unmount func() error, err error)
	// Watch shows every call to a hook, which may hold it or fail it.
	Watch(faultfs.Hook)
	// Cut returns what a power cut leaves, and what it takes.
	Cut(cut workload.Cut, seed uint64) (Volume, drive.Losses)
	// Kill returns what the next process finds if this one dies now. See [Kernel.Kill] for its limits.
	Kill() Volume
	// Evict is Kill, without the pages that a failed sync left clean but unwritten. If
	// there are none, it returns the volume itself.
	Evict() Volume
	// Export writes the files to a real folder.
	Export(dir string) error
	// Retains estimates the memory that only this copy keeps alive, once the original has
	// had that many bytes written to it.
	Retains(written int64) int64
}

// New returns an empty volume.
func New(o Options) Volume {
	if o.FS.IsKernel() {
		return &Kernel{options: o}
	}
	return simulated{newFS(o)}
}

func newFS(o Options) *faultfs.FS {
	options := []faultfs.Option{faultfs.WithProfile(o.FS.Profile), faultfs.WithoutCallLog()}
	if o.Lying {
		options = append(options, faultfs.WithLyingSync())
	}
	return faultfs.New(options...)
}

// simulated is a volume on the fault filesystem.
type simulated struct{ fsys *faultfs.FS }

func (v simulated) FS() vfs.FS              { return v.fsys }
func (v simulated) Watch(hook faultfs.Hook) { v.fsys.SetHook(hook) }
func (v simulated) Kill() Volume            { return simulated{v.fsys.Kill()} }
func (v simulated) Export(dir string) error { return v.fsys.Export(dir) }

func (v simulated) Evict() Volume {
	if next := v.fsys.Kill(); next.Evict() {
		return simulated{next}
	}
	return v
}

func (v simulated) Mount(dir string) (func() error, error) {
	server, err := fusefs.Mount(v.fsys, dir)
	return server.Unmount, err
}

func (v simulated) Cut(cut workload.Cut, seed uint64) (Volume, drive.Losses) {
	next, lost := v.fsys.CrashReport(faultfs.CrashConfig{UnsyncedPercent: cut.Survival, Sectors: cut.Scatter, Spare: cut.Spare, Seed: seed})
	var losses drive.Losses
	for _, loss := range lost {
		losses.Add(loss.Index, LossFact(loss))
	}
	return simulated{next}, losses
}

func (v simulated) Retains(written int64) int64 {
	used, _ := v.fsys.Usage()
	return min(used, written)
}
