package mutants

const (
	storeDir   = "blockstore/"
	coreDir    = storeDir + "internal/core/"
	journalDir = storeDir + "internal/journal/"
	heapDir    = storeDir + "internal/heap/"
)

// spread returns seeds that go round count of the blockstore's configurations,
// from first on. The stride makes neighbouring seeds differ in several ways.
func spread(first, count int) func(int) uint64 {
	const configurations, stride = 24, 5
	return func(i int) uint64 { return uint64(configurations*i + first + i*stride%count) }
}

// sharedBugs lie in the code that both engines run.
var sharedBugs = Family{Name: "Both engines", Seed: spread(0, 24), Bugs: []Bug{{
	Name: "sync-joins-fsync-in-flight", Area: "Sync",
	Mistake: "A sync joins an fsync that was submitted before its writes completed.",
	Edits: []Edit{{
		coreDir + "disk.go",
		"case d.dirty:",
		"case d.dirty && d.current == nil:",
	}},
}, {
	Name: "failed-fsync-retried", Area: "Errors",
	Mistake: "A failed fsync is tried again, and the second one is believed.",
	Edits: []Edit{{
		coreDir + "disk.go",
		`d.Stop(fmt.Errorf("fsync: %w", err))`,
		"d.next = append(d.current, d.next...)\nd.startFsync()\nreturn",
	}},
}, {
	Name: "second-sync-returns-early", Area: "Sync",
	Mistake: "A second sync returns at once, because the first took the dirty flag.",
	Edits: []Edit{{
		coreDir + "disk.go",
		"\t\td.current = append(d.current, done)",
		"done()",
	}},
}, {
	Name: "batch-leaves-before-its-fsync", Area: "Sync",
	Mistake: "Those who wait for the next fsync go on when it is submitted.",
	Edits: []Edit{{
		coreDir + "disk.go",
		"\t\tif d.next != nil {\n",
		"if d.next != nil {\ncovered, d.next = append(covered, d.next...), []func(){}\n",
	}},
}, {
	Name: "record-before-data-fsync", Area: "Ordering",
	Mistake: "A big write's record is written before its data is fsynced.",
	Edits: []Edit{{
		coreDir + "write.go",
		"s.Disk.Fsync(func() { s.Engine.Append(r, nil, done) })",
		"s.Engine.Append(r, nil, done)",
	}},
}, {
	Name: "unsynced-versions-merged", Area: "Compaction",
	Mistake: "Compaction copies versions that are not durable yet.",
	Edits: []Edit{{
		coreDir + "compact.go",
		"s.LSN.Sync(r.gatherData)",
		"s.LSN.Sync(func() {})\nr.gatherData()",
	}},
}, {
	Name: "copy-not-fsynced", Area: "Compaction",
	Mistake: "Copied data is not fsynced before the metadata that points at it.",
	Edits: []Edit{{
		coreDir + "compact.go",
		"r.Disk.Fsync(r.writeOutcome)",
		"r.writeOutcome()",
	}},
}, {
	Name: "freed-before-outcome-durable", Area: "Compaction",
	Mistake: "Space is freed before the metadata that releases it is durable.",
	Edits: []Edit{{
		coreDir + "compact.go",
		"r.Disk.Fsync(r.freeSpace)",
		"r.freeSpace()",
	}},
}, {
	Name: "reads-not-awaited", Area: "Compaction",
	Mistake: "Space is overwritten and freed under a read in flight.",
	Edits: []Edit{{
		coreDir + "object.go",
		"barrier{o.tickets, done}",
		"barrier{0, done}",
	}},
}, {
	Name: "rollback-frees-live-block", Area: "Compaction",
	Mistake: "Rolling back a big write frees the block of the version under it.",
	Edits: []Edit{{
		coreDir + "write.go",
		"\ts.enqueue(o, settled)",
		"if len(dropped) > 0 && dropped[0].Kind == Big && o.Exists() {\ndropped[0] = &Record{Kind: Big, Layer: o.Chain[o.Chain.bottom()].Layer}\n}\ns.enqueue(o, settled)",
	}},
}, {
	Name: "cache-trusted-after-kill", Area: "Recovery",
	Mistake: "Recovery does not fsync what a killed process left in the cache.",
	Edits: []Edit{{
		coreDir + "disk.go",
		", dirty: info.VolatileCache}",
		"}",
	}},
}, {
	Name: "dead-record-claims-block", Area: "Recovery",
	Mistake: "A deleted object's record claims a block that has been reused.",
	Edits: []Edit{{
		coreDir + "recover.go",
		"\tc = c[c[:c.StableLen()].bottom():]",
		"if len(c) > 0 && c[0].Kind == Big && c.Top().Kind == Delete {\nc = Chain{c[0], c.Top()}\n} else {\nc = c[c[:c.StableLen()].bottom():]\n}",
	}},
}, {
	Name: "two-lives-mixed", Area: "Delete",
	Mistake: "A read fills a new object's holes from its life before a delete.",
	Edits: []Edit{{
		coreDir + "read.go",
		"slices.Backward(c[c.bottom():])",
		"slices.Backward(c)",
	}},
}, {
	Name: "delete-left-unstable", Area: "Delete",
	Mistake: "A delete over an unstable write is unstable too, and recovery drops it.",
	Edits: []Edit{{
		storeDir + "request.go",
		"Stable: op.Kind != Write,",
		"Stable: op.Kind == WriteStable || op.Kind == Delete && o.Chain.Top().Stable,",
	}, {
		coreDir + "object.go",
		"\treturn c.Apply(r)",
		"if r.Kind == Delete && !r.Stable {\nreturn c\n}\nreturn c.Apply(r)",
	}},
}, {
	Name: "write-trusts-sync-of-delete", Area: "Delete",
	Mistake: "A write over a delete takes the delete's sync for its own data's.",
	Edits: []Edit{{
		coreDir + "write.go",
		"\t\ts.Disk.Fsync(func() { s.Engine.Append(r, nil, done) })",
		"if top := s.Object(r.Object).Versions().Top(); top != nil && top.Kind == Delete && top.LSN <= s.LSN.Fsynced {\ns.Engine.Append(r, nil, done)\nreturn\n}\ns.Disk.Fsync(func() { s.Engine.Append(r, nil, done) })",
	}},
}, {
	Name: "rollback-not-durable", Area: "Rollback",
	Mistake: "A rollback is acknowledged before it is durable.",
	Edits: []Edit{{
		coreDir + "write.go",
		"\t\ts.LSN.Sync(func() {",
		"sync := s.LSN.Sync\nif len(marks) > 0 && marks[0].Kind == Rollback {\nsync = func(done func()) { done() }\n}\nsync(func() {",
	}},
}, {
	Name: "rollback-waits-for-ever", Area: "Rollback",
	Mistake: "A rollback during compaction waits for a write that is queued behind it.",
	Edits: []Edit{{
		coreDir + "write.go",
		"\tbefore, unstable :=",
		"if mark.Kind == Rollback && o.merging {\no.deferred = append(o.deferred, func() { s.applyMark(mark, done) })\nreturn\n}\nbefore, unstable :=",
	}},
}, {
	Name: "leading-hole-padded", Area: "Checksums",
	Mistake: "A first write's checksum counts a leading hole as zeros, and a read's skips it.",
	Edits: []Edit{{
		coreDir + "checksum.go",
		"\t\tr.Sums[i-first] = w.sum(block.And(r.Mask))",
		"r.Sums[i-first] = w.sum(block.And(r.Mask))\nif hole := r.Mask.First() - block.First(); hole > 0 && r.Kind == Big {\nr.Sums[i] = dataSum(append(make([]byte, hole*Sector), w.slice(w.first, block.And(r.Mask).End())...))\n}",
	}},
}, {
	Name: "later-checksums-lost", Area: "Checksums",
	Mistake: "A partial update keeps only the checksums before its end.",
	Edits: []Edit{{
		coreDir + "checksum.go",
		"l.Sums = slices.Clone(l.Sums)",
		"l.Sums = slices.Clone(l.Sums)\nclear(l.Sums[(stale.End()-1)/g.Span+1:])",
	}},
}, {
	Name: "checksum-index-off", Area: "Checksums",
	Mistake: "A first write at an offset stores its checksums from index 0.",
	Edits: []Edit{{
		coreDir + "checksum.go",
		"r.Sums[i-first] =",
		"r.Sums[i-r.Mask.First()/g.Span] =",
	}},
}, {
	Name: "no-holes-punched", Area: "Checksums",
	Mistake: "Part of a checksum block is overwritten under its old checksum.",
	Edits: []Edit{{
		coreDir + "compact.go",
		"if holes.Empty() {",
		"if true {",
	}},
}, {
	Name: "merge-keeps-old-bitmap", Area: "Bitmap",
	Mistake: "Compaction keeps the block's bitmap rather than the newest version's.",
	Edits: []Edit{{
		coreDir + "compact.go",
		"m.Base.Version, m.Base.Bitmap = newest.Version, newest.Bitmap",
		"m.Base.Version = newest.Version",
	}},
}, {
	Name: "rollback-keeps-bitmap", Area: "Bitmap",
	Mistake: "A rollback leaves the dropped version's bitmap on the one under it.",
	Edits: []Edit{{
		coreDir + "write.go",
		"\ts.enqueue(o, settled)",
		"if len(dropped) > 0 && o.Exists() {\no.Chain.Top().Bitmap = dropped[0].Bitmap\n}\ns.enqueue(o, settled)",
	}},
}}}
