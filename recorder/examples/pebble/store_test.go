package main

import (
	"testing"

	"github.com/powercut/powercut/recorder/crashtest"
)

// Under posix Pebble fails: see docs/bugs-found.md.
func TestPebbleKeepsItsPromisesOnExt4(t *testing.T) {
	crashtest.Run(t, target, "--fs=ext4", "--seeds=1-8")
}
