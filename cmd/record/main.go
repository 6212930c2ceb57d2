// Command record runs seeded workloads against a store, cuts the power, and
// writes a history for each seed. docs/record.md is its manual, and its command line
// is in recorder/internal/cli, where users' own record programs get it too.
package main

import (
	"github.com/powercut/powercut/recorder/crashtest"
	"github.com/powercut/powercut/recorder/reference"
)

func main() {
	crashtest.Main(reference.Blockstore(), reference.Files(), reference.Log())
}
