package volume

import (
	"fmt"
	"slices"
	"strings"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/fakedev/kernelfs"
)

// Filesystem is one entry of --fs. The zero value is posix. It must stay comparable.
type Filesystem struct {
	Profile faultfs.Profile
	Kernel  kernelfs.Type // if set, it takes the fault filesystem's place
}

const kernelPrefix = "kernel:"

// IsKernel reports whether it is one of the kernel's own.
func (f Filesystem) IsKernel() bool { return f.Kernel != "" }

func (f Filesystem) String() string {
	if f.IsKernel() {
		return kernelPrefix + string(f.Kernel)
	}
	return f.Profile.String()
}

// MarshalText returns the entry as --fs and a history's header spell it.
func (f Filesystem) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// UnmarshalText reads an entry.
func (f *Filesystem) UnmarshalText(text []byte) error {
	*f = Filesystem{}
	if name, ok := strings.CutPrefix(string(text), kernelPrefix); ok && slices.Contains(kernelfs.Types(), kernelfs.Type(name)) {
		f.Kernel = kernelfs.Type(name)
	} else if f.Profile.UnmarshalText(text) != nil {
		return fmt.Errorf("unknown filesystem %q: want posix, ext4, kernel:ext4, kernel:xfs or kernel:btrfs", text)
	}
	return nil
}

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
