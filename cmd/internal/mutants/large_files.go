package mutants

// The bugs here stay hidden until a store has many keys, long keys, large or
// odd values, a large log, a long life or time for its timers.

const (
	logstoreFile   = logstoreDir + "logstore.go"
	logRecordFile  = logstoreDir + "record.go"
	logCompactFile = logstoreDir + "compact.go"
	logRecoverFile = logstoreDir + "recover.go"
)

// importing adds a package to a file's imports.
func importing(file, pkg string) Edit {
	return Edit{file, "import (\n", "import (\n\"" + pkg + "\"\n"}
}

// before puts code in front of the only occurrence of anchor.
func before(file, anchor, code string) Edit { return Edit{file, anchor, code + "\n" + anchor} }

// storeWith adds fields to the Store of either file store.
func storeWith(file, fields string) Edit {
	return Edit{file, "type Store struct {\n", "type Store struct {\n" + fields + "\n"}
}

var largeFilestoreBugs = Family{Name: "File store, at scale", AtScale: true, Bugs: onTarget("files", []Bug{{
	Name: "files-listing-cut-short", Area: "Key count",
	Mistake: "Opening learns which keys exist from the directory's first 512 entries, and a get believes it.",
	Edits: []Edit{
		importing(filestoreFile, "sync"),
		storeWith(filestoreFile, "names sync.Map"),
		{filestoreFile, "return &Store{fsys: fsys}, nil", `s := &Store{fsys: fsys}
			for _, entry := range entries[:min(len(entries), 512)] {
				s.names.Store(entry.Name(), true)
			}
			return s, nil`},
		before(filestoreFile, "value, err = s.fsys.ReadFile(", `if _, ok := s.names.Load(fileName(key)); !ok {
				return nil, false, nil
			}`),
		before(filestoreFile, "err := s.writeFile(temp, value)", "s.names.Store(fileName(key), true)"),
	},
}, {
	Name: "files-long-name-cut", Area: "Key shape",
	Mistake: "A file's name keeps 32 characters of its key, so long keys with one prefix share a file.",
	Edits:   []Edit{{filestoreFile, "url.QueryEscape(key)", "url.QueryEscape(key[:min(len(key), 32)])"}},
}, {
	Name: "files-last-chunk-not-synced", Area: "Value size",
	Mistake: "A value above 256 KiB is written and synced in chunks of that size, and the remainder gets no sync.",
	Edits: []Edit{before(filestoreFile, "if _, err = file.Write(value); err == nil {", `if chunk := 256 << 10; len(value) > chunk {
			for ; err == nil && len(value) >= chunk; value = value[chunk:] {
				if _, err = file.Write(value[:chunk]); err == nil {
					err = file.Sync()
				}
			}
			if err == nil && len(value) > 0 {
				_, err = file.Write(value)
			}
			return errors.Join(err, file.Close())
		}`)},
}, {
	Name: "files-padding-cut-after-sync", Area: "Odd lengths",
	Mistake: "A value is written in whole words of 8 bytes, and its padding is cut off only after the sync.",
	Edits: []Edit{
		{filestoreFile, "if _, err = file.Write(value); err == nil {", `padded := append(value[:len(value):len(value)], make([]byte, -len(value)&7)...)
			if _, err = file.Write(padded); err == nil {`},
		before(filestoreFile, "return errors.Join(err, file.Close())", `if err == nil && len(padded) > len(value) {
				err = file.Truncate(int64(len(value)))
			}`),
	},
}, {
	Name: "files-temporary-name-overflows", Area: "Long life",
	Mistake: "A temporary name has room for three digits, so later ones lose their suffix, outlive recovery and block a later put.",
	Edits: []Edit{{
		filestoreFile,
		"temp := fmt.Sprint(s.temps.Add(1), tempSuffix)",
		"var name [3 + len(tempSuffix)]byte\ntemp := string(name[:copy(name[:], fmt.Sprint(s.temps.Add(1), tempSuffix))])",
	}},
}, {
	Name: "files-janitor-takes-live-temporary", Area: "Timers",
	Mistake: "A janitor removes temporary files every 250 ms, even those of puts in flight.",
	Edits: []Edit{
		importing(filestoreFile, "time"),
		storeWith(filestoreFile, "janitor *time.Timer\nclosed atomic.Bool"),
		{filestoreFile, "return &Store{fsys: fsys}, nil", `s := &Store{fsys: fsys}
			s.janitor = time.AfterFunc(time.Hour, s.sweep)
			s.janitor.Reset(sweepEvery)
			return s, nil`},
		{filestoreFile, "func (s *Store) Close() error { return nil }", `func (s *Store) Close() error {
				s.closed.Store(true)
				s.janitor.Stop()
				return nil
			}

			const sweepEvery = 250 * time.Millisecond

			func (s *Store) sweep() {
				entries, _ := s.fsys.ReadDir(".")
				for _, entry := range entries {
					if strings.HasSuffix(entry.Name(), tempSuffix) {
						_ = s.fsys.Remove(entry.Name())
					}
				}
				if !s.closed.Load() {
					s.janitor.Reset(sweepEvery)
				}
			}`},
	},
}})}

