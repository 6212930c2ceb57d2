package supervisor

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// pausedCall says which arguments of a call matter, by their index.
type pausedCall struct {
	file        int // the descriptor that it writes to, unless it changes a name
	changesName bool
	from, to    *pathArgs // of a rename or a link
}

// pathArgs is a path, and the descriptor of the directory that it starts from, if the call takes one.
type pathArgs struct{ dir, path int }

const noArg = -1

var betweenDirs = pausedCall{changesName: true, from: &pathArgs{0, 1}, to: &pathArgs{2, 3}}

// pausedCalls gets the older calls from the file of each machine that has them. Those files
// come before reaper_linux.go by name, so that is done when a reaper starts.
var pausedCalls = map[uint32]pausedCall{
	unix.SYS_WRITE: {}, unix.SYS_WRITEV: {}, unix.SYS_PWRITE64: {}, unix.SYS_PWRITEV: {}, unix.SYS_PWRITEV2: {},
	unix.SYS_FTRUNCATE: {}, unix.SYS_SENDFILE: {}, unix.SYS_COPY_FILE_RANGE: {file: 2},
	unix.SYS_UNLINKAT: {changesName: true}, unix.SYS_RENAMEAT2: betweenDirs, unix.SYS_LINKAT: betweenDirs,
}

// wait tells the parent of a call, and waits for leave to go on.
func (i *interceptor) wait(n *notification, call pausedCall) {
	var from, to string
	if call.from != nil {
		from, to = i.resolve(n, *call.from), i.resolve(n, *call.to)
	}
	i.ask(pausedNews, []byte(from+"\x00"+to))
}

// ask tells the parent some news, and waits for its answer.
func (i *interceptor) ask(kind byte, body []byte) {
	i.pause.Lock()
	defer i.pause.Unlock()
	i.tell(kind, body)
	<-i.resumed
}

func (i *interceptor) resume() {
	select {
	case i.resumed <- struct{}{}:
	default:
	}
}

// resolve returns the name within the mount of a call's path, or "" if it has none.
func (i *interceptor) resolve(n *notification, args pathArgs) string {
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", n.pid))
	if err != nil {
		return ""
	}
	defer memory.Close()
	text := make([]byte, unix.PathMax)
	count, _ := memory.ReadAt(text, int64(n.args[args.path])) // it may end before that much
	text, _, _ = bytes.Cut(text[:count], []byte{0})
	path := strings.TrimRight(string(text), "/")
	switch {
	case filepath.IsAbs(path):
	case args.dir == noArg || int32(n.args[args.dir]) == unix.AT_FDCWD:
		path = fmt.Sprintf("/proc/%d/cwd/%s", n.pid, path)
	default:
		path = fmt.Sprintf("/proc/%d/fd/%d/%s", n.pid, int32(n.args[args.dir]), path)
	}
	dir, base := filepath.Split(path)
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return ""
	}
	if name, inside := strings.CutPrefix(filepath.Join(dir, base), i.dir+"/"); inside {
		return name
	}
	return ""
}
