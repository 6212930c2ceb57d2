// Command pebble is a record binary for Pebble, which runs in the recorder's own
// process on the fault filesystem.
package main

import "github.com/powercut/powercut/recorder/crashtest"

func main() { crashtest.Main(target) }
