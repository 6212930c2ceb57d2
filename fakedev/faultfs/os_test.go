//go:build linux

package faultfs_test

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"reflect"
	"strings"
	"syscall"
	"testing"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/fakedev/vfs"
)

// hostFS calls package os directly, with names as they are given.
type hostFS struct {
	vfs.FS
	dir string
}

func (h hostFS) OpenFile(name string, flag int, perm fs.FileMode) (vfs.File, error) {
	return os.OpenFile(h.dir+name, flag, perm)
}
func (h hostFS) ReadFile(name string) ([]byte, error)       { return os.ReadFile(h.dir + name) }
func (h hostFS) ReadDir(name string) ([]fs.DirEntry, error) { return os.ReadDir(h.dir + name) }
func (h hostFS) Stat(name string) (fs.FileInfo, error)      { return os.Stat(h.dir + name) }
func (h hostFS) MkdirAll(name string, m fs.FileMode) error  { return os.MkdirAll(h.dir+name, m) }
func (h hostFS) Remove(name string) error                   { return os.Remove(h.dir + name) }
func (h hostFS) Rename(from, to string) error               { return os.Rename(h.dir+from, h.dir+to) }
func (h hostFS) Link(from, to string) error                 { return os.Link(h.dir+from, h.dir+to) }

// Syncs, kills and crashes that lose nothing must never show in an answer.
func TestAnswersAsOSDoes(t *testing.T) {
	for seed := range uint64(150) {
		dir := t.TempDir()
		root, err := vfs.OS(dir)
		must(t, err)
		options := []faultfs.Option{faultfs.WithProfile(profiles[seed%2]), faultfs.WithoutCallLog()}
		f := faultfs.New(options[:1+seed/2%2]...)
		host := client{fsys: hostFS{root, dir + "/"}, rng: rand.New(rand.NewPCG(seed, 0))}
		fake := client{fsys: f, rng: rand.New(rand.NewPCG(seed, 0)), synced: func(fs.FileInfo) {}}
		for round := range 4 {
			for step := range 120 {
				if got, want := fake.step(), host.step(); got != want {
					t.Fatalf("seed %d, round %d, step %d:\n got %s\nwant %s", seed, round, step, got, want)
				}
			}
			if f = f.Kill(); round == 1 {
				f = f.CrashWith(faultfs.CrashConfig{UnsyncedPercent: 100, Seed: seed, Sectors: seed%8 < 4})
			}
			host.closeAll()
			fake.fsys, fake.files = f, nil
			if got, want := tree(t, f.Kill()), tree(t, root); !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d, round %d: the files differ:\n got %v\nwant %v", seed, round, got, want)
			}
		}
		must(t, root.Close())
	}
}

func TestImportAndExportFollowNoLink(t *testing.T) {
	outside, from, to := t.TempDir(), t.TempDir(), t.TempDir()
	large := "x" + strings.Repeat("\x00", 3*faultfs.BlockSize) + "y"
	must(t, errors.Join(
		os.WriteFile(outside+"/secret", []byte("secret"), 0o600), os.Symlink(outside, from+"/out"), os.Mkdir(from+"/d", 0o750),
		os.WriteFile(from+"/d/f", []byte(large), 0o640), os.Link(from+"/d/f", from+"/g"), syscall.Mkfifo(from+"/fifo", 0o600)))
	f := faultfs.New(faultfs.WithLyingSync())
	must(t, f.Import(from))
	f = play(t, f.Crash(), "write g z")
	must(t, f.Export(to))
	var got []string
	must(t, fs.WalkDir(os.DirFS(to), ".", func(name string, e fs.DirEntry, err error) error {
		if err == nil && name != "." {
			info, _ := e.Info()
			got = append(got, name+" "+info.Mode().String()[:4])
		}
		return err
	}))
	target, _ := os.Readlink(to + "/out")
	data, _ := os.ReadFile(to + "/d/f")
	if want := []string{"d drwx", "d/f -rw-", "fifo prw-", "g -rw-", "out Lrwx"}; !reflect.DeepEqual(got, want) || target != outside || string(data) != large+"z" {
		t.Errorf("exported %q, a link to %s and %d bytes", got, target, len(data))
	}
	if info, err := f.Stat("g"); err != nil || info.Mode() != 0o640 {
		t.Errorf("imported %v, %v", info, err)
	}
}

func TestExport(t *testing.T) {
	f := play(t, faultfs.New(), "mkdir d/empty; write d/a x; link d/a b; write gap y 9000; write gap z 0; write none; truncate holes 5000000")
	dir := t.TempDir() + "/new/folder"
	must(t, f.Export(dir))
	root, err := vfs.OS(dir)
	must(t, err)
	defer root.Close()
	wantFiles(t, f, tree(t, root).String())
	inode := func(name string) *syscall.Stat_t {
		info, err := root.Stat(name)
		must(t, err)
		return info.Sys().(*syscall.Stat_t)
	}
	if inode("b").Ino != inode("d/a").Ino || inode("holes").Blocks > 16 {
		t.Errorf("links or holes were not kept: %+v, %+v", inode("b"), inode("holes"))
	}
	if err := faultfs.New().Export(dir); err == nil {
		t.Error("exported into a folder that is not empty")
	}
}
