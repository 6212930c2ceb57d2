package histories

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var (
	appendToLog = Call{Number: 300, Kind: CallWrite, Name: "log.tmp", Offset: 1 << 40, Length: 207}
	lossWords   = []struct {
		Loss
		want string
	}{
		{Loss{Kind: LostBytes, Call: appendToLog, Name: "log", Length: 207}, "log: bytes 0-206"},
		{Loss{Kind: LostLength, Name: "log", Length: 9}, "log: length set to 9"},
		{Loss{Kind: LostCreate, Name: "é/a"}, "create é/a"},
		{Loss{Kind: LostMkdir, Name: "d"}, "mkdir d"},
		{Loss{Kind: LostLink, Name: "b"}, "link b"},
		{Loss{Kind: LostRemove, Name: "b"}, "remove b"},
		{Loss{Kind: LostRename, Call: Call{Kind: CallRename, Name: "a", To: "b"}, Name: "a", To: "b"}, "rename a -> b"},
		{Loss{Kind: LostOldName, Name: "a", To: "d/a"}, "remove a, renamed to d/a"},
		{Loss{Kind: LostExchange, Name: "a", To: "b"}, "exchange a <-> b"},
		{Loss{Kind: LostPunch, Name: "a", Offset: 4096, Length: 4096}, "a: hole at bytes 4096-8191"},
		{Loss{Kind: LostAttr, Call: Call{Kind: CallSetAttr, Name: "a"}, Name: "a"}, "a: attributes"},
		{Loss{Kind: LostCachedWrite, Offset: 176128, Length: 8192}, "cached write of 8192 bytes at 176128 was dropped"},
		{Loss{Kind: LostInFlightWrite, Length: 8192, Kept: Sectors{false, true}}, "in-flight write of 8192 bytes at 0 was torn, keeping sectors [.#]"},
	}
	failureWords = map[string]FailedCall{
		"sync bunt.db: EIO": {Call: Call{Number: 1, Kind: CallSync, Name: "bunt.db"}, Error: "EIO"},
		"write log.tmp: 207 bytes at 1099511627776: ENOSPC after 7 bytes": {Call: appendToLog, Error: "ENOSPC", Stored: 7},
		"truncate a to 0 bytes: EIO":                                      {Call: Call{Kind: CallTruncate, Name: "a"}, Error: "EIO"},
		"link a -> b: EIO":                                                {Call: Call{Kind: CallLink, Name: "a", To: "b"}, Error: "EIO"},
		"EIO on read of 4096 bytes at 8192":                               {Call: Call{Kind: CallDiskRead, Offset: 8192, Length: 4096}, Error: "EIO"},
		"sync-all: EIO":                                                   {Call: Call{Kind: CallSyncAll}, Error: "EIO"},
		"sync-range a: from 8 on: EIO":                                    {Call: Call{Kind: CallSyncRange, Name: "a", Offset: 8}, Error: "EIO"},
		"exchange a <-> b: EIO":                                           {Call: Call{Kind: CallExchange, Name: "a", To: "b"}, Error: "EIO"},
		"EIO on fsync, losing a change (mkdir d)":                         {Call: Call{Kind: CallDiskSync}, Error: "EIO", Dropped: []Loss{{Kind: LostMkdir, Name: "d"}}},
		"EIO on fsync":                                                    {Call: Call{Kind: CallDiskSync}, Error: "EIO"},
	}
)

// everyFact has each kind of loss, and each form of failed call.
func everyFact() []Event {
	events := []Event{{Type: Outage, Kind: Power, Detail: "idle", MoreLost: 3}, {Type: Outage, Kind: Power, MoreLost: 1}, {Type: Fault}}
	for _, l := range lossWords {
		events[0].Lost = append(events[0].Lost, l.Loss)
	}
	for _, f := range failureWords {
		events = append(events, Event{Type: Fault, Failed: &f})
	}
	return append(events, Event{Type: Unmodelled, Detail: "ioctl FICLONE"})
}

