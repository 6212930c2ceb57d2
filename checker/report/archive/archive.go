// Package archive keeps the histories that did not pass. It only ever adds
// files, each whole or not at all, under names that follow from their content.
// So it is safe to repeat, to interrupt, and to run from two jobs at once.
package archive

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/checker/report/internal/results"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/histories/tooling/atomicfile"
	"github.com/powercut/powercut/histories/tooling/words"
)

// tagLength is how many digits of a history's digest go into its name.
const tagLength = 12

// Keep adds the report's failures to the folder dir, which it creates. The
// report must have been made with [results.Options.Digests]. One history that
// cannot be kept does not stop the others.
func Keep(dir string, r *results.Report) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return r.Each(r.Failures(), func(_ int, e *results.Entry) error {
		if err := keep(dir, e, r.Options.Floors); err != nil {
			return fmt.Errorf("%s: %w", e.File, err)
		}
		return nil
	})
}

// keep publishes the history last, so that where it is, its verdict and evidence are too.
func keep(dir string, e *results.Entry, floors histories.Floors) error {
	switch {
	case e.Kind == results.Absent || e.Kind == results.Sweep:
		// There is no history, but the archive should still say why the check failed.
		stem := filepath.Join(dir, name(e.File, fmt.Sprintf("%x", sha256.Sum256([]byte(e.File+e.Reason)))))
		return writeVerdict(stem, *e, floors)
	case e.Kind == results.Piped:
		return errors.New("a pipe cannot be read a second time: save the history to a file")
	case e.Digest == "":
		return errors.New("the file cannot be read")
	}
	stem := filepath.Join(dir, name(e.File, e.Digest))
	final := stem + histories.MsgpackExt
	if e.Verdict == checker.Unreadable && !strings.EqualFold(filepath.Ext(e.File), histories.MsgpackExt) {
		final = stem + histories.JSONExt
	}
	if err := copyEvidence(words.Stem(e.File)+histories.EvidenceSuffix, stem+histories.EvidenceSuffix); err != nil {
		return err
	}
	if err := writeVerdict(stem, movedTo(final, *e), floors); err != nil {
		return err
	}
	return copyHistory(final, e)
}

// name returns the archive's name for a file, which is its own if it came from an archive.
func name(file, digest string) string {
	tag := "-" + digest[:tagLength]
	stem := strings.TrimSuffix(words.Slug(file), tag) + tag
	if strings.HasPrefix(stem, "manifest-") {
		return "kept-" + stem // or its verdict would be taken for a manifest
	}
	return stem
}

// movedTo returns the entry as if its history had been checked at path.
func movedTo(path string, e results.Entry) results.Entry {
	e.File, e.Violations = path, slices.Clone(e.Violations)
	for i, v := range e.Violations {
		e.Violations[i] = checker.Locate(v, e.Origin, path)
	}
	return e
}

// writeVerdict names its files after the verdict, the model and the floors, so
// that a history gathers one pair of them for each way in which it was judged.
func writeVerdict(stem string, e results.Entry, floors histories.Floors) error {
	stem += fmt.Sprintf(".%s.model-%d", e.Verdict, checker.ModelVersion)
	if floors != (histories.Floors{}) {
		stem += "." + words.Slug(floors.String())
	}
	var line bytes.Buffer
	if err := e.Line(floors).Encode(&line); err != nil {
		return err
	}
	text := strings.TrimSpace(fmt.Sprintf("%s: %s\n%s", words.Line(e.File), e.Verdict, e.Source())) + "\n\n" + e.Explanation()
	if err := writeUnlessPresent(stem+".txt", []byte(words.Inert(text))); err != nil {
		return err
	}
	return writeUnlessPresent(stem+".json", line.Bytes())
}

// writeUnlessPresent lets an earlier file stand: it can differ only in its paths and wording.
func writeUnlessPresent(path string, data []byte) error {
	if err := atomicfile.Write(path, data); !errors.Is(err, atomicfile.ErrDiffers) {
		return err
	}
	return nil
}

func copyHistory(final string, e *results.Entry) error {
	temp, err := atomicfile.CreateTemp(final)
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	if err := errors.Join(e.Export(temp), temp.Close()); err != nil {
		return err
	}
	return atomicfile.Publish(temp.Name(), final)
}

func copyEvidence(from, final string) error {
	if !isFolder(from) || isFolder(final) {
		return nil
	}
	temp := atomicfile.TempName(final)
	defer os.RemoveAll(temp)
	if err := os.CopyFS(temp, copyable{os.DirFS(from).(fs.ReadLinkFS)}); err != nil {
		return err
	}
	if err := filepath.WalkDir(temp, syncEntry); err != nil {
		return err
	}
	if err := os.Rename(temp, final); err != nil && !isFolder(final) { // or another job was first
		return err
	}
	return atomicfile.SyncDir(filepath.Dir(final))
}

// copyable is a folder without its sockets and FIFOs, which hold no data and would stop
// [os.CopyFS]. That copies a symbolic link as a link, and never follows it.
type copyable struct{ fs.ReadLinkFS }

func (c copyable) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(c.ReadLinkFS, name)
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 }), err
}

func syncEntry(path string, entry fs.DirEntry, err error) error {
	switch {
	case err != nil:
		return err
	case entry.IsDir():
		return atomicfile.SyncDir(path)
	case entry.Type().IsRegular():
		return atomicfile.SyncFile(path)
	}
	return nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
