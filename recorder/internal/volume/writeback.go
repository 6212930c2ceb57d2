package volume

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	"github.com/powercut/powercut/fakedev/device"
	"github.com/powercut/powercut/fakedev/kernelfs"
)

// Left alone, the kernel writes nothing unsynced for many seconds, so that every power cut
// would take all of it. This file does at once what its flusher and its journal may do
// at any time.

// What one write-back looks at and touches, at most.
const (
	mostExamined = 256
	mostWritten  = 4
)

// clockTick is how far a file's times may lag.
const clockTick = 20 * time.Millisecond

// WriteBack returns work that writes back drawn ranges of files, and if asked commits the
// journal. It waits for the disk, so it needs a goroutine of its own. It tells say of
// each thing before it does it.
func (k *Kernel) WriteBack(seed uint64, committing bool, say func(line string)) func() {
	mount, since, rng := k.mount, k.mounted.Add(-clockTick), rand.New(rand.NewPCG(seed, 0))
	// No error is injected meanwhile, so these calls fail only for a file that has gone.
	return func() {
		writeBack := func() {
			var each sync.WaitGroup // one may wait for a write that is held
			for _, file := range dirtyFiles(mount, since, rng) {
				offset, length := file.drawRange(committing, rng)
				say(fmt.Sprintf("write back %s: %d bytes at %d", file.name, length, offset))
				each.Go(func() { _ = mount.WriteBack(file.name, offset, length) })
			}
			each.Wait()
		}
		commit := func() {
			say("commit the journal")
			_ = mount.Commit()
		}
		plans := [][]func(){{writeBack}, {writeBack, writeBack, writeBack}}
		if committing {
			plans = [][]func(){{commit}, {commit, writeBack}, {writeBack, commit}, {writeBack, commit}, {writeBack, commit, writeBack}}
		}
		for _, step := range plans[rng.IntN(len(plans))] {
			step()
		}
	}
}

// dirtyFiles draws a few of the files that have dirty pages.
func dirtyFiles(mount *kernelfs.Mount, since time.Time, rng *rand.Rand) (files []dirtyFile) {
	names, entries := RegularFiles(mount.Dir())
	wanted := 1 + rng.IntN(1+rng.IntN(mostWritten)) // as a rule few, so that the others lag
	for _, i := range rng.Perm(len(names))[:min(len(names), mostExamined)] {
		info, err := entries[i].Info()
		if err != nil || info.ModTime().Before(since) {
			continue
		}
		if at, ok := mount.DirtyPage(names[i], rng); ok {
			// The later of two draws more often leaves an earlier page behind.
			other, _ := mount.DirtyPage(names[i], rng)
			if files = append(files, dirtyFile{names[i], info.Size(), max(at, other)}); len(files) == wanted {
				break
			}
		}
	}
	return files
}

type dirtyFile struct {
	name string
	size int64
	page int64 // the offset of one that is dirty
}

// drawRange returns all of the file, its dirty page, or that with all before or after it.
//
// A commit makes the range durable, so the draw must leave the gaps. Without one, the disk's cache can.
func (f dirtyFile) drawRange(committing bool, rng *rand.Rand) (offset, length int64) {
	offset, end := f.page, f.page+int64(os.Getpagesize())
	if odds := rng.IntN(4); odds == 0 || odds == 1 && !committing {
		offset = 0
	}
	if rng.IntN(2) == 0 {
		end = max(end, f.size)
	}
	return offset, end - offset
}

// RegularFiles lists those below a folder, which may be changing. It follows no link.
func RegularFiles(dir string) (names []string, entries []fs.DirEntry) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			names, entries = append(names, name), append(entries, entry)
		}
		return nil
	})
	return names, entries
}

// smallerThan reports whether the files below a folder have less than that many bytes.
func smallerThan(dir string, bytes int64) bool {
	_, entries := RegularFiles(dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			return false
		}
		if bytes -= max(info.Size(), device.SectorSize); bytes <= 0 {
			return false
		}
	}
	return true
}
