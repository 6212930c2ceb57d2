//go:build !linux

package command

import "github.com/powercut/powercut/fakedev/fusefs"

// NewShell says that it needs Linux.
func NewShell(Config) (Subject, error) { return nil, fusefs.Available() }
