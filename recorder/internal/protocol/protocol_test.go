package protocol

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"syscall"
	"testing"
)

// transcript reads all of a program's output.
func transcript(output string) string {
	var text strings.Builder
	for r := NewReader(strings.NewReader(output)); ; {
		reply, err := r.Next()
		if errors.Is(err, io.EOF) {
			return text.String()
		} else if err != nil {
			return text.String() + err.Error()
		}
		fmt.Fprintf(&text, "%v %d %s %q; ", reply.Ready, reply.ID, reply.Status, reply.Value)
	}
}

var outputs = map[string]string{
	"{\"ready\":true}\r\n\n { \"value\":\"aGk=\", \"status\":\"ok\", \"id\":7, \"extra\":[1] }": `true 0  ""; false 7 ok "hi"; `,
	`{"id":1,"status":"ENOENT","value":null}`:                                                   `false 1 ENOENT ""; `,
	"Opening database...\n": `printed "Opening database...", which is not`,
	`{"id":1}`:              `needs an "id" and a "status"`,
	`{"status":"ok"}`:       `needs an "id" and a "status"`,
	`{"id":1,"status":"ok","value":"not base64"}`:         "illegal base64",
	`{"id":-1,"status":"ok"}`:                             "cannot unmarshal",
	`{"id":1,"status":"` + strings.Repeat("E", 65) + `"}`: "longer than 64",
	strings.Repeat("[", 20_000):                           "exceeded max depth",
}

func TestReader(t *testing.T) {
	for output, want := range outputs {
		if got := transcript(output); !strings.Contains(got, want) {
			t.Errorf("%.60q reads as %.300q, want %q", output, got, want)
		}
	}
	if got := transcript(strings.Repeat("x", MaxLine+1)); !strings.Contains(got, "more than 8 MiB") {
		t.Errorf("an endless line reads as %.300q", got)
	}
}

func FuzzReader(f *testing.F) {
	for output := range outputs {
		f.Add(output[:min(len(output), 200)])
	}
	f.Fuzz(func(t *testing.T, output string) {
		r := NewReader(strings.NewReader(output))
		for range len(output) + 1 {
			reply, err := r.Next()
			if err != nil {
				return
			}
			if !reply.Ready && (reply.ID == 0 || reply.Status == "") {
				t.Fatalf("accepted %+v", reply)
			}
		}
		t.Fatal("more replies than bytes")
	})
}

func TestAnErrorIsNeverAnAbsentKey(t *testing.T) {
	for err, want := range map[error]string{
		nil: "ENOENT",
		&fs.PathError{Op: "open", Path: "table", Err: syscall.ENOENT}: "EIO",
		fmt.Errorf("busy: %w", syscall.EAGAIN):                        "EAGAIN",
		syscall.ENOSPC:                                                "ENOSPC",
	} {
		if got, _ := Outcome(false, err); string(got) != want {
			t.Errorf("%v gives %s, want %s", err, got, want)
		}
	}
}
