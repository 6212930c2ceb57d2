package mutants

// heapBugs lie in the heap engine, which configurations 0 to 11 run.
var heapBugs = Family{Name: "Heap engine", Seed: spread(0, 12), Bugs: []Bug{{
	Name: "heap-entry-joins-page-write", Area: "Sync",
	Mistake: "An entry counts as written when a write of its page that began before it completes.",
	Edits: []Edit{{
		heapDir + "page.go",
		"\t\tif len(p.waiting) > 0 {\n",
		"if len(p.waiting) > 0 {\ncovered, p.waiting = append(covered, p.waiting...), nil\n",
	}},
}, {
	Name: "heap-completed-taken-for-fsynced", Area: "Sync",
	Mistake: "A page calls records durable once they have completed, so recovery skips their data.",
	Edits: []Edit{{
		heapDir + "page.go",
		"p.encode(b, e.LSN.Fsynced)",
		"p.encode(b, e.LSN.Completed)",
	}},
}, {
	Name: "heap-page-writes-overlap", Area: "Ordering",
	Mistake: "Compaction writes a page without waiting for the write in flight.",
	Edits: []Edit{{
		heapDir + "compact.go",
		"\t\te.retire(m.Object.ID, len(replaced), holder)",
		"e.retire(m.Object.ID, len(replaced), holder)\nholder.page.writing = false",
	}},
}, {
	Name: "heap-entry-without-predecessor", Area: "Ordering",
	Mistake: "An object's newer entry survives without the one before it.",
	Edits: []Edit{{
		heapDir + "recover.go",
		"\t\t\tr.cutAtGap(id)\n",
		"",
	}},
}, {
	Name: "heap-intent-data-before-record", Area: "Ordering",
	Mistake: "An intent write overwrites its granule while its record is in flight.",
	Edits: []Edit{{
		heapDir + "heap.go",
		"e.writePage(p, func() { e.Disk.Write(r.Origin+int64(r.Probe), data, landed) })",
		"var both core.Join\ne.writePage(p, both.Add())\ne.Disk.Write(r.Origin+int64(r.Probe), data, both.Add())\nboth.Then(landed)",
	}},
}, {
	Name: "heap-intent-through-cache", Area: "Ordering",
	Mistake: "Intent writes are used on a disk with a volatile cache.",
	Edits: []Edit{{
		heapDir + "heap.go",
		" || e.Disk.Volatile()",
		"",
	}},
}, {
	Name: "heap-intent-during-compaction", Area: "Compaction",
	Mistake: "An intent write overwrites a block that a read or compaction is using.",
	Edits: []Edit{{
		heapDir + "heap.go",
		" && o.Quiet()",
		"",
	}},
}, {
	Name: "heap-unstable-entries-erased", Area: "Compaction",
	Mistake: "Compaction erases the entries of versions that it did not merge.",
	Edits: []Edit{{
		heapDir + "compact.go",
		"limit = min(limit, unmerged[0].LSN-1)",
		"limit = min(limit, unmerged[len(unmerged)-1].LSN-1)",
	}},
}, {
	Name: "heap-commit-vouches-for-data", Area: "Recovery",
	Mistake: "Data under a commit entry is not verified.",
	Edits: []Edit{{
		heapDir + "recover.go",
		"\t\t\tversions = versions.Apply(n.Record)\n\t\t}",
		"versions = versions.Apply(n.Record)\n} else {\nversions = nil\n}",
	}},
}, {
	Name: "heap-intent-not-verified", Area: "Recovery",
	Mistake: "Recovery believes an intent's record without looking at the granule.",
	Edits: []Edit{{
		heapDir + "recover.go",
		"if !ok {",
		"if !ok && versions[0].Kind != core.Intent {",
	}},
}, {
	Name: "heap-repair-not-written", Area: "Recovery",
	Mistake: "Dropped entries leave their pages in memory only, until the next write.",
	Edits: []Edit{{
		heapDir + "recover.go",
		"\tr.erase(r.dropped, func() {",
		"for _, n := range r.dropped {\nn.page.remove(n)\nr.used -= len(n.raw)\n}\nr.erase(nil, func() {",
	}},
}, {
	Name: "heap-unstable-buffer-not-claimed", Area: "Recovery",
	Mistake: "Recovery does not claim the buffer space of unstable versions.",
	Edits: []Edit{{
		heapDir + "recover.go",
		"if version.Kind != core.Small {",
		"if version.Kind != core.Small || !version.Stable {",
	}},
}, {
	Name: "heap-delete-erased-first", Area: "Delete",
	Mistake: "A delete is erased before the entries under it.",
	Edits: []Edit{{
		heapDir + "compact.go",
		"garbage, tombstones := e.garbage, e.tombstones",
		"garbage, tombstones := e.tombstones, e.garbage",
	}},
}, {
	Name: "heap-older-rollback-limit-wins", Area: "Rollback",
	Mistake: "In recovery, an older rollback's limit overrides a newer one's.",
	Edits: []Edit{{
		heapDir + "recover.go",
		"\tfor _, n := range r.entries[id] {\n\t\tchain = chain.Replay(n.Record)",
		"limit := ^uint64(0)\nfor _, n := range r.entries[id] {\nif n.Kind == core.Rollback {\nlimit = min(limit, n.Limit)\nn.Limit = limit\n}\nchain = chain.Replay(n.Record)",
	}},
}, {
	Name: "heap-punched-checksum-not-stored", Area: "Checksums",
	Mistake: "Punching holes changes a record in memory, but its page keeps the old bytes.",
	Edits: []Edit{{
		heapDir + "compact.go",
		"touched.add(e.rewrite(e.entryOf(base), base))",
		"touched.add(e.entryOf(base).page)",
	}},
}, {
	Name: "heap-intent-keeps-old-bitmap", Area: "Bitmap",
	Mistake: "An intent's record takes the bitmap of the block that it overwrites.",
	Edits: []Edit{{
		heapDir + "heap.go",
		"\tp := e.add(r, lsn)\n",
		"bitmap := r.Bitmap\nif r.Kind == core.Intent {\nr.Bitmap = e.Object(r.Object).Chain.Top().Bitmap\n}\np := e.add(r, lsn)\nr.Bitmap = bitmap\n",
	}},
}}}
