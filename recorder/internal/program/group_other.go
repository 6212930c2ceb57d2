//go:build !linux

package program

import (
	"os"
	"os/exec"
)

// Only Linux can mount the filesystem, so no program is ever started elsewhere.

func ownGroup(*exec.Cmd)    {}
func killGroup(*os.Process) {}
func reapGroup(*os.Process) {}
