package kernelfs

import (
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/fakedev/device"
	"github.com/powercut/powercut/fakedev/internal/fusemount"
)

// maxRequestBytes keeps a packet to the relay from needing much contiguous memory.
const maxRequestBytes = 64 << 10

// filePrefix begins the name of every disk's file, which is how a loop device is known as ours.
const filePrefix = "powercut-disk-"

// server shows each of the process's disks as a file, in a FUSE filesystem that is in no
// folder. It refuses statfs and fallocate, so the loop device offers no discards.
type server struct {
	fuse.RawFileSystem
	root   int    // the mount
	prefix string // of this process's files; the node's number follows
	nodes  atomic.Uint64
	disks  sync.Map // by node, while its file is open
	socket int      // to the relay; a copy that go-fuse does not close
}

var errRelayEnded = errors.New("the process that relays the disk's requests was killed")

var theServer = sync.OnceValues(func() (*server, error) {
	connection, err := fusemount.OpenDevice()
	if err != nil {
		return nil, err
	}
	defer unix.Close(connection)
	s := &server{RawFileSystem: fuse.NewDefaultRawFileSystem(), prefix: filePrefix + rand.Text() + "-"}
	s.nodes.Store(fuse.FUSE_ROOT_ID)
	options := append(fusemount.DirectOptions(connection), "allow_other", fmt.Sprint("max_read=", maxRequestBytes))
	if s.root, err = mountNowhere("fuse", options); err != nil {
		return nil, err
	}
	socket, err := startRelay(connection, s.prefix)
	if err != nil {
		return nil, fmt.Errorf("starting the process that relays the disk's requests: %w", err)
	}
	if s.socket, err = unix.FcntlInt(uintptr(socket), unix.F_DUPFD_CLOEXEC, 0); err != nil {
		return nil, err
	}
	requests, err := fusemount.NewServer(s, socket, &fuse.MountOptions{
		// The queue is shared, so that it must have room for what hooks hold on all disks.
		MaxWrite: maxRequestBytes, MaxBackground: math.MaxUint16, ExtraCapabilities: fuse.CAP_ASYNC_DIO,
	})
	if err != nil {
		return nil, err
	}
	go requests.Serve()
	return s, nil
})

// attach makes a block device of a disk.
func (s *server) attach(d *Disk) (*os.File, error) {
	node := s.nodes.Add(1)
	s.disks.Store(node, d)
	backing, err := openAt(s.root, fmt.Sprint(s.prefix, node), unix.O_RDWR)
	if err != nil {
		s.disks.Delete(node)
		return nil, fmt.Errorf("opening the disk's file: %w", err)
	}
	defer unix.Close(backing)
	return attachLoop(backing, d.overlap)
}

func (s *server) disk(node uint64) (*Disk, bool) {
	entry, _ := s.disks.Load(node)
	d, ok := entry.(*Disk)
	return d, ok
}

func (s *server) describe(node uint64, out *fuse.Attr) fuse.Status {
	d, ok := s.disk(node)
	if !ok {
		return fuse.ENOENT
	}
	*out = fuse.Attr{Ino: node, Mode: unix.S_IFREG | 0o600, Nlink: 1, Size: uint64(d.info.Size)}
	return fuse.OK
}

func (s *server) Lookup(_ <-chan struct{}, _ *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	out.NodeId, _ = strconv.ParseUint(strings.TrimPrefix(name, s.prefix), 10, 64) // 0 is no disk
	out.SetAttrTimeout(time.Hour)
	return s.describe(out.NodeId, &out.Attr)
}

func (s *server) GetAttr(_ <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	out.SetTimeout(time.Hour)
	return s.describe(in.NodeId, &out.Attr)
}

func (*server) Open(_ <-chan struct{}, _ *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	out.OpenFlags = fuse.FOPEN_DIRECT_IO
	return fuse.OK
}

func (s *server) Release(_ <-chan struct{}, in *fuse.ReleaseIn) { s.disks.Delete(in.NodeId) }

func (s *server) Read(_ <-chan struct{}, in *fuse.ReadIn, buf []byte) (fuse.ReadResult, fuse.Status) {
	if status := s.serve(in.NodeId, device.Read, in.Offset, buf[:in.Size]); !status.Ok() {
		return nil, status // beside a result, go-fuse would ignore it
	}
	return fuse.ReadResultData(buf[:in.Size]), fuse.OK
}

func (s *server) Write(_ <-chan struct{}, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	return uint32(len(data)), s.serve(in.NodeId, device.Write, in.Offset, data)
}

func (s *server) Fsync(_ <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	return s.serve(in.NodeId, device.Fsync, 0, nil)
}

func (s *server) relayEnded() bool {
	fds := []unix.PollFd{{Fd: int32(s.socket)}}
	_, _ = unix.Poll(fds, 0) // it is not interrupted if there is an event
	return fds[0].Revents&unix.POLLHUP != 0
}

func (s *server) serve(node uint64, op device.Op, offset uint64, buf []byte) fuse.Status {
	if d, ok := s.disk(node); !ok || d.serve(op, int64(offset), buf) != nil {
		return fuse.EIO
	}
	return fuse.OK
}
