package command

import (
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/powercut/powercut/recorder/internal/explore"
)

// capture is the pipe that one command after another prints to. A goroutine keeps it from
// filling up, and drain gets all that has been printed up to a moment.
type capture struct {
	ours, theirs *os.File
	raw          syscall.RawConn
	flooded      chan struct{} // gets a value when a command has printed too much
	stirred      atomic.Bool

	mu     sync.Mutex
	to     io.Writer
	count  int
	buffer [32 << 10]byte
}

func newCapture() (c *capture, err error) {
	c = &capture{flooded: make(chan struct{}, 1), to: io.Discard}
	if c.ours, c.theirs, err = os.Pipe(); err != nil {
		return nil, err
	}
	if c.raw, err = c.ours.SyscallConn(); err != nil {
		return nil, err
	}
	go func() {
		_ = c.raw.Read(func(uintptr) bool { // until it is closed
			c.drain()
			return false
		})
	}()
	return c, nil
}

// begin sends what is printed from now on to a writer.
func (c *capture) begin(to io.Writer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.to, c.count = to, 0
	select {
	case <-c.flooded:
	default:
	}
}

func (c *capture) drain() {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.raw.Control(func(fd uintptr) { // fails once it is closed
		// A command that prints without end must not keep a caller here.
		for limit := max(c.count, explore.MaxOutput) + 1<<20; c.count < limit; {
			n, _ := syscall.Read(int(fd), c.buffer[:]) // it does not block
			if n <= 0 {
				return
			}
			c.stirred.Store(true)
			if c.count += n; c.count <= explore.MaxOutput {
				_, _ = c.to.Write(c.buffer[:n]) // it takes that much
			} else if len(c.flooded) == 0 {
				c.flooded <- struct{}{}
			}
		}
	})
}

func (c *capture) isFlooded() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.count > explore.MaxOutput
}

func (c *capture) close() error { return errors.Join(c.theirs.Close(), c.ours.Close()) }
