// Package stack formats goroutine stacks for a history. It leaves out addresses
// and goroutine numbers, which would make one seed's bytes differ between runs.
package stack

import (
	"fmt"
	"regexp"
	"runtime"
	"runtime/debug"
)

// maxBytes bounds a dump of all goroutines.
const maxBytes = 32 << 10

var (
	arguments = regexp.MustCompile(`(?m)\([{}0-9a-fx?,._ ]+\)$`)
	addresses = regexp.MustCompile(` (\+|[a-z]+=)0x[0-9a-f]+| m=\w+| stack=\[.*\]`)
	numbers   = regexp.MustCompile(`goroutine \d+`)
)

// Scrub removes what varies between runs from a Go traceback.
func Scrub(traceback string) string {
	traceback = addresses.ReplaceAllString(traceback, "")
	traceback = arguments.ReplaceAllString(traceback, "(...)")
	return numbers.ReplaceAllString(traceback, "goroutine")
}

// All returns the stacks of all goroutines.
func All() string {
	buf := make([]byte, maxBytes)
	return Scrub(string(buf[:runtime.Stack(buf, true)]))
}

// Guard runs f. If f panics or ends its goroutine, died gets the cause and the stack.
func Guard(f func(), died func(detail string)) {
	returned := false
	defer func() {
		if returned {
			return
		}
		cause := "the store ended its goroutine"
		if value := recover(); value != nil {
			cause = fmt.Sprint("panic: ", value)
		}
		died(cause + "\n" + Scrub(string(debug.Stack())))
	}()
	f()
	returned = true
}
