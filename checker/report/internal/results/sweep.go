package results

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/histories/tooling/words"
)

const (
	maxShards    = 1 << 16
	maxJSONBytes = 1 << 30 // in a manifest or a baseline
)

// sweep gathers the shards of one sweep that are among the folders given.
type sweep struct {
	manifest string // the first one found
	shards   int
	present  map[int]bool
	stats    checker.Stats
	byConfig map[string]*checker.Stats
	violated bool
}

// sweepKey is the same for the shards of one sweep.
type sweepKey struct {
	digest   string
	shards   int
	manifest string // set for a sweep that is not split, which no other can help out
}

// audit collects the ways in which the judged histories fall short of their manifests.
type audit struct {
	*finder
	unmet      []*Entry
	byManifest map[string]*Entry
}

// auditSweeps returns an entry for each planned history that is missing, and for
// each manifest whose sweep is incomplete or proves nothing. It also returns what
// each sweep did.
func (f *finder) auditSweeps() (unmet []*Entry, did []checker.Stats) {
	a := audit{finder: f, byManifest: map[string]*Entry{}}
	var sweeps []*sweep
	byKey := map[sweepKey]*sweep{}
	for _, at := range f.manifests {
		m, err := readManifest(at.shown)
		if err != nil {
			a.fault(at.shown, checker.Unreadable, "not a readable manifest: "+cause(err))
			continue
		}
		key := sweepKey{digest: m.Sweep, shards: m.Shards}
		if m.Shards == 1 {
			key.manifest = at.real
		}
		if byKey[key] == nil {
			byKey[key] = &sweep{manifest: at.shown, shards: m.Shards, present: map[int]bool{}, byConfig: map[string]*checker.Stats{}}
			sweeps = append(sweeps, byKey[key])
		}
		a.shard(at, m, byKey[key])
	}
	for _, s := range sweeps {
		a.whole(s)
		did = append(did, s.stats)
	}
	return a.unmet, did
}

func (a *audit) shard(at location, m histories.Manifest, s *sweep) {
	s.present[m.Shard] = true
	if m.Unfinished {
		a.fault(at.shown, checker.Inconclusive, "record did not finish this sweep: it failed, was interrupted or is still running")
	}
	folder := location{filepath.Dir(at.shown), filepath.Dir(at.real)}
	for _, planned := range m.Histories {
		file := folder.join(planned.File)
		e := a.byPlace[file.real]
		if e == nil || e.passedOver {
			e = &Entry{File: file.shown, Kind: Absent, Origin: histories.Origin{Seed: &planned.Seed}}
			e.Result = checker.Result{Verdict: checker.Inconclusive, Reason: "the manifest plans this history, but it is missing"}
			a.byPlace[file.real] = e
			a.unmet = append(a.unmet, e)
		}
		if seed := e.Origin.Seed; seed != nil && *seed != planned.Seed {
			a.fault(at.shown, checker.Inconclusive, fmt.Sprintf("%s holds seed %d and not the planned seed %d", planned.File, *seed, planned.Seed))
		}
		e.recorded = m.Recorded
		s.stats.Add(e.Stats)
		if s.byConfig[e.Origin.Config] == nil {
			s.byConfig[e.Origin.Config] = new(checker.Stats)
		}
		s.byConfig[e.Origin.Config].Add(e.Stats)
		s.violated = s.violated || e.Verdict == checker.Violated
	}
}

func (a *audit) whole(s *sweep) {
	var missing []uint64
	for shard := range s.shards {
		if !s.present[shard] {
			missing = append(missing, uint64(shard))
		}
	}
	if len(missing) > 0 {
		a.fault(s.manifest, checker.Inconclusive, fmt.Sprintf(
			"the sweep has %d shards, and the folders given lack shard %s: check all its folders together, and record each with the same flags and build", s.shards, words.Ranges(missing)))
	}
	if doubt := s.unproven(); doubt != "" && !s.violated {
		a.fault(s.manifest, checker.Inconclusive, doubt+", so it proves nothing about durability")
	}
}

// unproven says how the sweep fell short of putting a promise to the test, or is "".
func (s *sweep) unproven() string {
	const never = "the sweep had %s but never read a promised change back after one"
	switch {
	case s.stats.Outages() > 0 && s.stats.Survivals == 0:
		return fmt.Sprintf(never, words.Count(s.stats.Outages(), "outage"))
	case s.stats.PowerCuts > 0 && s.stats.PowerSurvivals == 0:
		return fmt.Sprintf(never, words.Count(s.stats.PowerCuts, "power cut"))
	}
	// One configuration may have too few seeds to promise anything, so only its own
	// refusal to do so counts against it.
	for _, config := range slices.Sorted(maps.Keys(s.byConfig)) {
		switch c := s.byConfig[config]; {
		case c.PowerCuts == 0 || c.PowerSurvivals > 0:
		case c.Writes == 0 && c.Refused > 0:
			return fmt.Sprintf("configuration %.100q refused every write", config)
		case c.Syncs == 0 && c.FailedSyncs > 0:
			return fmt.Sprintf("configuration %.100q failed every sync", config)
		}
	}
	return ""
}

// fault notes a problem under a manifest's name, which gets one entry at most.
func (a *audit) fault(manifest string, verdict checker.Verdict, reason string) {
	const enoughBytes = 1000
	if e := a.byManifest[manifest]; e != nil {
		if len(e.Reason) < enoughBytes {
			e.Reason += "; " + reason
		}
		return
	}
	e := &Entry{File: manifest, Kind: Sweep, Result: checker.Result{Verdict: verdict, Reason: reason}}
	a.byManifest[manifest] = e
	a.unmet = append(a.unmet, e)
}

func readManifest(path string) (histories.Manifest, error) {
	var m histories.Manifest
	if err := readJSON(path, func(d *json.Decoder) error { return d.Decode(&m) }); errors.Is(err, io.EOF) {
		return m, errors.New("it is empty")
	} else if err != nil {
		return m, err
	}
	if m.Format != histories.ManifestFormat {
		return m, fmt.Errorf("its format is %d, and this build reads format %d", m.Format, histories.ManifestFormat)
	}
	if m.Shard < 0 || m.Shard >= m.Shards || m.Shards > maxShards {
		return m, fmt.Errorf("there is no shard %d of %d (the limit is %d shards)", m.Shard, m.Shards, maxShards)
	}
	for _, planned := range m.Histories {
		if planned.File == "" || strings.ContainsAny(planned.File, `/\`) {
			return m, fmt.Errorf("%.100q is not a name in its folder", planned.File)
		}
	}
	return m, nil
}

// readJSON lets read decode a file, which may start with a byte order mark.
func readJSON(path string, read func(*json.Decoder) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > maxJSONBytes {
		return fmt.Errorf("it is larger than the limit of %d bytes", maxJSONBytes)
	}
	return read(json.NewDecoder(transform.NewReader(file, unicode.BOMOverride(transform.Nop))))
}
