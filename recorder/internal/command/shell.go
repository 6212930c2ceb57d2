package command

import (
	"time"

	"github.com/powercut/powercut/recorder/internal/explore"
	"github.com/powercut/powercut/recorder/internal/volume"
)

// The environment variables that tell a verification of the outage.
const (
	OutputVariable   = "POWERCUT_OUTPUT"
	FinishedVariable = "POWERCUT_FINISHED"
)

// Config describes a shell command, and where it runs.
type Config struct {
	Run, Verify string // for sh -c; Verify may be empty
	Options     volume.Options
	// Files is the real folder of the starting files, or "" for none.
	Files string
	// Dir is the path under which every command sees its folder. It must not exist yet.
	Dir string
	// Scratch is a folder of its own, which other users can search.
	Scratch string
	Timeout time.Duration
	// Workers is how many verifications may run at once.
	Workers int
}

// Subject is an [explore.Subject] that must be closed.
type Subject interface {
	explore.Subject
	// Workers is how many it has. A shell command has several only if this process may make
	// mount namespaces, since they all see their files under one path.
	Workers() int
	Close() error
}
