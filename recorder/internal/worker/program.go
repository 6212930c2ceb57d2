package worker

import (
	"os"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"github.com/powercut/powercut/recorder/internal/job"
)

// storeVariable makes a process the program of the Go store that it names.
const storeVariable = "POWERCUT_STORE"

// repliesDescriptor is where such a program answers, clear of what is printed before [Serve].
const repliesDescriptor = 3

// Program returns the shell command that starts this program again, to run one of its stores.
func (l Launch) Program(store string) (string, error) {
	self, err := os.Executable()
	exports := shellescape.QuoteCommand(slices.Concat(l.Env, []string{storeVariable + "=" + store}))
	return "export " + exports + "; exec " + shellescape.QuoteCommand(append([]string{self}, l.Args...)) + " 3>&1 >&2", err
}

// serveStore returns only if this program has no such store.
func serveStore(stores job.Stores, name string, failed func() bool) error {
	store, err := stores.Named(name)
	if err == nil {
		err = os.Unsetenv(storeVariable)
	}
	if err == nil {
		os.Stdout = os.NewFile(repliesDescriptor, "replies")
		store.Serve(failed)
	}
	return err
}
