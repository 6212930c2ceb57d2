package volume

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/powercut/powercut/fakedev/kernelfs"
)

// The size of a kernel filesystem's disk. Only what is written takes memory.
const defaultDiskGiB, maxDiskGiB = 16, 1024

// Options is every setting of the simulated devices. It goes from the flags through a
// history's header to the device in one piece.
type Options struct {
	FS    Filesystem `json:"fs,omitzero"`
	Lying bool       `json:"lying_disk,omitzero"`
	// These are for a kernel filesystem only.
	MountOptions string `json:"mount_options,omitempty"`
	DiskGiB      int    `json:"disk_gib,omitzero"` // 0 is the default
}

// AddFlags lets a command line set the options, but for FS: a sweep has [Filesystems].
func (o *Options) AddFlags(f *pflag.FlagSet) {
	f.StringVar(&o.MountOptions, "mount-options", "", "mount a kernel filesystem with the options in `LIST`, as for mount -o")
	f.IntVar(&o.DiskGiB, "disk-gib", 0, fmt.Sprintf("give a kernel filesystem a disk of `N` GiB (default %d)", defaultDiskGiB))
	f.BoolVar(&o.Lying, "lying-disk", false, "the device acknowledges syncs without doing them")
}

// On returns those of the options that apply to a filesystem.
func (o Options) On(f Filesystem) Options {
	if o.FS = f; !f.IsKernel() {
		o.MountOptions, o.DiskGiB = "", 0
	}
	return o
}

// Check says what is wrong with the options, or what this machine lacks for them.
func (o Options) Check() error {
	switch {
	case !o.FS.IsKernel() && o != o.On(o.FS):
		return errors.New("--mount-options and --disk-gib need a kernel filesystem, such as --fs kernel:ext4")
	case !o.FS.IsKernel():
		return nil
	case o.DiskGiB < 0 || o.DiskGiB > maxDiskGiB:
		return fmt.Errorf("--disk-gib must be from 1 to %d", maxDiskGiB)
	}
	return cmp.Or(kernelfs.CheckOptions(o.MountOptions), kernelfs.Available(o.FS.Kernel))
}

func (o Options) diskBytes() int64 { return int64(cmp.Or(o.DiskGiB, defaultDiskGiB)) << 30 }
