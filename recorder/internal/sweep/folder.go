package sweep

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/histories/tooling/atomicfile"
	"github.com/powercut/powercut/recorder/internal/job"
)

// NewFolder makes a new folder in runs, named for the time.
func NewFolder(runs string) (string, error) {
	if err := os.MkdirAll(runs, 0o777); err != nil {
		return "", err
	}
	name := filepath.Join(runs, time.Now().UTC().Format("2006-01-02T15-04-05Z"))
	for n, dir := 2, name; ; n, dir = n+1, fmt.Sprintf("%s-%d", name, n) {
		if err := os.Mkdir(dir, 0o777); !errors.Is(err, fs.ErrExist) {
			return dir, err
		}
	}
}

// FileName names a seed's history.
func FileName(seed uint64) string { return fmt.Sprintf("seed-%d%s", seed, histories.MsgpackExt) }

// Draft is a history that is yet to appear under its name.
type Draft struct {
	Final string
	temp  string
}

// NewDraft returns a draft of the history at final.
func NewDraft(final string) Draft { return Draft{final, atomicfile.TempName(final)} }

// Job returns the job that records a spec into the draft.
func (d Draft) Job(spec job.Spec, timeout time.Duration) job.Job {
	return job.Job{Spec: spec, Timeout: timeout, Path: d.temp, Evidence: d.temp + histories.EvidenceSuffix}
}

// Path is where the draft can be read until it is published.
func (d Draft) Path() string { return d.temp }

// Discard removes what has not been published. The zero Draft has nothing.
func (d Draft) Discard() {
	if d.temp == "" {
		return
	}
	// What cannot be removed stays hidden, and is never taken for a history.
	_ = os.Remove(d.temp)
	_ = os.RemoveAll(d.temp + histories.EvidenceSuffix)
}

// Publish gives the history, and its evidence, their names. If a different
// history has the name, this one takes the next free name, which is returned
// with an error that wraps [atomicfile.ErrDiffers]. Neither is ever lost.
func (d Draft) Publish() (path string, err error) {
	defer d.Discard()
	base := strings.TrimSuffix(d.Final, histories.MsgpackExt)
	stem := base
	for n := 2; ; n++ {
		path = stem + histories.MsgpackExt
		if err = atomicfile.Publish(d.temp, path); !errors.Is(err, atomicfile.ErrDiffers) {
			break
		}
		stem = fmt.Sprintf("%s.%d", base, n)
	}
	if err != nil {
		return "", err
	}
	// There may be no evidence, or the same history may have left it already.
	err = os.Rename(d.temp+histories.EvidenceSuffix, stem+histories.EvidenceSuffix)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	if path != d.Final {
		return path, fmt.Errorf("%s: %w, so this history is kept as %s; give each run a folder of its own", d.Final, atomicfile.ErrDiffers, path)
	}
	return path, nil
}
