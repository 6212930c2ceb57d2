// Package console has what the command lines of record and check do alike. It is not for users.
package console

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// IsTerminal reports whether w is a terminal that can show colour and a progress bar.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// CheckValue refuses the value that a flag was given if it is empty or looks like the
// next flag. Either most likely comes of a shell variable that was not set.
func CheckValue(flag, value string) error {
	switch {
	case value == "":
		return fmt.Errorf("--%s needs a value that is not empty", flag)
	case strings.HasPrefix(value, "-"):
		return fmt.Errorf("--%s needs a value, and %q looks like a flag", flag, value)
	}
	return nil
}
