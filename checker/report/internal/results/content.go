package results

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/histories"
)

// digestBytes is how much of a SHA-256 a digest keeps.
const digestBytes = 16

// Export writes a stored history to w: as msgpack or, if it is unreadable, as it is.
func (e *Entry) Export(w io.Writer) error {
	if e.Verdict == checker.Unreadable {
		return copyFile(w, e.File)
	}
	return copyAsMsgpack(w, e.File)
}

// digest hashes the history at path as msgpack or, failing that, as it is.
// It returns "" for a file that cannot be read at all.
func digest(path string) string {
	hash := sha256.New()
	if copyAsMsgpack(hash, path) != nil {
		if hash.Reset(); copyFile(hash, path) != nil {
			return ""
		}
	}
	return hex.EncodeToString(hash.Sum(nil)[:digestBytes])
}

func copyAsMsgpack(w io.Writer, path string) error {
	src, err := histories.Open(path)
	if err != nil {
		return err
	}
	defer src.Close()
	if src.IsMsgpack() {
		return copyFile(w, path)
	}
	dst, err := histories.NewWriter(w, src.Header())
	if err != nil {
		return err
	}
	return histories.Copy(dst, src)
}

func copyFile(w io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}
