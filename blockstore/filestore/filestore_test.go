package filestore

import (
	"testing"

	"github.com/powercut/powercut/fakedev/faultfs"
)

func TestOpenRemovesWhatAKilledPutLeft(t *testing.T) {
	fsys := faultfs.New()
	var killed *faultfs.FS
	fsys.Add(faultfs.Rule{Op: faultfs.OpRename, Before: func(faultfs.Call) { killed = fsys.Kill() }})
	if err := (&Store{fsys: fsys}).Put("k", []byte("v"), false); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(killed); err != nil {
		t.Fatal(err)
	}
	if left, err := killed.ReadDir("."); len(left) > 0 || err != nil {
		t.Fatalf("left %v, %v", left, err)
	}
}

func TestKeysAreNotPaths(t *testing.T) {
	fsys := faultfs.New()
	keys := []string{"", ".", "../up", "a/b", "1.tmp"}
	for _, key := range keys {
		if err := (&Store{fsys: fsys}).Put(key, []byte("of "+key), false); err != nil {
			t.Fatal(err)
		}
	}
	store, err := Open(fsys.Crash())
	if err != nil {
		t.Fatal(err)
	}
	for _, key := range keys {
		if got, _, err := store.Get(key); string(got) != "of "+key || err != nil {
			t.Errorf("Get(%q) = %q, %v", key, got, err)
		}
	}
}
