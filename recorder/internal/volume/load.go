package volume

import "fmt"

// Load returns a volume that durably holds the files of a real folder, or an empty one for "".
func Load(o Options, dir string) (Volume, error) {
	if dir == "" {
		return New(o), nil
	}
	if o.FS.IsKernel() {
		return loadKernel(o, dir)
	}
	fsys := newFS(o)
	if err := fsys.Import(dir); err != nil {
		return nil, fmt.Errorf("loading the starting files: %w", err)
	}
	return simulated{fsys}, nil
}
