package kernelfs_test

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/fakedev/device"
	"github.com/powercut/powercut/fakedev/disk"
	"github.com/powercut/powercut/fakedev/kernelfs"
	"github.com/powercut/powercut/fakedev/pending"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func get[T any](value T, err error) T {
	check(err)
	return value
}

func empty(t testing.TB, fs kernelfs.Type) *kernelfs.Image {
	t.Helper()
	if err := kernelfs.Available(fs); err != nil && os.Getenv("POWERCUT_NO_SKIP") != "1" {
		t.Skip(err)
	}
	return get(kernelfs.Format(fs, kernelfs.DefaultSize))
}

func onEach(t *testing.T, test func(*testing.T, *kernelfs.Image)) {
	for _, fs := range kernelfs.Types() {
		t.Run(string(fs), func(t *testing.T) { test(t, empty(t, fs)) })
	}
}

func mount(t *testing.T, image *kernelfs.Image) (*kernelfs.Disk, *kernelfs.Mount) {
	d := image.Disk(kernelfs.Config{})
	m := get(d.Mount("", ""))
	t.Cleanup(func() { check(m.Unmount()) })
	return d, m
}

func write(m *kernelfs.Mount, name, data string, flags int) error {
	f := get(os.OpenFile(filepath.Join(m.Dir(), name), os.O_CREATE|os.O_WRONLY|flags, 0o644))
	_, err := f.WriteString(data)
	return errors.Join(err, f.Close())
}

func files(image *kernelfs.Image) map[string]string {
	m := get(image.Disk(kernelfs.Config{}).Mount("", ""))
	defer func() { check(m.Unmount()) }()
	found := map[string]string{}
	for _, entry := range get(os.ReadDir(m.Dir())) {
		found[entry.Name()] = string(get(os.ReadFile(filepath.Join(m.Dir(), entry.Name()))))
	}
	return found
}

// durable returns the image in which nothing that is pending has landed.
func durable(d *kernelfs.Disk) *kernelfs.Image {
	s := d.Snapshot(false)
	image, _, err := s.Apply(make(pending.Choice, len(s.Items)))
	return get(image, err)
}

func TestACutKeepsWhatWasSynced(t *testing.T) {
	onEach(t, func(t *testing.T, image *kernelfs.Image) {
		d, m := mount(t, image)
		check(write(m, "synced", "kept", os.O_SYNC))
		check(write(m, "unsynced", "lost", 0))
		if got := files(durable(d)); got["synced"] != "kept" || got["unsynced"] != "" {
			t.Errorf("after the cut: %q", got)
		}
		check(m.Unmount())
		if got := files(durable(d)); got["unsynced"] != "lost" {
			t.Errorf("after the unmount: %q", got)
		}
		if got := files(image); len(got) > 0 {
			t.Errorf("the empty image has %q", got)
		}
	})
}

func TestALyingDiskKeepsNothing(t *testing.T) {
	d := empty(t, kernelfs.Ext4).Disk(kernelfs.Config{Lying: true})
	m := get(d.Mount("", ""))
	defer func() { check(m.Unmount()) }()
	check(write(m, "f", "synced", os.O_SYNC))
	if got := files(durable(d)); len(got) > 0 {
		t.Errorf("kept %q", got)
	}
}

func TestWriteBackAndCommit(t *testing.T) {
	onEach(t, func(t *testing.T, image *kernelfs.Image) {
		d, m := mount(t, image)
		data := strings.Repeat("data", device.SectorSize)
		check(errors.Join(write(m, "written", data, 0), write(m, "left", data, 0)))
		check(m.WriteBack("written", 0, 0))
		if got := files(durable(d))["written"]; got != "" {
			t.Errorf("write-back alone made %d bytes durable", len(got))
		}
		check(m.Commit())
		got := files(durable(d))
		if left, named := got["left"]; len(got) != 2 || got["written"] != data || !named || left != "" {
			t.Errorf("after the commit: %.8q", got)
		}
	})
}

