package kernelfs

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/fakedev/device"
	"github.com/powercut/powercut/fakedev/disk"
)

// findMkfs also looks where a PATH that sudo has kept does not.
func findMkfs(t Type) (path string, err error) {
	for _, dir := range mkfsFolders {
		if path, err = exec.LookPath(filepath.Join(dir, "mkfs."+string(t))); err == nil {
			break
		}
	}
	return path, err
}

var mkfsFolders = []string{"", "/usr/sbin", "/sbin"}

// format runs mkfs on a sparse file in memory, and copies that to a disk.
func format(t Type, size int64) (*Image, error) {
	if size <= 0 || size%device.SectorSize != 0 {
		return nil, fmt.Errorf("the size must be a positive multiple of %d", device.SectorSize)
	}
	fd, err := unix.MemfdCreate("powercut-mkfs", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "image")
	defer file.Close()
	mkfs, err := findMkfs(t)
	if err = errors.Join(err, file.Truncate(size)); err != nil {
		return nil, err
	}
	cmd := exec.Command(mkfs, slices.Concat(recipes[t].mkfsFlags, []string{"-q", fdPath(3)})...)
	cmd.ExtraFiles = []*os.File{file}
	if output, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s: %w: %s", mkfs, err, bytes.TrimSpace(output))
	}

	blank := &Image{fs: t, media: disk.New(disk.Config{Size: size, VolatileCache: true}, rand.New(rand.NewPCG(0, 0)))}
	d := blank.Disk(Config{})
	if err := d.load(file); err != nil {
		return nil, err
	}
	// The first mount also does what later ones need not, such as building btrfs's UUID tree.
	m, err := d.Mount("", "")
	if err != nil {
		return nil, err
	}
	if t == Ext4 {
		err = os.Remove(filepath.Join(m.Dir(), "lost+found"))
	}
	if err = errors.Join(err, m.Sync(), m.Unmount()); err != nil {
		return nil, err
	}
	return d.Snapshot(false).Whole(), nil
}

// load writes to the disk what is not a hole in the file.
func (d *Disk) load(file *os.File) error {
	buf := make([]byte, maxRequestBytes)
	for offset := int64(0); ; offset += maxRequestBytes {
		var err error
		if offset, err = file.Seek(offset, unix.SEEK_DATA); errors.Is(err, unix.ENXIO) {
			return d.serve(device.Fsync, 0, nil)
		} else if err != nil {
			return err
		}
		n, err := file.Read(buf)
		if err == nil {
			err = d.serve(device.Write, offset, buf[:n])
		}
		if err != nil {
			return err
		}
	}
}
