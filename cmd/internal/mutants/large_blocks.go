package mutants

// The bugs here stay hidden until the blockstore has many objects, the largest
// objects, long lists of entries, or a counter that has run for long.

var largeJournalBugs = Family{Name: "Journal engine, at scale", AtScale: true, Seed: spread(12, 12), Bugs: []Bug{{
	Name: "journal-marks-overflow-entry", Area: "Long lists",
	Mistake: "The count of commits that fit in an entry forgets the header, so 120 of them overrun the sector.",
	Edits: []Edit{{
		journalDir + "entry.go",
		"(core.Sector - headerSize) / core.MarkSize",
		"core.Sector / core.MarkSize",
	}},
}, {
	Name: "journal-slot-table-read-in-part", Area: "Object count",
	Mistake: "Recovery reads the slots with one request of at most 64 KiB, and takes the rest for unused.",
	Edits: []Edit{{
		journalDir + "slots.go",
		"t.Disk.Load(t.Meta.Start+1, t.image, done)",
		"t.Disk.Load(t.Meta.Start+1, t.image[:min(len(t.image), 64<<10)], done)",
	}},
}, {
	Name: "journal-epoch-wraps", Area: "Counters",
	Mistake: "An entry keeps 12 bits of its epoch, so after 4,096 openings recovery takes new entries for a dropped tail.",
	Edits: []Edit{{
		journalDir + "entry.go",
		"le.AppendUint64(b, h.epoch)",
		"le.AppendUint64(b, h.epoch%(1<<12))",
	}},
}}}

var largeHeapBugs = Family{Name: "Heap engine, at scale", AtScale: true, Seed: spread(0, 12), Bugs: []Bug{{
	Name: "heap-only-first-batch-verified", Area: "Object count",
	Mistake: "Recovery verifies a batch of 256 objects, and never goes on to the next.",
	Edits: []Edit{{
		heapDir + "recover.go",
		"var verified core.Join\n\tfor _, id := range r.order {",
		"var verified core.Join\nfor _, id := range r.order[:min(len(r.order), 256)] {",
	}},
}, {
	Name: "heap-intent-granule-in-six-bits", Area: "Object size",
	Mistake: "An intent's record keeps six bits of its granule's number, so past 256 KiB recovery looks at the wrong one.",
	Edits: []Edit{{
		coreDir + "record.go",
		"byte(r.Probe)",
		"byte(r.Probe&63)",
	}},
}, {
	Name: "heap-durable-mark-wraps", Area: "Counters",
	Mistake: "A page keeps 16 bits of the durable LSN, so past 65,535 recovery takes compaction's gaps for an outage's.",
	Edits: []Edit{{
		heapDir + "page.go",
		"le.AppendUint64(b, fsynced)",
		"le.AppendUint64(b, uint64(uint16(fsynced)))",
	}},
}}}

var largeSharedBugs = Family{Name: "Both engines, at scale", AtScale: true, Seed: spread(0, 24), Bugs: []Bug{{
	Name: "long-write-not-verified", Area: "Object size",
	Mistake: "Recovery takes a logged write above 256 KiB for a big one, whose data needs no verifying.",
	Edits: []Edit{{
		coreDir + "recover.go",
		"} else if r.Kind != Small {",
		"} else if r.Kind != Small || m.Count() > 64 {",
	}},
}, {
	Name: "block-address-in-16-bits", Area: "Object count",
	Mistake: "A record keeps 16 bits of its block's sector, so a block past 256 MiB is looked for elsewhere after recovery.",
	Edits: []Edit{{
		coreDir + "record.go",
		"b = le.AppendUint64(b, uint64(r.Origin))",
		"origin := uint64(r.Origin)\nif r.Kind.OwnsBlock() {\norigin = uint64(uint16(origin))\n}\nb = le.AppendUint64(b, origin)",
	}},
}, {
	Name: "version-in-32-bits", Area: "Counters",
	Mistake: "Recovery reads 32 bits of a version's number.",
	Edits: []Edit{{
		coreDir + "record.go",
		"r.Version = le.Uint64(b[26:])",
		"r.Version = uint64(le.Uint32(b[26:]))",
	}},
}, {
	Name: "long-list-synced-in-part", Area: "Long lists",
	Mistake: "A stabilize or rollback of more than 48 objects is written in two parts, and only the first is fsynced.",
	Edits: []Edit{{
		coreDir + "write.go",
		"s.Engine.Mark(marks, func() {",
		"first := min(len(marks), 48)\ns.Engine.Mark(marks[:first], func() {",
	}, {
		coreDir + "write.go",
		"\t\t\tvar applied Join\n",
		"s.Engine.Mark(marks[first:], func() {\nvar applied Join\n",
	}, {
		coreDir + "write.go",
		"applied.Then(done)",
		"applied.Then(done)\n})",
	}},
}}}
