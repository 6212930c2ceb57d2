package start

import (
	"fmt"
	"io/fs"
	"path/filepath"
)

// Every worker keeps the starting files in memory.
const (
	maxBytes = 256 << 20 // the sum of the files' lengths
	maxNames = 100_000
)

var errTooLarge = fmt.Errorf("the starting files are past the limit of %d MiB or %d names", maxBytes>>20, maxNames)

// measure stops as soon as a folder is past the limit, and reads no file. It passes over
// what it cannot see: the folder may be changing, and whoever reads it reports that.
func measure(dir string) error {
	var bytes, names int64
	counted := map[inode]bool{}
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry == nil || path == dir {
			return nil
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			if id, shared := sharedInode(info); !shared || !counted[id] {
				bytes, counted[id] = bytes+min(info.Size(), maxBytes+1), true
			}
		}
		if names++; bytes > maxBytes || names > maxNames {
			return errTooLarge
		}
		return nil
	})
}
