package faultfs_test

import (
	"fmt"
	"os"

	"github.com/powercut/powercut/fakedev/faultfs"
)

// A file that was synced and renamed is still lost, until its directory is synced.
func Example() {
	fsys := faultfs.New()
	file, _ := fsys.OpenFile("tmp", os.O_WRONLY|os.O_CREATE, 0o644)
	_, _ = file.Write([]byte("v1"))
	_ = file.Sync()
	_ = fsys.Rename("tmp", "CURRENT")

	_, lost := fsys.CrashReport(faultfs.CrashConfig{})
	fmt.Printf("%q\n", lost)

	_ = fsys.SyncDir(".")
	data, ok := fsys.Durable("CURRENT")
	fmt.Printf("%s %v\n", data, ok)
	// Output:
	// ["create tmp" "rename tmp -> CURRENT"]
	// v1 true
}
