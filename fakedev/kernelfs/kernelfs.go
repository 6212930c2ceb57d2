// Package kernelfs runs the Linux kernel's own ext4, XFS or btrfs on a simulated
// [disk.Disk], so that the power can be cut between any two block requests.
//
//	program -> filesystem -> loop device -> FUSE -> relay process -> Hook -> disk
//
// A filesystem goes round this cycle:
//
//	Format -> Image -> Disk, which is mounted -> Snapshot -> a choice -> Image
//
// A request has at most 64 KiB. The disk takes no discards, and
// the kernel writes zeros itself. A loop device has no forced unit access, so the kernel
// follows such a write with a flush.
//
// The process that mounts may use the mount too, through system calls. It must not
// touch a mapping of a file there, or start a child there: Go cannot suspend a goroutine
// that waits in either, so the next garbage collection would stop the disk for good.
// However the process ends, its mounts and loop devices go with it.
package kernelfs

import (
	"fmt"
	"slices"
	"strings"
)

// Type is a filesystem, by the kernel's name for it.
type Type string

// The filesystems.
const (
	Ext4  Type = "ext4"
	XFS   Type = "xfs"
	Btrfs Type = "btrfs"
)

// Types lists the filesystems.
func Types() []Type { return []Type{Ext4, XFS, Btrfs} }

// recipe is how to make and mount one type.
type recipe struct {
	debianPackage string
	mkfsFlags     []string
	mountOptions  []string
}

var recipes = map[Type]recipe{
	// Left to the kernel, the zeroing of inode tables would go on in the background.
	Ext4: {"e2fsprogs", []string{"-F", "-b", "4096", "-T", "default", "-e", "continue", "-E", "lazy_itable_init=0"}, nil},
	// Copies of an image share its UUID. For btrfs, see btrfs.go.
	XFS:   {"xfsprogs", []string{"-s", "size=4096"}, []string{"nouuid"}},
	Btrfs: {"btrfs-progs", []string{"--sectorsize", "4096", "--csum", "crc32c"}, nil},
}

// Available returns nil if this process can format and mount the type, and else names
// all that it lacks.
func Available(t Type) error {
	if !slices.Contains(Types(), t) {
		return fmt.Errorf("unknown kernel filesystem %q: the choices are %v", t, Types())
	}
	if lacks := missing(t); len(lacks) > 0 {
		return fmt.Errorf("the kernel's %s needs %s", t, strings.Join(lacks, "; and "))
	}
	return nil
}

// CheckOptions refuses mount options, separated by commas, that would reach beyond the
// simulated disk. The kernel judges the others when it mounts.
func CheckOptions(options string) error {
	for option := range strings.SplitSeq(options, ",") {
		switch key, value, _ := strings.Cut(option, "="); {
		case slices.Contains([]string{"source", "device", "journal_dev", "journal_path", "logdev", "rtdev"}, key):
			return fmt.Errorf("the mount option %s names another device, and only the simulated disk may be used", option)
		case value == "panic":
			return fmt.Errorf("the mount option %s would halt this machine at a simulated error", option)
		}
	}
	return nil
}
