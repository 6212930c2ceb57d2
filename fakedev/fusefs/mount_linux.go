package fusefs

import (
	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/fakedev/internal/fusemount"
)

func available() error { return fusemount.Available() }

func serve(fsys *faultfs.FS, dir string) (unmount func() error, err error) {
	return fusemount.Serve(newBridge(fsys), dir, serverOptions())
}

// serverOptions leaves locks to the kernel, and its write-back cache off, so
// that every write(2) reaches the filesystem before it returns.
func serverOptions() *fuse.MountOptions {
	return &fuse.MountOptions{
		MaxBackground:            256, // write-back that a hook holds must not stall reads
		DisableXAttrs:            true,
		DisableReadDirPlus:       true,
		ExplicitDataCacheControl: true,
	}
}

func detachIfOurs(dir string) error { return fusemount.DetachIfOurs(dir) }
