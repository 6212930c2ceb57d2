//go:build !linux

package kernelfs

import (
	"errors"
	"math/rand/v2"
	"runtime"
)

func missing(Type) []string { return []string{"Linux, and this is " + runtime.GOOS} }

// Without an image there is no disk and no mount, so nothing reaches the others.
func format(Type, int64) (*Image, error) { return nil, errors.ErrUnsupported }

func (*Mount) mount(string, []string) error               { return errors.ErrUnsupported }
func (*Mount) leave() error                               { return errors.ErrUnsupported }
func (*Mount) sync() error                                { return errors.ErrUnsupported }
func (*Mount) commit() error                              { return errors.ErrUnsupported }
func (*Mount) writeBack(string, int64, int64) error       { return errors.ErrUnsupported }
func (*Mount) free() (int64, error)                       { return 0, errors.ErrUnsupported }
func (*Mount) dirtyPage(string, *rand.Rand) (int64, bool) { return 0, false }
func (*Disk) broken() error                               { return nil }
func detachAny(string) error                              { return nil }
