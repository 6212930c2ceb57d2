package histories

import (
	"fmt"
	"path/filepath"
	"time"

	"github.com/powercut/powercut/histories/tooling/words"
)

// ManifestName is the file in which record lists what it plans, before it
// records anything. Where a folder already holds another plan, the next one is
// named manifest-<anything>.json.
const ManifestName = "manifest.json"

// ManifestFormat is the version of the manifest's layout.
const ManifestFormat = 1

// EvidenceSuffix turns a history's path, less its extension, into the folder
// that holds its evidence. Such a folder is never searched for histories.
const EvidenceSuffix = ".evidence"

// StateFolder returns the folder that holds the files of the state at a position of the
// command's history at path, if the recorder kept them.
func StateFolder(path string, position uint64) string {
	return filepath.Join(words.Stem(path)+EvidenceSuffix, fmt.Sprintf("state-%d", position))
}

// Manifest is the plan of one shard of a sweep.
type Manifest struct {
	Format int `json:"format"`
	// Sweep is the same in all shards of one sweep: it digests their options.
	Sweep  string `json:"sweep"`
	Shard  int    `json:"shard"`  // counts from 0
	Shards int    `json:"shards"` // 1 for a sweep that is not split
	// Recorded is when the sweep began.
	Recorded time.Time `json:"recorded,omitzero"`
	// Unfinished marks a sweep that has not reached its end.
	Unfinished bool      `json:"unfinished,omitzero"`
	Histories  []Planned `json:"histories"`
}

// Planned is one history that a sweep means to write.
type Planned struct {
	Seed uint64 `json:"seed"`
	File string `json:"file"` // a name in the manifest's own folder
}