func TestFactsAreWorded(t *testing.T) {
	for _, l := range lossWords {
		if got := l.String(); got != l.want {
			t.Errorf("got %q, want %q", got, l.want)
		}
	}
	for want, f := range failureWords {
		if got := (Event{Type: Fault, Failed: &f}).String(); got != "fault: "+want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	outage := everyFact()[0]
	outage.Lost = outage.Lost[:4]
	if got, want := outage.Account(2), "idle\nlost: create é/a\nlost: mkdir d\nand 5 more before those"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFactsRoundTrip(t *testing.T) {
	events := everyFact()
	for _, enc := range encodings {
		if _, got, err := enc.decode(enc.encode(t, testHeader, events)); err != nil || !reflect.DeepEqual(got, events) {
			t.Errorf("%s: %v\n%s", enc.name, err, cmp.Diff(events, got))
		}
	}
}

func TestFormat1HasNoFacts(t *testing.T) {
	for _, e := range []Event{everyFact()[0], everyFact()[3], {Type: Unmodelled, Detail: "ioctl"}} {
		if _, _, err := asMsgpack.decode(asMsgpack.encode(t, everyFieldHeader, []Event{e})); err == nil || !strings.Contains(err.Error(), "needs format 2") {
			t.Errorf("%v: %v", e, err)
		}
	}
	_, got, err := asJSON.decode([]byte(headerLine + `{"type":"fault","call":7,"error":"EIO"}` + "\n" + `{"type":"outage","kind":"kill","lost":"all"}`))
	if want := []Event{{Type: Fault}, {Type: Outage, Kind: Kill}}; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("their keys are not passed over: %v, %v", got, err)
	}
}

func TestWritersKeepTheLastLosses(t *testing.T) {
	outage := Event{Type: Outage, Kind: Power, MoreLost: 1}
	for i := range uint64(MaxLosses + 2) {
		outage.Lost = append(outage.Lost, Loss{Kind: LostCachedWrite, Offset: i})
	}
	long := strings.Repeat("n", 2*maxNameBytes)
	outage.Lost[2].Call.Name, outage.Lost[2].Kept = long, slices.Repeat(Sectors{true}, maxSectors+1)
	for _, enc := range encodings {
		_, got, err := enc.decode(enc.encode(t, testHeader, []Event{outage}))
		if err != nil || len(got[0].Lost) != MaxLosses || got[0].MoreLost != 3 || got[0].Lost[0].Offset != 2 {
			t.Errorf("%s: %v, %v", enc.name, got, err)
		}
	}
	if outage.Lost[2].Call.Name != long {
		t.Error("writing changed the event")
	}
}

func TestUnreadableFacts(t *testing.T) {
	header := strings.Replace(headerLine, `"format":1`, `"format":2`, 1)
	lost := func(list string) string { return `{"type":"outage","kind":"power","lost":` + list + "}" }
	for want, line := range map[string]string{
		`"lost" must be a list, not 3`:               lost(`3`),
		`"lost" must be made of JSON objects, not 3`: lost(`[{"kind":"link"},3]`),
		`"call" must be made of JSON objects`:        lost(`[{"kind":"link","call":[]}]`),
		`unknown loss "all"`:                         lost(`[{"kind":"all"}]`),
		`"kind" is missing (want bytes`:              lost(`[{}]`),
		`"kept" must be at most`:                     lost(`[{"kind":"cached-write","kept":"#x."}]`),
		`"name" appears twice`:                       lost(`[{"kind":"link","call":{"name":"a","name":"b"}}]`),
		"bytes in a name":                            lost(`[{"kind":"link","name":"` + strings.Repeat("n", maxNameBytes+1) + `"}]`),
		"losses: 4097 is over":                       lost("[" + strings.Repeat("{},", MaxLosses) + "{}]"),
		`needs a "detail"`:                           `{"type":"unmodelled"}`,
		`needs an "error"`:                           `{"type":"fault","call":{"kind":"sync"}}`,
		`"kind" is missing (want open`:               `{"type":"fault","error":"EIO"}`,
	} {
		wantUnreadable(t, header+line, want)
	}
}
