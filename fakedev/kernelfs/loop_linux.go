package kernelfs

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/fakedev/device"
)

// loopTries bounds how often another process may take a free loop device first.
const loopTries = 1000

func openFreeLoop() (*os.File, error) {
	control, err := os.OpenFile("/dev/loop-control", os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer control.Close()
	for try := 1; ; try++ {
		number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
		if err != nil {
			return nil, fmt.Errorf("finding a free loop device: %w", err)
		}
		// ENXIO is from one that has been taken since, and is being freed again.
		loop, err := os.OpenFile(fmt.Sprint("/dev/loop", number), os.O_RDWR, 0)
		if !errors.Is(err, unix.ENXIO) || try == loopTries {
			return loop, err
		}
	}
}

// attachLoop makes a block device of a file. The kernel frees the device once it is
// neither open nor mounted, and refuses to configure one that is in use.
func attachLoop(backing int, overlap bool) (*os.File, error) {
	config := unix.LoopConfig{Fd: uint32(backing), Size: device.SectorSize, Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR}}
	if overlap { // otherwise it waits for each read and write before it starts the next
		config.Info.Flags |= unix.LO_FLAGS_DIRECT_IO
	}
	for try := 1; ; try++ {
		loop, err := openFreeLoop()
		if err != nil {
			return nil, err
		}
		if err = unix.IoctlLoopConfigure(int(loop.Fd()), &config); err == nil {
			return loop, nil
		}
		loop.Close()
		if !errors.Is(err, unix.EBUSY) || try == loopTries {
			return nil, fmt.Errorf("configuring %s, which needs Linux 5.8 or later: %w", loop.Name(), err)
		}
	}
}
