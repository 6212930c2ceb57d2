// Package sample writes small histories with known verdicts, for the tests of the reports.
package sample

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/powercut/powercut/histories"
)

// Hostile is text that must stay text in every output.
const Hostile = "<img src=x onerror=document.title='hacked'></pre></script>]]>&\"'\x1b[31m\u202e\r\n::error::boom\n  ::stop-commands::x ##[error]%0A`x`"

// Story is what happens in a sample after a change is written and synced.
type Story uint8

// The stories.
const (
	Kept     Story = iota // it survives a power cut: ok
	Lost                  // it is gone after a power cut: a lost write
	Unsynced              // a later change is lost: ok, unless power=acked
	Stale                 // an older one comes back, with no outage: a stale read
	Dies                  // the store dies, and says Hostile
	CutShort              // the history has no end: inconclusive
	Refused               // the change is refused instead: ok, but it proves nothing
)

const size = 16384

// Events returns the events of a story.
func (s Story) Events() []histories.Event {
	write := func(seq uint64, sync bool, status histories.Status) []histories.Event {
		return []histories.Event{
			{Type: histories.Invoke, Op: histories.Write, ID: seq, Seq: seq, Version: seq, Length: size / seq, Sync: sync},
			{Type: histories.Complete, ID: seq, Status: status},
		}
	}
	events := write(1, true, histories.OK)
	outage := histories.Event{Type: histories.Outage, Kind: histories.Power, Detail: Hostile}
	answer := histories.Event{Type: histories.Complete, ID: 3, Status: histories.OK, Version: 1, Data: []histories.Run{{Length: size, Seq: 1, Version: 1}}}
	switch s {
	case Lost, Unsynced, Stale:
		events = append(events, write(2, s != Unsynced, histories.OK)...)
	case Dies:
		return append(events, histories.Event{Type: histories.Abort, Reason: histories.Died, Detail: Hostile}, histories.Event{Type: histories.End})
	case Refused:
		events, answer = write(1, true, histories.Refused), histories.Event{Type: histories.Complete, ID: 3, Status: histories.NotFound}
	case Kept, CutShort:
	}
	if s != Stale {
		events = append(events, outage)
	}
	events = append(events, histories.Event{Type: histories.Invoke, Op: histories.Read, ID: 3}, answer)
	if s != CutShort {
		events = append(events, histories.Event{Type: histories.End})
	}
	return events
}

// Write writes the story to path, in the encoding that its extension names.
func (s Story) Write(t testing.TB, path string, seed uint64) string {
	t.Helper()
	return WriteEvents(t, path, histories.Origin{Store: "sample", Seed: &seed, Replay: []string{"record", "--replay", histories.PathWord}}, s.Events())
}

// WriteEvents writes a history of a store with instant writes and sync commit, and returns path.
func WriteEvents(t testing.TB, path string, origin histories.Origin, events []histories.Event) string {
	t.Helper()
	run, err := json.Marshal(origin)
	must(t, err)
	header := histories.Header{Commit: histories.CommitSync, Writes: histories.Instant, ObjectSize: size, Run: run}
	var file bytes.Buffer
	var sink histories.Sink
	if filepath.Ext(path) == histories.JSONExt {
		sink, err = histories.NewJSONWriter(&file, header)
	} else {
		sink, err = histories.NewWriter(&file, header)
	}
	must(t, err)
	for i := range events {
		must(t, sink.Write(&events[i]))
	}
	must(t, sink.Close())
	return File(t, path, file.String())
}

// HostileFiles writes failures that have Hostile in their names, headers,
// details and statuses to the working directory, and returns their names.
func HostileFiles(t testing.TB) []string {
	t.Helper()
	name := "::error::" + strings.ReplaceAll(Hostile, "/", "")
	if runtime.GOOS == "windows" { // which allows few of those characters
		name = "hacked ##[error]&'"
	}
	origin := histories.Origin{Store: Hostile, Config: Hostile, Replay: []string{Hostile, histories.PathWord}}
	failing := Lost.Events()
	failing[1].Status, failing[1].Detail = Hostile, Hostile
	excused := slices.Insert(Lost.Events(), 4, histories.Event{Type: histories.Fault, Detail: Hostile},
		histories.Event{Type: histories.Invoke, Op: histories.Delete, ID: 9, Seq: 9},
		histories.Event{Type: histories.Complete, ID: 9, Status: Hostile, Detail: Hostile})
	return []string{
		WriteEvents(t, name+"1.msgpack", origin, excused),
		WriteEvents(t, name+"2.jsonl", origin, Dies.Events()),
		WriteEvents(t, name+"3.jsonl", origin, failing),
		File(t, name+"4.jsonl", Hostile),
	}
}

// File writes a file, and the folders above it, and returns path.
func File(t testing.TB, path, content string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o777))
	must(t, os.WriteFile(path, []byte(content), 0o666))
	return path
}

// Shard writes a manifest and a history for each story to the folder dir, as
// record would, and returns dir. The seeds count from 100 times the shard.
func Shard(t testing.TB, dir string, m histories.Manifest, stories ...Story) string {
	t.Helper()
	m.Format, m.Shards = histories.ManifestFormat, max(m.Shards, 1)
	for i, story := range stories {
		seed := uint64(100*m.Shard + i)
		name := fmt.Sprintf("seed-%d.msgpack", seed)
		m.Histories = append(m.Histories, histories.Planned{Seed: seed, File: name})
		story.Write(t, filepath.Join(dir, name), seed)
	}
	data, err := json.Marshal(m)
	must(t, err)
	File(t, filepath.Join(dir, histories.ManifestName), string(data))
	return dir
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
