package vfs_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/powercut/powercut/fakedev/vfs"
)

func TestOS(t *testing.T) {
	dir := t.TempDir()
	if _, err := vfs.OS(filepath.Join(dir, "missing")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing folder: %v", err)
	}
	fsys, err := vfs.OS(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer fsys.Close()
	if file, err := fsys.OpenFile("../outside", os.O_CREATE, 0o644); file != nil || err == nil {
		t.Errorf("a name outside the folder gives %v, %v", file, err)
	}
	if err := errors.Join(fsys.MkdirAll("d/e", 0o755), fsys.Rename("d/e", "d/f"), fsys.SyncDir("d")); err != nil {
		t.Fatal(err)
	}
	if entries, err := fsys.ReadDir("./d/"); err != nil || len(entries) != 1 || entries[0].Name() != "f" {
		t.Errorf("got %v, %v", entries, err)
	}
	if _, err := os.Stat(filepath.Join(dir, "d", "f")); err != nil {
		t.Error(err)
	}
}
