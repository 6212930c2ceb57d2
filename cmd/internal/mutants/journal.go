package mutants

// journalBugs lie in the journal engine, which configurations 12 to 23 run.
var journalBugs = Family{Name: "Journal engine", Seed: spread(12, 12), Bugs: []Bug{{
	Name: "journal-ack-before-earlier-entry", Area: "Ordering",
	Mistake: "An entry is acknowledged while an earlier one is still in flight.",
	Edits: []Edit{{
		journalDir + "journal.go",
		"e.LSN.Issue(done)",
		"e.LSN.Issue(func() {})",
	}, {
		journalDir + "journal.go",
		"written.Then(landed)",
		"written.Then(func() { landed(); done() })",
	}},
}, {
	Name: "journal-slot-sector-written-twice", Area: "Ordering",
	Mistake: "Two slots in one sector each get a write of their own, and the writes overlap.",
	Edits: []Edit{{
		journalDir + "slots.go",
		"!slices.Contains(t.dirty, sector)",
		"!slices.Contains(t.dirty, sector) || r.Kind == core.Base && len(t.dirty) == 1",
	}},
}, {
	Name: "journal-completed-taken-for-fsynced", Area: "Sync",
	Mistake: "An entry calls its predecessors durable once they have completed, so recovery skips their data.",
	Edits: []Edit{{
		journalDir + "journal.go",
		"lsn, e.LSN.Fsynced}",
		"lsn, e.LSN.Completed}",
	}},
}, {
	Name: "journal-space-reused-before-start-saved", Area: "Compaction",
	Mistake: "Ring space is reused before the new start is durable.",
	Edits: []Edit{{
		journalDir + "flusher.go",
		"\te.saveStart(start, func() {\n\t\te.start, e.entries = start, slices.Delete(e.entries, 0, n)\n",
		"\te.start, e.entries = start, slices.Delete(e.entries, 0, n)\n\te.saveStart(start, func() {\n",
	}},
}, {
	Name: "journal-trim-passes-unstable-version", Area: "Compaction",
	Mistake: "Trimming does not stop at an unstable version.",
	Edits: []Edit{{
		journalDir + "entry.go",
		"&& !r.Released",
		"&& !r.Released && r.Stable",
	}},
}, {
	Name: "journal-no-room-kept-for-commit", Area: "Compaction",
	Mistake: "Writes may fill the room that stabilizes and rollbacks need.",
	Edits: []Edit{{
		journalDir + "journal.go",
		" - int64(e.Unstable)",
		"",
	}},
}, {
	Name: "journal-wrap-gap-not-counted", Area: "Compaction",
	Mistake: "The sectors skipped at the end of the ring are not counted as used.",
	Edits: []Edit{{
		journalDir + "journal.go",
		"need := end - e.head.position",
		"need := 1 + end - data",
	}},
}, {
	Name: "journal-only-last-entry-verified", Area: "Recovery",
	Mistake: "Recovery verifies only the last entry's data.",
	Edits: []Edit{{
		journalDir + "recover.go",
		"r.verify(0)",
		"r.verify(max(len(r.entries)-1, 0))",
	}},
}, {
	Name: "journal-append-after-torn-entry", Area: "Recovery",
	Mistake: "New entries go after a torn one, so the next recovery takes it for good.",
	Edits: []Edit{{
		journalDir + "recover.go",
		"r.head, r.entries = r.entries[i].at, r.entries[:i]",
		"for j := i; j < len(r.entries); j++ {\nr.entries[j].records = []*core.Record{{Kind: core.Commit}}\n}",
	}},
}, {
	Name: "journal-dropped-tail-returns", Area: "Recovery",
	Mistake: "Entries are chained by LSN alone, so a dropped one can follow a new one.",
	Edits: []Edit{{
		journalDir + "recover.go",
		" && h.previous == r.head.crc &&\n\t\t(h.lsn <= r.super.Fsynced || h.epoch == r.super.Epoch)",
		"",
	}},
}, {
	Name: "journal-old-slot-never-cleared", Area: "Recovery",
	Mistake: "Recovery leaves a slot that has been replaced.",
	Edits: []Edit{{
		journalDir + "recover.go",
		"if base.Released {",
		"if false {",
	}},
}, {
	Name: "journal-delete-keeps-slot", Area: "Delete",
	Mistake: "Flushing a delete frees the object's block but leaves its slot.",
	Edits: []Edit{{
		journalDir + "flusher.go",
		"if dead.Kind == core.Base {",
		"if dead.Kind == core.Base && m.Base != nil {",
	}},
}, {
	Name: "journal-rollback-replayed-one-short", Area: "Rollback",
	Mistake: "Replay keeps the oldest version that a rollback dropped.",
	Edits: []Edit{{
		journalDir + "recover.go",
		"\t\tchains[record.Object] = chain.Replay(record)",
		"if record.Kind == core.Rollback {\nrecord.Limit++\n}\nchains[record.Object] = chain.Replay(record)",
	}},
}, {
	Name: "journal-slot-changed-without-crc", Area: "Checksums",
	Mistake: "Punching holes changes a slot but not its CRC.",
	Edits: []Edit{{
		journalDir + "flusher.go",
		"\t\te.slots.set(base)",
		"base.Encode(e.slots.edit(base)[:4])",
	}},
}, {
	Name: "journal-slot-keeps-old-bitmap", Area: "Bitmap",
	Mistake: "A slot that is rewritten keeps the bitmap that it had.",
	Edits: []Edit{{
		journalDir + "slots.go",
		"\tbase.Encode(slot[:4])",
		"stored := *base\nif old, _, err := t.Decode(slot[4:]); err == nil {\nstored.Bitmap = old.Bitmap\n}\nstored.Encode(slot[:4])",
	}},
}}}
