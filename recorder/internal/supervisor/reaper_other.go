//go:build !linux

package supervisor

import (
	"errors"
	"os"
	"os/exec"
)

// Only Linux can mount the filesystem, so no program is ever started elsewhere.

func startReaper(bool, []string) (*exec.Cmd, *os.File, error) { return nil, nil, errors.ErrUnsupported }
func sendFiles(*os.File, []byte, ...*os.File) error           { return errors.ErrUnsupported }
func decodeStatus([]byte) Status                              { return Status{} }