func TestDirtyPage(t *testing.T) {
	_, m := mount(t, empty(t, kernelfs.Ext4))
	page, rng := int64(os.Getpagesize()), rand.New(rand.NewPCG(1, 0))
	f := get(os.Create(filepath.Join(m.Dir(), "f")))
	defer f.Close()
	if err := unix.Cachestat(uint(f.Fd()), new(unix.CachestatRange), new(unix.Cachestat_t), 0); err != nil {
		t.Skip("cachestat:", err)
	}
	check(f.Truncate(1000 * page))
	if at, ok := m.DirtyPage("f", rng); ok {
		t.Errorf("a clean file has a dirty page at %d", at)
	}
	want, got := map[int64]bool{0: true, 77 * page: true, 999 * page: true}, map[int64]bool{}
	for at := range want {
		get(f.WriteAt([]byte("x"), at))
	}
	for range 30 {
		at, ok := m.DirtyPage("f", rng)
		got[at] = ok
	}
	if !maps.Equal(got, want) {
		t.Errorf("drew %v", got)
	}
}

// holdWrite starts a synced write, and returns once the hook holds its data for good.
func holdWrite(t *testing.T, d *kernelfs.Disk, m *kernelfs.Mount) (held disk.Request, result <-chan error) {
	const length = 3 * device.SectorSize
	seen, done := make(chan disk.Request), make(chan error, 1)
	d.Watch(func(r disk.Request) bool {
		if r.Op == device.Write && r.Length == length {
			seen <- r
			<-t.Context().Done()
		}
		return false
	})
	go func() { done <- write(m, "f", strings.Repeat("N", length), os.O_SYNC) }()
	return <-seen, done
}

func TestAHeldWriteIsInFlightAndCanTear(t *testing.T) {
	d, m := mount(t, empty(t, kernelfs.Ext4))
	check(write(m, "f", strings.Repeat("O", 3*device.SectorSize), os.O_SYNC))
	held, result := holdWrite(t, d, m)
	s := d.Snapshot(true)
	choice := make(pending.Choice, len(s.Items))
	choice[slices.Index(s.Items, disk.Item{Request: held, Sector: held.Offset/device.SectorSize + 1})] = true
	torn, _, err := s.Apply(choice)
	if got := slices.Compact([]byte(files(get(torn, err))["f"])); !bytes.Equal(got, []byte("ONO")) {
		t.Errorf("the file has runs of %q", got)
	}
	check(m.Unmount()) // the hook has not returned
	check(<-result)
}

func TestACommitOvertakesAHeldWrite(t *testing.T) {
	d := empty(t, kernelfs.Ext4).Disk(kernelfs.Config{Overlap: true})
	m := get(d.Mount("", ""))
	defer func() { check(m.Unmount()) }()
	check(write(m, "f", "old", os.O_SYNC))
	seen := make(chan struct{})
	var first atomic.Bool
	d.Watch(func(r disk.Request) bool {
		if r.Op == device.Write && !first.Swap(true) {
			close(seen)
			<-t.Context().Done()
		}
		return false
	})
	go func() { _ = write(m, "f", "new", os.O_APPEND|os.O_SYNC) }()
	<-seen
	check(m.Commit())
	if got := files(durable(d))["f"]; got != "old\x00\x00\x00" {
		t.Errorf("got %q, want the new length without its data", got)
	}
}

func TestAFailedFlushKeepsTheCache(t *testing.T) {
	d, m := mount(t, empty(t, kernelfs.Ext4))
	check(errors.Join(write(m, "a", "old", os.O_SYNC), write(m, "b", "old", os.O_SYNC)))
	check(errors.Join(write(m, "a", "new", 0), m.WriteBack("a", 0, 0)))
	d.Watch(func(r disk.Request) bool { return r.Op == device.Fsync })
	if err := write(m, "b", "new", unix.O_DSYNC); err == nil {
		t.Error("the sync succeeded")
	}
	if cached, synced := files(d.Snapshot(false).Whole())["a"], files(durable(d))["a"]; cached != "new" || synced != "old" {
		t.Errorf("the cache has %q, and the media %q", cached, synced)
	}
}

