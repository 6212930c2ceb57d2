package faultfs_test

import (
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/fakedev/vfs"
)

var profiles = []faultfs.Profile{faultfs.Posix, faultfs.Ext4}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// files maps each path to its bytes. A directory's path ends in a slash.
type files map[string]string

// String is short, and equal only for equal files.
func (all files) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		data := all[name]
		if len(data) > 20 {
			data = fmt.Sprintf("%d#%x", len(data), crc32.ChecksumIEEE([]byte(data)))
		}
		if !strings.HasSuffix(name, "/") {
			name += "=" + strings.ReplaceAll(data, "\x00", "0")
		}
		parts = append(parts, name)
	}
	return strings.Join(parts, " ")
}

func tree(t testing.TB, fsys vfs.FS) files {
	t.Helper()
	all := files{}
	for dirs := []string{"."}; len(dirs) > 0; dirs = dirs[1:] {
		entries, err := fsys.ReadDir(dirs[0])
		must(t, err)
		for _, e := range entries {
			name := path.Join(dirs[0], e.Name())
			if e.IsDir() {
				all[name+"/"], dirs = "", append(dirs, name)
				continue
			}
			data, err := fsys.ReadFile(name)
			must(t, err)
			all[name] = string(data)
		}
	}
	return all
}

func open(t testing.TB, f *faultfs.FS, name string) *faultfs.File {
	t.Helper()
	file, err := f.OpenFile(name, os.O_RDWR|os.O_CREATE, 0o644)
	must(t, err)
	return file.(*faultfs.File)
}
