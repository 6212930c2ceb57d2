package fusefs

import (
	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/fakedev/internal/fusemount"
)

func available() error { return fusemount.Available() }

func serve(fsys *faultfs.FS, dir string) (unmount func() error, swap func(*faultfs.FS) error, err error) {
	options := []string{"default_permissions"} // the kernel checks modes and owners
	if fusemount.Privileged() {
		options = append(options, "allow_other") // so that a server can drop to another user; see insiders
	}
	b := newBridge(fsys)
	unmount, err = fusemount.Serve(b, dir, serverOptions(), options...)
	return unmount, b.swap, err
}

// serverOptions leaves locks to the kernel, and its write-back cache off, so
// that every write(2) reaches the filesystem before it returns.
func serverOptions() *fuse.MountOptions {
	return &fuse.MountOptions{
		MaxBackground:            256, // write-back that a hook holds must not stall reads
		DisableReadDirPlus:       true,
		ExplicitDataCacheControl: true,
		// Or the kernel would ask for a file's capabilities before every write.
		ExtraCapabilities: fuse.CAP_HANDLE_KILLPRIV_V2,
	}
}

func detachIfOurs(dir string) error { return fusemount.DetachIfOurs(dir) }
