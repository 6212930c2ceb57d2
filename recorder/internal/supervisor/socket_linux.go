package supervisor

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// newSocket makes a descriptor wait in Go's poller. A blocking call would keep its
// thread until the runtime noticed, which on one core takes up to 10 ms.
func newSocket(fd int) (*os.File, error) {
	err := unix.SetNonblock(fd, true)
	return os.NewFile(uintptr(fd), "supervisor"), err
}

// sendFiles sends a packet with copies of some files, which it puts in blocking mode.
func sendFiles(socket *os.File, packet []byte, files ...*os.File) error {
	var fds []int
	for _, file := range files {
		fds = append(fds, int(file.Fd()))
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	waitErr := raw.Write(func(fd uintptr) bool {
		err = unix.Sendmsg(int(fd), packet, unix.UnixRights(fds...), nil, unix.MSG_NOSIGNAL)
		return !errors.Is(err, unix.EAGAIN)
	})
	return errors.Join(waitErr, err)
}

// order is a packet for the reaper, with the descriptors that came with it.
type order struct {
	kind    byte
	command string
	fds     []int
}

func receiveOrder(socket *os.File, buffer []byte) (o order, err error) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return o, err
	}
	var n, controlBytes int
	control := make([]byte, unix.CmsgSpace(3*4))
	waitErr := raw.Read(func(fd uintptr) bool {
		n, controlBytes, _, _, err = unix.Recvmsg(int(fd), buffer, control, unix.MSG_CMSG_CLOEXEC)
		return !errors.Is(err, unix.EAGAIN)
	})
	if err = errors.Join(waitErr, err); err != nil || n == 0 {
		return o, errors.Join(err, io.EOF)
	}
	o.kind, o.command = buffer[0], string(buffer[1:n])
	messages, err := unix.ParseSocketControlMessage(control[:controlBytes])
	if len(messages) > 0 {
		o.fds, err = unix.ParseUnixRights(&messages[0])
	}
	return o, err
}

func encodeStatus(status syscall.WaitStatus) []byte {
	return binary.NativeEndian.AppendUint32(nil, uint32(status))
}

func decodeStatus(b []byte) Status { return Status{syscall.WaitStatus(binary.NativeEndian.Uint32(b))} }
