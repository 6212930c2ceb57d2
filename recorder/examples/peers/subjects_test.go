package peers

import (
	"io"
	"math/rand/v2"
	"os"
	"slices"

	pebble "github.com/cockroachdb/pebble/v2/vfs"

	"github.com/powercut/powercut/fakedev/faultfs"
)

// subject is what both filesystems can do.
type subject interface {
	create(name string) (file, error)
	open(name string) (file, error)
	size(name string) (int64, error)
	// list sorts the names, as ReadDir must, and counts them.
	list(dir string) (int, error)
	syncDir(name string) error
	crash(unsyncedPercent int) subject
	MkdirAll(name string, perm os.FileMode) error
	Rename(oldname, newname string) error
	Link(oldname, newname string) error
	Remove(name string) error
}

type file interface {
	io.ReadWriteCloser
	io.ReaderAt
	io.WriterAt
	Sync() error
}

var subjects = []struct {
	name  string
	empty func() subject
}{
	// MemFS keeps no log of calls either.
	{"faultfs", func() subject { return ours{faultfs.New(faultfs.WithoutCallLog())} }},
	{"pebble", func() subject { return theirs{pebble.NewCrashableMem()} }},
}

type ours struct{ *faultfs.FS }

func (s ours) create(name string) (file, error) {
	return s.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o644)
}

func (s ours) open(name string) (file, error) { return s.OpenFile(name, os.O_RDONLY, 0) }

func (s ours) size(name string) (int64, error) { return sizeOf(s.Stat(name)) }

func (s ours) list(dir string) (int, error) {
	entries, err := s.ReadDir(dir)
	return len(entries), err
}

func (s ours) syncDir(name string) error { return s.SyncDir(name) }

func (s ours) crash(percent int) subject {
	return ours{s.CrashWith(faultfs.CrashConfig{UnsyncedPercent: percent, Seed: 1})}
}

type theirs struct{ *pebble.MemFS }

func (s theirs) create(name string) (file, error) {
	return s.Create(name, pebble.WriteCategoryUnspecified)
}

func (s theirs) open(name string) (file, error) { return s.Open(name) }

func (s theirs) size(name string) (int64, error) { return sizeOf(s.Stat(name)) }

func (s theirs) list(dir string) (int, error) {
	names, err := s.List(dir)
	slices.Sort(names)
	return len(names), err
}

func (s theirs) syncDir(name string) error {
	dir, err := s.OpenDir(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

func (s theirs) crash(percent int) subject {
	return theirs{s.CrashClone(pebble.CrashCloneCfg{UnsyncedDataPercent: percent, RNG: rand.New(rand.NewPCG(1, 1))})}
}

func sizeOf(info os.FileInfo, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}
