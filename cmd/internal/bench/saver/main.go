// Command saver is a record program for the benchmark. Its routine saves a small file
// properly, again and again.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/powercut/powercut/fakedev/vfs"
	"github.com/powercut/powercut/recorder"
	"github.com/powercut/powercut/recorder/crashtest"
)

func save(fsys vfs.FS, version int) error {
	file, err := fsys.OpenFile("config.tmp", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "version %d\n%s\nend", version, strings.Repeat("setting = value\n", 100))
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return errors.Join(fsys.Rename("config.tmp", "config"), fsys.SyncDir("."))
}

func main() {
	crashtest.Main(recorder.Routine{
		Setup: func(fsys vfs.FS) error { return save(fsys, 0) },
		Run: func(fsys vfs.FS, _ io.Writer) (err error) {
			for version := 1; version <= 2000 && err == nil; version++ {
				err = save(fsys, version)
			}
			return err
		},
		Verify: func(fsys vfs.FS, _ recorder.Outage) error {
			if data, err := fsys.ReadFile("config"); err != nil || !strings.HasSuffix(string(data), "\nend") {
				return errors.New("config is not whole")
			}
			return nil
		},
	})
}
