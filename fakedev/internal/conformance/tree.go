//go:build linux

package conformance

import (
	"bytes"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// tree is all that a program can find in a folder, parents first.
type tree []entry

type entry struct {
	path string
	mode fs.FileMode
	data []byte // a file's bytes, or a link's target
}

// folder is what it takes to read a tree.
type folder interface {
	ReadDir(name string) ([]fs.DirEntry, error)
	ReadFile(name string) ([]byte, error)
	Readlink(name string) (string, error)
	Lstat(name string) (fs.FileInfo, error)
}

// read appends name, and all below it.
func (t *tree) read(from folder, name string) error {
	info, err := from.Lstat(name)
	if err != nil {
		return err
	}
	e := entry{path: name, mode: info.Mode()}
	var children []fs.DirEntry
	switch e.mode.Type() {
	case fs.ModeDir:
		children, err = from.ReadDir(name)
	case fs.ModeSymlink:
		var target string
		target, err = from.Readlink(name)
		e.data = []byte(target)
	default:
		e.data, err = from.ReadFile(name)
	}
	*t = append(*t, e)
	for i := 0; i < len(children) && err == nil; i++ {
		err = t.read(from, path.Join(name, children[i].Name()))
	}
	return err
}

// find returns the zero entry if there is none at that path.
func (t tree) find(name string) entry {
	if i := slices.IndexFunc(t, func(e entry) bool { return e.path == name }); i >= 0 {
		return t[i]
	}
	return entry{}
}

// without leaves out a path and all below it, or with "" nothing.
func (t tree) without(name string) tree {
	return slices.DeleteFunc(slices.Clone(t), func(e entry) bool { return strings.HasPrefix(e.path+"/", name+"/") })
}

// distance is 0 between equal trees. A name counts for more than all the bytes of a file.
func (t tree) distance(other tree) int {
	const perName = 8 * maxLength
	sum, common := 0, 0
	for _, e := range t {
		if twin := other.find(e.path); twin.path != "" && twin.mode.Type() == e.mode.Type() {
			sum, common = sum+e.distance(twin), common+1
		}
	}
	return sum + perName*(len(t)+len(other)-2*common)
}

func (e entry) distance(other entry) (sum int) {
	if e.mode != other.mode {
		sum++
	}
	short, long := e.data, other.data
	if len(short) > len(long) {
		short, long = long, short
	}
	sum += len(long) - len(short)
	for part := range slices.Chunk(short, 128) {
		if !bytes.HasPrefix(long, part) {
			for i, b := range part {
				if b != long[i] {
					sum++
				}
			}
		}
		long = long[len(part):]
	}
	return sum
}

// String gives an entry on one line, such as "a -rw------- 1000 A, 96 zeros".
func (e entry) String() string {
	if e.mode.Type() == fs.ModeSymlink {
		return fmt.Sprintf("%s -> %q", e.path, e.data)
	}
	var runs []string
	for rest := e.data; len(rest) > 0; {
		count, what := 1, "zeros"
		for count < len(rest) && rest[count] == rest[0] {
			count++
		}
		if rest[0] != 0 {
			what = strings.Trim(fmt.Sprintf("%+q", rest[0]), "'")
		}
		runs, rest = append(runs, fmt.Sprint(count, " ", what)), rest[count:]
	}
	return strings.TrimSpace(fmt.Sprintf("%s %v %s", e.path, e.mode, strings.Join(runs, ", ")))
}

// against lists the tree, and marks the entries that are not the same in other.
func (t tree) against(other tree) string {
	var text strings.Builder
	for _, e := range t {
		mark := "*"
		if e.String() == other.find(e.path).String() {
			mark = " "
		}
		fmt.Fprintf(&text, "  %s %v\n", mark, e)
	}
	return text.String()
}
