//go:build linux

package conformance

import (
	"errors"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/fakedev/fusefs"
)

// throughFUSE has the caller make its system calls on a mount of faultfs at dir, as a program
// does under record --exec. That holds fusefs's translation of them to the kernel too.
func throughFUSE(profile faultfs.Profile, c *caller, dir string) subject {
	return subject{profile.String() + " through FUSE", func(s sequence, calls []call) (*faultfs.Pending, error) {
		fsys := faultfs.New(faultfs.WithProfile(profile), faultfs.WithoutCallLog())
		server, err := fusefs.Mount(fsys, dir)
		if err != nil {
			return nil, err
		}
		err = c.ask(request{Dir: dir, Calls: s.setup()})
		for i := 0; i < len(calls) && err == nil; i++ {
			r := request{dir, []call{calls[i]}, s.HoldOpen}
			if calls[i].Op == store { // the recorder may ask for a write-back at any moment
				r.Calls = append(r.Calls, call{Op: writeBack})
			}
			if calls[i].Op == evict {
				err = evictRange(fsys, calls[i])
			} else if calls[i].Op != failingFsync {
				err = c.ask(r)
			} else if failNextSync(fsys); c.ask(r) == nil {
				err = errors.New("the program did not hear that its fsync had failed")
			}
		}
		c.closeAll() // the recorder ends the program before it cuts
		return fsys.Pending(false), errors.Join(err, server.Unmount())
	}}
}
