package mutants

const (
	filestoreFile = storeDir + "filestore/filestore.go"
	logstoreDir   = storeDir + "logstore/"
)

// onTarget points each bug's hunt at one of record's targets.
func onTarget(target string, bugs []Bug) []Bug {
	for i := range bugs {
		bugs[i].Args = append(bugs[i].Args, "--target", target)
	}
	return bugs
}

var filestoreBugs = Family{Name: "File store", Bugs: onTarget("files", []Bug{{
	Name: "files-value-not-synced", Area: "Sync",
	Mistake: "A value's file is renamed into place without a sync.",
	Edits:   []Edit{{filestoreFile, "err = file.Sync()", ""}},
}, {
	Name: "files-directory-synced-too-early", Area: "Ordering",
	Mistake: "A put syncs the directory before its rename, and not after.",
	Edits: []Edit{
		{filestoreFile, "err = s.fsys.Rename(temp, fileName(key))", "err = errors.Join(s.Sync(), s.fsys.Rename(temp, fileName(key)))"},
		{filestoreFile, "old value.\n\treturn s.Sync()", "old value.\nreturn nil"},
	},
}, {
	Name: "files-delete-not-synced", Area: "Delete",
	Mistake: "A delete does not sync the directory.",
	Edits:   []Edit{{filestoreFile, "removed.\n\treturn s.Sync()", "removed.\nreturn nil"}},
}, {
	Name: "files-puts-share-temporary", Area: "Ordering",
	Mistake: "Concurrent puts of one key use the same temporary file.",
	Edits: []Edit{
		{filestoreFile, "s.temps.Add(1)", "key"},
		{filestoreFile, "os.O_EXCL", "os.O_TRUNC"},
	},
}, {
	Name: "files-stale-temporary-reused", Area: "Recovery",
	Mistake: "A temporary file from before the outage is written over, and keeps its longer tail.",
	Edits: []Edit{
		{filestoreFile, "if !strings.HasSuffix(entry.Name(), tempSuffix) {", "if !strings.HasPrefix(entry.Name(), tempSuffix) {"},
		{filestoreFile, "|os.O_EXCL", ""},
	},
}, {
	Name: "files-short-write-ignored", Area: "Errors",
	Mistake: "A write that stored some of its bytes counts as a success.",
	Edits:   []Edit{{filestoreFile, "if _, err = file.Write(value); err == nil {", "var n int\nif n, err = file.Write(value); n > 0 {"}},
}})}

const cutTornTail = "if tail := s.replay(log); len(tail) > 0 {"

var logstoreBugs = Family{Name: "Log store", Bugs: onTarget("log", []Bug{{
	Name: "log-torn-tail-kept", Area: "Recovery",
	Mistake: "New records go after a torn one, so the next recovery loses them.",
	Edits:   []Edit{{logstoreDir + "recover.go", cutTornTail, "if s.end += int64(len(s.replay(log))); false {"}},
}, {
	Name: "log-zeros-end-the-log", Area: "Recovery",
	Mistake: "Zeros are read as the log's clean end, so the gap stays and new records go behind it.",
	Edits: []Edit{{
		logstoreDir + "recover.go", cutTornTail,
		"if tail := s.replay(log); len(tail) > kindAt && tail[kindAt] == 0 {\ns.end = int64(len(log))\n} else if len(tail) > 0 {",
	}},
}, {
	Name: "log-recovery-trusts-the-cache", Area: "Recovery",
	Mistake: "Opening syncs the log without writing it again, so what a failed sync dropped stays a hole. It takes a kill before the store's next change, so this hunt asks for many failed syncs and kills.",
	Args:    []string{"--faults=fsync", "--p-fault=20", "--p-kill=20"},
	Edits:   []Edit{{logstoreDir + "recover.go", "s.file.WriteAt(log[:s.end], 0)", "0, error(nil)"}},
}, {
	Name: "log-name-not-synced", Area: "Recovery",
	Mistake: "Opening the log does not sync its directory.",
	Edits:   []Edit{{logstoreDir + "recover.go", `return s.fsys.SyncDir(".")`, "return nil"}},
}, {
	Name: "log-checksum-skips-value", Area: "Checksums",
	Mistake: "A record's checksum covers its header and key, but not its value.",
	Edits: []Edit{
		{logstoreDir + "record.go", "log[start+kindAt:]", "log[start+kindAt:len(log)-len(r.value)]"},
		{logstoreDir + "record.go", "log[kindAt:end]", "log[kindAt:keyEnd]"},
	},
}, {
	Name: "log-delete-ignores-sync", Area: "Delete",
	Mistake: "A delete that asks to be synced is not.",
	Edits:   []Edit{{logstoreDir + "logstore.go", "key: key}, sync)", "key: key}, false)"}},
}, {
	Name: "log-compacted-file-not-synced", Area: "Compaction",
	Mistake: "The new log is renamed into place without a sync.",
	Edits:   []Edit{{logstoreDir + "compact.go", "err := next.Sync()", "err := error(nil)"}},
}, {
	Name: "log-rename-not-synced", Area: "Compaction",
	Mistake: "The new log's name is not synced, so later syncs protect a file that can vanish.",
	Edits:   []Edit{{logstoreDir + "compact.go", `return s.fsys.SyncDir(".")`, "return nil"}},
}, {
	Name: "log-stale-compaction-reused", Area: "Compaction",
	Mistake: "The file of an interrupted compaction is written over, and keeps its older records. Plain swarm takes about 500 seeds, so this hunt asks for few keys, equal values, many deletes and many power cuts.",
	Args:    []string{"--objects=4", "--value-size=32", "--p-delete=60", "--p-write=40", "--p-synced=0", "--p-sync=2", "--p-crash=30", "--ambush=5", "--steps=5000"},
	Edits:   []Edit{{logstoreDir + "compact.go", "|os.O_TRUNC", ""}},
}, {
	Name: "log-failed-sync-forgotten", Area: "Errors",
	Mistake: "A failed sync is reported but the log is not replaced, so later records lie behind a hole.",
	Edits:   []Edit{{logstoreDir + "logstore.go", "s.suspect = err != nil\n\treturn err", "return err"}},
}, {
	Name: "log-sync-error-swallowed", Area: "Errors",
	Mistake: "A failed sync is noted for repair, and reported as a success.",
	Edits:   []Edit{{logstoreDir + "logstore.go", "s.suspect = err != nil\n\treturn err", "s.suspect = err != nil\nreturn nil"}},
}})}