var largeLogstoreBugs = Family{Name: "Log store, at scale", AtScale: true, Bugs: onTarget("log", []Bug{{
	Name: "log-compaction-skips-key-between-pages", Area: "Key count",
	Mistake: "Compaction takes the keys in pages of 256, and starts each later page one key too far.",
	Edits: []Edit{{
		logCompactFile,
		"for _, key := range slices.Sorted(maps.Keys(s.values)) {",
		`var paged []string
		for keys, at := slices.Sorted(maps.Keys(s.values)), 0; at < len(keys); at += 256 + 1 {
			paged = append(paged, keys[at:min(at+256, len(keys))]...)
		}
		for _, key := range paged {`,
	}},
}, {
	Name: "log-key-length-in-six-bits", Area: "Key shape",
	Mistake: "A key's length is kept in six bits, so a key of 64 characters ends the log at recovery.",
	Edits:   []Edit{{logRecordFile, "uint32(len(r.key))", "uint32(len(r.key)&63)"}},
}, {
	Name: "log-large-record-taken-for-torn", Area: "Value size",
	Mistake: "Recovery takes a record longer than 512 KiB for a torn one, though a put accepts it.",
	Edits:   []Edit{{logRecordFile, "if end > int64(len(log)) {", "if end > min(int64(len(log)), 512<<10) {"}},
}, {
	Name: "log-compaction-drops-empty-value", Area: "Odd lengths",
	Mistake: "Compaction takes an empty value for a deleted one.",
	Edits:   []Edit{before(logCompactFile, "log = record{kindPut,", "if len(s.values[key]) == 0 {\ncontinue\n}")},
}, {
	Name: "log-rotated-segment-not-synced", Area: "Log size",
	Mistake: "At 4 MiB the log moves on to a new segment without syncing the old one, which later syncs do not reach.",
	Edits: []Edit{
		storeWith(logstoreFile, "sealed []string\nsegment int"),
		before(logstoreFile, "if _, err := s.file.WriteAt(", `if s.end >= 4<<20 {
				if err := s.rotate(); err != nil {
					s.suspect = true
					return err
				}
			}`),
		// A compacted log starts with a reset, which voids any segment that is left.
		{logRecordFile, "\tkindDelete\n", "kindDelete\nkindReset\n"},
		{logstoreFile, "if r.kind == kindDelete {", "if r.kind == kindReset {\nclear(s.values)\n} else if r.kind == kindDelete {"},
		{logCompactFile, "\tvar log []byte\n", "var log []byte\nif s.segment > 0 {\nlog = record{kind: kindReset}.appendTo(log)\n}\n"},
		before(logCompactFile, "old := s.file", `for _, name := range s.sealed {
				_ = s.fsys.Remove(name)
			}
			s.sealed = nil`),
		importing(logRecoverFile, "fmt"),
		before(logRecoverFile, "log, err := io.ReadAll(s.file)", "if err := s.replaySealed(); err != nil {\nreturn err\n}"),
		before(logRecoverFile, "// replay applies", `func (s *Store) replaySealed() error {
				entries, err := s.fsys.ReadDir(".")
				if err != nil {
					return err
				}
				for _, entry := range entries {
					if n, _ := fmt.Sscanf(entry.Name(), "segment-%d", &s.segment); n == 0 {
						continue
					}
					log, err := s.fsys.ReadFile(entry.Name())
					if err != nil {
						return err
					}
					s.replay(log)
					s.sealed, s.end = append(s.sealed, entry.Name()), 0
				}
				return nil
			}

			func (s *Store) rotate() error {
				s.segment++
				name := fmt.Sprintf("segment-%08d", s.segment)
				s.sealed = append(s.sealed, name)
				if err := s.fsys.Rename(logName, name); err != nil {
					return err
				}
				if err := s.fsys.SyncDir("."); err != nil {
					return err
				}
				next, err := s.fsys.OpenFile(logName, os.O_RDWR|os.O_CREATE, 0o644)
				if err != nil {
					return err
				}
				old := s.file
				s.file, s.end = next, 0
				return errors.Join(s.fsys.SyncDir("."), old.Close())
			}`),
	},
}, {
	Name: "log-sync-ticket-wraps", Area: "Long life",
	Mistake: "Changes are numbered in 11 bits, so after 2,048 of them a sync believes that the newest is synced already.",
	Edits: []Edit{
		storeWith(logstoreFile, "written, synced uint16"),
		before(logstoreFile, "\ts.apply(r)\n", "s.written = (s.written + 1) % (1 << 11)"),
		{logstoreFile, "err := s.file.Sync()", `if s.written <= s.synced {
				return nil
			}
			err := s.file.Sync()
			if err == nil {
				s.synced = s.written
			}`},
	},
}, {
	Name: "log-timed-compaction-drops-changes", Area: "Timers",
	Mistake: "A timer compacts the log after 500 ms, and leaves out the changes made while it wrote the new one.",
	Edits: []Edit{
		importing(logstoreFile, "time"),
		storeWith(logstoreFile, "timer *time.Timer"),
		before(logstoreFile, "err = errors.Join(err, s.file.Close())", "s.timer.Stop()"),
		importing(logRecoverFile, "time"),
		before(logRecoverFile, "return s, nil", "s.timer = time.AfterFunc(500*time.Millisecond, s.compactAside)"),
		before(logCompactFile, "// install fills", `func (s *Store) compactAside() {
				const name = "log.aside"
				s.logMu.Lock()
				values := maps.Clone(s.values)
				s.logMu.Unlock()
				var log []byte
				for _, key := range slices.Sorted(maps.Keys(values)) {
					log = record{kindPut, key, values[key]}.appendTo(log)
				}
				next, err := s.fsys.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o644)
				if err != nil {
					return
				}
				if _, err = next.Write(log); err == nil {
					err = next.Sync()
				}
				s.logMu.Lock()
				defer s.logMu.Unlock()
				if err != nil || s.file == nil {
					_ = next.Close()
					return
				}
				if s.fsys.Rename(name, logName) != nil || s.fsys.SyncDir(".") != nil {
					s.suspect = true
				}
				_ = s.file.Close()
				s.file, s.end, s.records = next, int64(len(log)), len(values)
			}`),
	},
}, {
	Name: "log-idle-log-taken-for-synced", Area: "Timers",
	Mistake: "After 100 ms without a change a sync does nothing, trusting a writeback that nobody asked for.",
	Edits: []Edit{
		importing(logstoreFile, "time"),
		storeWith(logstoreFile, "changed time.Time"),
		before(logstoreFile, "\ts.apply(r)\n", "s.changed = time.Now()"),
		before(logstoreFile, "err := s.file.Sync()", "if !s.changed.IsZero() && time.Since(s.changed) > 100*time.Millisecond {\nreturn nil\n}"),
	},
}})}
