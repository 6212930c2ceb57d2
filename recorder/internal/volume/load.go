package volume

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/powercut/powercut/fakedev/faultfs"
)

// Load returns a volume that durably holds the files of a real folder, or an empty one for "".
func Load(o Options, dir string) (Volume, error) {
	fsys := newFS(o)
	if dir == "" {
		return simulated{fsys}, nil
	}
	source := os.DirFS(dir)
	err := fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return fsys.MkdirAll(name, info.Mode())
		case !info.Mode().IsRegular():
			return fmt.Errorf("%s is neither a file nor a folder", name)
		}
		data, err := fs.ReadFile(source, name)
		if err != nil {
			return err
		}
		file, err := fsys.OpenFile(name, os.O_WRONLY|os.O_CREATE, info.Mode())
		if err != nil {
			return err
		}
		_, err = file.Write(data)
		return errors.Join(err, file.Close())
	})
	if err != nil {
		return nil, fmt.Errorf("loading the starting files: %w", err)
	}
	return simulated{fsys.CrashWith(faultfs.CrashConfig{UnsyncedPercent: 100})}, nil
}
