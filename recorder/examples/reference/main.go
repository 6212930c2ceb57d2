// Command reference serves one of powercut's own file stores to record --exec.
// They pass in process, so they are the control for the way through FUSE.
package main

import (
	"fmt"
	"os"

	"github.com/powercut/powercut/recorder"
	"github.com/powercut/powercut/recorder/kv"
	"github.com/powercut/powercut/recorder/reference"
)

func main() {
	for _, target := range []recorder.Files{reference.Files(), reference.Log()} {
		if len(os.Args) == 2 && os.Args[1] == target.Name {
			kv.Serve(target.Open)
		}
	}
	fmt.Fprintln(os.Stderr, "usage: reference files|log")
	os.Exit(2)
}