func TestAFailedRequestReachesTheProgram(t *testing.T) {
	onEach(t, func(t *testing.T, image *kernelfs.Image) {
		d, m := mount(t, image)
		check(write(m, "f", "old", os.O_SYNC))
		d.Watch(func(r disk.Request) bool { return r.Op == device.Write })
		if err := write(m, "f", "new", os.O_SYNC); !errors.Is(err, unix.EIO) && !errors.Is(err, unix.EROFS) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAFailedReadGivesNoBytes(t *testing.T) {
	d, m := mount(t, empty(t, kernelfs.Ext4))
	check(write(m, "f", "data", os.O_SYNC))
	for _, overlap := range []bool{false, true} {
		cold := durable(d).Disk(kernelfs.Config{Overlap: overlap})
		m := get(cold.Mount("", ""))
		f := get(os.Open(filepath.Join(m.Dir(), "f")))
		cold.Watch(func(r disk.Request) bool { return r.Op == device.Read })
		if data, err := io.ReadAll(f); !errors.Is(err, unix.EIO) {
			t.Errorf("with overlap %v: read %q, %v", overlap, data, err)
		}
		check(errors.Join(f.Close(), m.Unmount()))
	}
}

// Each copy must be a filesystem of its own, though they all began with one UUID.
func TestEveryStateMountsSideBySide(t *testing.T) {
	onEach(t, func(t *testing.T, image *kernelfs.Image) {
		d, m := mount(t, image)
		check(write(m, "first", "kept", os.O_SYNC))
		var snapshots []*kernelfs.Snapshot
		var mu sync.Mutex
		d.Watch(func(disk.Request) bool {
			mu.Lock()
			defer mu.Unlock()
			snapshots = append(snapshots, d.Snapshot(true))
			return false
		})
		check(write(m, "second", "new", os.O_SYNC))
		mu.Lock()
		defer mu.Unlock()
		var group sync.WaitGroup
		for i, s := range snapshots {
			group.Go(func() {
				state, _, err := s.Apply(s.Draw(disk.Cut{SurvivalPercent: 50}, rand.New(rand.NewPCG(uint64(i), 0))))
				_, other := mount(t, get(state, err))
				check(write(other, "mine", "x", os.O_EXCL))
				if got := get(os.ReadFile(filepath.Join(other.Dir(), "first"))); string(got) != "kept" {
					t.Errorf("before request %d: %q", i, got)
				}
			})
		}
		if group.Wait(); len(snapshots) < 3 {
			t.Errorf("only %d requests", len(snapshots))
		}
	})
}

// A discard would change the disk behind the hook's back.
func TestZeroingIsAWrite(t *testing.T) {
	dir := t.TempDir()
	m := get(empty(t, kernelfs.Ext4).Disk(kernelfs.Config{}).Mount(dir, ""))
	defer func() { check(m.Unmount()) }()
	queue := filepath.Join("/sys/block", filepath.Base(mountsAt(dir)[0].Source), "queue")
	for name, want := range map[string]string{"discard_max_bytes": "0", "write_zeroes_max_bytes": "0", "fua": "0", "write_cache": "write back"} {
		if got := strings.TrimSpace(string(get(os.ReadFile(filepath.Join(queue, name))))); got != want {
			t.Errorf("%s is %s", name, got)
		}
	}
}

func mountsAt(dir string) []*mountinfo.Info {
	return get(mountinfo.GetMounts(mountinfo.PrefixFilter(dir)))
}

func TestMountOptions(t *testing.T) {
	image, dir := empty(t, kernelfs.Ext4), t.TempDir()
	m := get(image.Disk(kernelfs.Config{}).Mount(dir, "noatime,data=journal"))
	if got := mountsAt(dir)[0]; !strings.Contains(got.Options, "noatime") || !strings.Contains(got.VFSOptions, "data=journal") {
		t.Errorf("mounted with %s and %s", got.Options, got.VFSOptions)
	}
	check(m.Unmount())
	if _, err := image.Disk(kernelfs.Config{}).Mount(dir, "noatime,nonsense"); err == nil || !strings.Contains(err.Error(), "nonsense") {
		t.Errorf("got %v", err)
	}
	if len(mountsAt(dir)) > 0 {
		t.Error("still mounted")
	}
}

func TestOptionsStayOnTheSimulatedDisk(t *testing.T) {
	for _, option := range []string{"journal_path=x", "journal_dev=0", "logdev=x", "rtdev=x", "device=x", "source=x", "errors=panic", "fatal_errors=panic"} {
		if err := kernelfs.CheckOptions("noatime," + option); err == nil || !strings.Contains(err.Error(), option) {
			t.Errorf("%s: %v", option, err)
		}
	}
}

func BenchmarkCut(b *testing.B) {
	for _, fs := range kernelfs.Types() {
		b.Run(string(fs), func(b *testing.B) {
			for image := empty(b, fs); b.Loop(); {
				d := image.Disk(kernelfs.Config{})
				m := get(d.Mount("", ""))
				check(write(m, "f", "data", os.O_SYNC))
				image = durable(d)
				check(m.Unmount())
			}
		})
	}
}
