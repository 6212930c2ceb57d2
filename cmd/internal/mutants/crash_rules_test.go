package mutants

import (
	"fmt"
	"strings"
	"testing"
)

// kindness is a way to make the fault filesystem kinder than Linux. The conformance test
// must catch each.
type kindness struct {
	name, file string
	// code occurs once in the file, and changed replaces it. There, KIND is true if this
	// kindness is the one that is switched on.
	code, changed string
}

var kindnesses = []kindness{
	{
		"block-waits-for-truncation", "faultfs/order.go", "if p.previous != none {",
		`for j, d := range c.changes {
			if KIND && d.owner == file.node && d.kind == Resized && d.seq <= p.seq {
				o.Add(file.firstPiece+i, j)
			}
		}
		if p.previous != none {`,
	},
	{
		"ext4-length-waits-for-bytes", "faultfs/order.go", "if p.fresh {",
		`if KIND && c.fs.profile == Ext4 && p.length != none {
			o.Add(file.firstLength+p.length, file.firstPiece+i)
		}
		if p.fresh {`,
	},
	{"fdatasync-is-fsync", "faultfs/sync.go", "n.dir == nil && dataOnly", "n.dir == nil && dataOnly && !KIND"},
	{"range-sync-is-whole", "faultfs/sync.go", "seq := n.touched\n", "if KIND { blocks = onwards(0) }\nseq := n.touched\n"},
	{"only-last-write-lands", "faultfs/versions.go", "return draw < keptRewrites", "return draw < keptRewrites && !KIND"},
	{"failed-pages-stay-dirty", "faultfs/versions.go", "if e.has(v.index()) {", "if e.has(v.index()) && !KIND {"},
	{"mapped-stores-wait", "fusefs/sync_linux.go", "i < len(pids);", "i < len(pids) && !KIND;"},
	{"fuse-fdatasync-is-fsync", "fusefs/sync_linux.go", "return status(h.Datasync())", "if !KIND { return status(h.Datasync()) }"},
	{"fuse-o-sync-is-whole", "fusefs/sync_linux.go", "h.unsynced[thread] = union(h.unsynced[thread], written)", "if !KIND { h.unsynced[thread] = union(h.unsynced[thread], written) }"},
	{"fuse-msync-is-whole", "fusefs/sync_linux.go", "r.Length == 0 && dataOnly", "r.Length == 0 && dataOnly && !KIND"},
}

// kindnessVariable names the kindness to switch on, in the environment of the conformance test.
const kindnessVariable = "POWERCUT_KINDNESS"

// kindnessSwitches returns the edits that put every kindness behind a switch, so that one
// build serves for them all.
func kindnessSwitches() Bug {
	const dir = "fakedev/"
	declaration := fmt.Sprintf("var kindness = os.Getenv(%q)\n\n", kindnessVariable)
	bug := Bug{Name: "kindness", Edits: []Edit{
		{dir + "faultfs/order.go", `"sort"`, `"os"; "sort"`},
		{dir + "faultfs/order.go", "type slot struct", declaration + "type slot struct"},
		{dir + "fusefs/sync_linux.go", "// union returns", declaration + "// union returns"},
	}}
	for _, k := range kindnesses {
		bug.Edits = append(bug.Edits, Edit{dir + k.file, k.code, strings.ReplaceAll(k.changed, "KIND", fmt.Sprintf("(kindness == %q)", k.name))})
	}
	return bug
}

func TestEveryKindnessStillApplies(t *testing.T) {
	root, err := Root(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if _, err := kindnessSwitches().Apply(root); err != nil {
		t.Error(err)
	}
}
