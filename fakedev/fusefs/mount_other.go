//go:build !linux

package fusefs

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/powercut/powercut/fakedev/faultfs"
)

func available() error {
	return fmt.Errorf("%w: FUSE mounts need Linux, and this is %s: use a Linux machine or VM with the fuse3 package",
		errors.ErrUnsupported, runtime.GOOS)
}

func serve(*faultfs.FS, string) (func() error, func(*faultfs.FS) error, error) {
	return nil, nil, available()
}

func detachIfOurs(string) error { return nil }
