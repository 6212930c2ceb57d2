package volume

import (
	"fmt"

	"github.com/powercut/powercut/fakedev/faultfs"
)

// Load returns a volume that durably holds the files of a real folder, or an empty one for "".
func Load(o Options, dir string) (Volume, error) {
	if o.FS.IsKernel() {
		image, err := LoadImage(o, dir)
		return &Kernel{options: o, image: image}, err
	}
	fsys, err := LoadFS(o, dir)
	return simulated{fsys}, err
}

// LoadFS is Load for the fault filesystem.
func LoadFS(o Options, dir string) (*faultfs.FS, error) {
	fsys := newFS(o)
	if dir == "" {
		return fsys, nil
	}
	if err := fsys.Import(dir); err != nil {
		return nil, fmt.Errorf("loading the starting files: %w", err)
	}
	return fsys, nil
}
