package logstore

import (
	"bytes"
	"errors"
	"io/fs"
	"strings"
	"syscall"
	"testing"

	"github.com/powercut/powercut/fakedev/faultfs"
)

func mustOpen(t *testing.T, fsys *faultfs.FS) *Store {
	t.Helper()
	s, err := Open(fsys)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func put(t *testing.T, s *Store, key, value string, sync bool) {
	t.Helper()
	if err := s.Put(key, []byte(value), sync); err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, fsys *faultfs.FS, key, want string) {
	t.Helper()
	if got, _, _ := mustOpen(t, fsys).Get(key); string(got) != want {
		t.Errorf("%s is %q, want %q", key, got, want)
	}
}

func TestUnsyncedChangeSurvivesOnlyAKill(t *testing.T) {
	fsys := faultfs.New()
	s := mustOpen(t, fsys)
	put(t, s, "k", "synced", true)
	put(t, s, "k", "unsynced", false)
	expect(t, fsys.Crash(), "k", "synced")
	expect(t, fsys.Kill(), "k", "unsynced")
	if err := s.Sync(); err != nil {
		t.Fatal(err)
	}
	expect(t, fsys.Crash(), "k", "unsynced")
}

func TestRecordBehindAGapStaysLost(t *testing.T) {
	fsys := faultfs.New()
	s := mustOpen(t, fsys)
	put(t, s, "a", "1", false)
	gap := make([]byte, s.end)
	put(t, s, "b", "2", true)
	if _, err := s.file.WriteAt(gap, 0); err != nil {
		t.Fatal(err)
	}
	put(t, mustOpen(t, fsys), "c", "3", true) // fills the gap exactly
	expect(t, fsys.Crash(), "c", "3")
	expect(t, fsys.Crash(), "b", "")
}

// A failed sync leaves a record that is readable and will never be written. Whether the
// store lives on or is killed, a later change must not lie behind that hole.
func TestNoChangeRestsOnWhatAFailedSyncDropped(t *testing.T) {
	for _, killed := range []bool{false, true} {
		fsys := faultfs.New()
		s := mustOpen(t, fsys)
		put(t, s, "long", strings.Repeat("x", 3*faultfs.BlockSize), false)
		fsys.Add(faultfs.Rule{Op: faultfs.OpSync, Err: syscall.EIO, Times: 1})
		if err := s.Sync(); !errors.Is(err, syscall.EIO) {
			t.Fatalf("the sync gives %v", err)
		}
		if killed {
			fsys = fsys.Kill()
			s = mustOpen(t, fsys)
		}
		put(t, s, "k", "later", true)
		expect(t, fsys.Crash(), "k", "later")
	}
}

func TestCompactionBoundsTheLog(t *testing.T) {
	s := mustOpen(t, faultfs.New())
	for range 10 * minDeadRecords {
		put(t, s, "k", "v", false)
	}
	info, err := s.fsys.Stat(logName)
	if limit := (minDeadRecords + 1) * (headerBytes + 2); err != nil || info.Size() > int64(limit) {
		t.Fatalf("the log is %v, %v; want at most %d bytes", info, err, limit)
	}
}

func TestDecodeRefusesAnyDamage(t *testing.T) {
	log := record{kindPut, "key", []byte("value")}.appendTo(nil)
	for i := range log {
		flipped := bytes.Clone(log)
		flipped[i] ^= 0x80
		for _, damaged := range [][]byte{log[:i], flipped, make([]byte, i)} {
			if r, whole := decode(damaged); whole {
				t.Errorf("%x decodes as %v", damaged, r)
			}
		}
	}
}

func TestClosedStoreRefusesChanges(t *testing.T) {
	s := mustOpen(t, faultfs.New())
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	for _, err := range []error{s.Delete("k", false), s.Sync(), s.Close()} {
		if !errors.Is(err, fs.ErrClosed) {
			t.Errorf("got %v, want %v", err, fs.ErrClosed)
		}
	}
}
