package sweep

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/histories/tooling/atomicfile"
	"github.com/powercut/powercut/recorder/internal/job"
)

// manifest is a sweep's plan on disk. It says "unfinished" until the last history
// is in place, so that files left by an earlier run cannot stand in for this one's.
type manifest struct {
	histories.Manifest
	path string
}

// writeManifest announces the sweep, under a name that no other plan has.
func (s *Sweep) writeManifest(seeds []uint64) (*manifest, error) {
	identity, err := json.Marshal(struct {
		Seeds Seeds
		First job.Spec
	}{s.Seeds, s.Spec(s.Seeds.Fixed.First)})
	if err != nil {
		return nil, err
	}
	id := fmt.Sprintf("%.8x", sha256.Sum256(identity))
	m := &manifest{
		Manifest: histories.Manifest{Format: histories.ManifestFormat, Sweep: id, Shard: s.Shard.Index, Shards: s.Shard.Count, Unfinished: true},
		path:     filepath.Join(s.Dir, histories.ManifestName),
	}
	if s.Duration > 0 {
		seeds = nil // how far it gets is not known yet
	}
	m.Recorded = time.Now().UTC().Truncate(time.Second)
	m.list(seeds)
	plan := m.encode()
	for n, stem := 2, strings.TrimSuffix(m.path, ".json"); ; n++ {
		if err := m.claim(plan); !errors.Is(err, atomicfile.ErrDiffers) {
			return m, err
		}
		m.path = fmt.Sprintf("%s-%d.json", stem, n)
	}
}

// claim writes the plan under m.path, which must be free or hold the same plan. A
// finished one is opened again: this run may be of a store that has changed.
func (m *manifest) claim(plan []byte) error {
	var existing histories.Manifest
	if text, err := os.ReadFile(m.path); err == nil && json.Unmarshal(text, &existing) == nil {
		if existing.Unfinished, existing.Recorded = true, m.Recorded; reflect.DeepEqual(existing, m.Manifest) {
			return atomicfile.Replace(m.path, plan)
		}
	}
	return atomicfile.Write(m.path, plan)
}

func (m *manifest) finish(seeds []uint64) error {
	m.Unfinished = false
	m.list(seeds)
	return atomicfile.Replace(m.path, m.encode())
}

func (m *manifest) list(seeds []uint64) {
	m.Histories = make([]histories.Planned, len(seeds))
	for i, seed := range seeds {
		m.Histories[i] = histories.Planned{Seed: seed, File: FileName(seed)}
	}
}

func (m *manifest) encode() []byte {
	text, _ := json.MarshalIndent(m.Manifest, "", " ") // plain data always marshals
	return append(text, '\n')
}

// checkFolder refuses a folder that holds a planned name for another kind of run,
// before the sweep has changed anything in it.
func (s *Sweep) checkFolder(seeds []uint64) error {
	entries, err := os.ReadDir(s.Dir)
	if err != nil {
		return err
	}
	present := map[string]bool{}
	for _, entry := range entries {
		present[entry.Name()] = true
	}
	for _, seed := range seeds {
		if !present[FileName(seed)] {
			continue
		}
		path := filepath.Join(s.Dir, FileName(seed))
		if old, err := job.ReadSpec(path); err != nil || !reflect.DeepEqual(old, s.Spec(seed)) {
			return fmt.Errorf("%s is a different history (other options, or another build), and is never overwritten; choose another folder with -o", path)
		}
	}
	return nil
}
