package peers

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	// batch is the number of files in the directory, and of name changes between
	// two syncs of it.
	batch = 1000
)

var names, otherNames = numbered("db/%06d.sst"), numbered("db/%06d.tmp")

func numbered(format string) []string {
	all := make([]string, batch)
	for i := range all {
		all[i] = fmt.Sprintf(format, i)
	}
	return all
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func get[T any](value T, err error) T {
	must(err)
	return value
}

// compare runs work on each filesystem, with a durable, empty directory "db".
func compare(b *testing.B, name string, work func(*testing.B, subject)) {
	for _, s := range subjects {
		b.Run(name+"/"+s.name, func(b *testing.B) {
			fsys := s.empty()
			must(fsys.MkdirAll("db", 0o755))
			must(fsys.syncDir("."))
			work(b, fsys)
		})
	}
}

// fill makes durable files, and returns the last one, still open.
func fill(fsys subject, count, size int) (last file) {
	data := make([]byte, size)
	for _, name := range names[:count] {
		last = get(fsys.create(name))
		get(last.Write(data))
		must(last.Sync())
	}
	must(fsys.syncDir("db"))
	return last
}

func BenchmarkCrash(b *testing.B) {
	for _, c := range []struct {
		name                  string
		files, size, unsynced int
	}{
		{"256MiB-stored-1MiB-unsynced", 64, 4 * mib, mib},
		{"40KiB-stored-4KiB-unsynced", 10, 4 * kib, 4 * kib},
	} {
		compare(b, c.name, func(b *testing.B, fsys subject) {
			get(fill(fsys, c.files, c.size).Write(make([]byte, c.unsynced)))
			for b.Loop() {
				get(fsys.crash(50).size(names[0]))
			}
		})
	}
}

// appendTo times appends to a log that is replaced whenever it reaches limit.
func appendTo(record, limit int, sync bool) func(*testing.B, subject) {
	return func(b *testing.B, fsys subject) {
		data, log := make([]byte, record), get(fsys.create(names[0]))
		for size := 0; b.Loop(); size += record {
			if size >= limit {
				must(log.Close())
				must(fsys.Remove(names[0]))
				must(fsys.syncDir("db"))
				log, size = get(fsys.create(names[0])), 0
			}
			get(log.Write(data))
			if sync {
				must(log.Sync())
			}
		}
	}
}

func BenchmarkAppendAndSync(b *testing.B) {
	compare(b, "128B-to-64KiB", appendTo(128, 64*kib, true))
	compare(b, "4KiB-to-4MiB", appendTo(4*kib, 4*mib, true))
}

func BenchmarkAppend(b *testing.B) {
	compare(b, "128B", appendTo(128, 4*mib, false))
	compare(b, "32KiB", appendTo(32*kib, 4*mib, false))
}

func BenchmarkInPlace(b *testing.B) {
	const fileSize = 16 * mib
	for _, c := range []struct {
		name string
		size int
		do   func(file, []byte, int64) (int, error)
	}{
		{"read-128B", 128, file.ReadAt},
		{"read-4KiB", 4 * kib, file.ReadAt},
		{"read-64KiB", 64 * kib, file.ReadAt},
		{"overwrite-4KiB", 4 * kib, file.WriteAt},
	} {
		compare(b, c.name, func(b *testing.B, fsys subject) {
			f, data := fill(fsys, 1, fileSize), make([]byte, c.size)
			offsets := rand.New(rand.NewPCG(1, 1)).Perm(fileSize / c.size)
			for i := 0; b.Loop(); i++ {
				get(c.do(f, data, int64(offsets[i%len(offsets)]*c.size)))
			}
		})
	}
}

func BenchmarkScan(b *testing.B) {
	for _, size := range []int{128, 32 * kib} {
		compare(b, fmt.Sprintf("%dB", size), func(b *testing.B, fsys subject) {
			fill(fsys, 1, 4*mib)
			f, data := get(fsys.open(names[0])), make([]byte, size)
			for b.Loop() {
				if _, err := f.Read(data); err != nil {
					f = get(fsys.open(names[0]))
				}
			}
		})
	}
}

func BenchmarkLookUp(b *testing.B) {
	for _, c := range []struct {
		name string
		do   func(subject, string)
	}{
		{"open-close", func(s subject, name string) { must(get(s.open(name)).Close()) }},
		{"stat", func(s subject, name string) { get(s.size(name)) }},
		{"list", func(s subject, _ string) { get(s.list("db")) }},
	} {
		compare(b, c.name, func(b *testing.B, fsys subject) {
			fill(fsys, batch, 1)
			for i := 0; b.Loop(); i++ {
				c.do(fsys, names[i%batch])
			}
		})
	}
}

func createEmpty(s subject, i int) { must(get(s.create(otherNames[i])).Close()) }
func removeOther(s subject, i int) { must(s.Remove(otherNames[i])) }

// BenchmarkChangeNames times one kind of change, a batch at a time. What
// prepares a batch, undoes it and syncs the directory in between is not timed.
func BenchmarkChangeNames(b *testing.B) {
	nothing := func(subject, int) {}
	for _, c := range []struct {
		name              string
		prepare, do, undo func(subject, int)
	}{
		{"create", nothing, createEmpty, removeOther},
		{"remove", createEmpty, removeOther, nothing},
		{"link", nothing, func(s subject, i int) { must(s.Link(names[i], otherNames[i])) }, removeOther},
		{"rename", createEmpty, func(s subject, i int) { must(s.Rename(otherNames[i], names[i])) }, nothing},
		{"create-syncdir", nothing, func(s subject, i int) { createEmpty(s, i); must(s.syncDir("db")) }, removeOther},
	} {
		compare(b, c.name, func(b *testing.B, fsys subject) {
			fill(fsys, batch, 1)
			untimed := func(step func(subject, int), count int) {
				b.StopTimer()
				for i := range count {
					step(fsys, i)
				}
				must(fsys.syncDir("db"))
				b.StartTimer()
			}
			b.ResetTimer()
			for left := b.N; left > 0; left -= batch {
				count := min(left, batch)
				untimed(c.prepare, count)
				for i := range count {
					c.do(fsys, i)
				}
				untimed(c.undo, count)
			}
		})
	}
}
