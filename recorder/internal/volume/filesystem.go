package volume

import (
	"fmt"
	"slices"
	"strings"

	"github.com/powercut/powercut/fakedev/faultfs"
)

// Filesystem is one entry of --fs. The zero value is posix. It must stay comparable.
type Filesystem struct {
	Profile faultfs.Profile
}

func (f Filesystem) String() string { return f.Profile.String() }

// MarshalText returns the entry as --fs and a history's header spell it.
func (f Filesystem) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// UnmarshalText reads an entry.
func (f *Filesystem) UnmarshalText(text []byte) error { return f.Profile.UnmarshalText(text) }

// Filesystems is the value of --fs: a list with commas.
type Filesystems []Filesystem

// Set reads a list, which replaces that of an earlier --fs.
func (list *Filesystems) Set(text string) error {
	*list = nil
	for name := range strings.SplitSeq(text, ",") {
		var f Filesystem
		if err := f.UnmarshalText([]byte(strings.TrimSpace(name))); err != nil {
			return err
		}
		if slices.Contains(*list, f) {
			return fmt.Errorf("%v is named twice", f)
		}
		*list = append(*list, f)
	}
	return nil
}

func (list Filesystems) String() string {
	names := make([]string, len(list))
	for i, f := range list {
		names[i] = f.String()
	}
	return strings.Join(names, ",")
}

// Type names the flag's argument.
func (*Filesystems) Type() string { return "LIST" }
