// Command record runs seeded workloads against a store, cuts the power, and
// writes a history for each seed. docs/record.md is its manual.
package main

import (
	"github.com/powercut/powercut/recorder/crashtest"
	"github.com/powercut/powercut/recorder/reference"
)

func main() {
	crashtest.Main(reference.Blockstore(), reference.Files(), reference.Log())
}
