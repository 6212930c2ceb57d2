// Package protocol is the JSON Lines conversation between record and a program
// under test. docs/own-store.md describes it.
package protocol

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/powercut/powercut/histories"
)

// DirVariable is the environment variable that holds the mount's path.
const DirVariable = "POWERCUT_DIR"

// MaxLine bounds a line, at several times the largest value in base64.
const MaxLine = 8 << 20

// maxStatus bounds the name of an error.
const maxStatus = 64

// Op is a request's operation.
type Op string

// The operations.
const (
	Put    Op = "put"
	Get    Op = "get"
	Delete Op = "delete"
	Sync   Op = "sync"
)

// Request is a line from record.
type Request struct {
	ID    uint64 `json:"id"`
	Op    Op     `json:"op"`
	Key   string `json:"key,omitempty"`
	Value []byte `json:"value,omitzero"` // an empty value is sent, and only a nil one left out
	Sync  bool   `json:"sync,omitempty"`
}

// Reply is a line from the program: its greeting, or an answer.
type Reply struct {
	Ready  bool             `json:"ready,omitempty"`
	ID     uint64           `json:"id,omitempty"`
	Status histories.Status `json:"status,omitempty"`
	Value  []byte           `json:"value,omitzero"`
	Detail string           `json:"detail,omitempty"`
}

// Reader reads a program's replies.
type Reader struct {
	lines *bufio.Scanner
}

// NewReader returns a reader of a program's standard output.
func NewReader(r io.Reader) *Reader {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, MaxLine)
	return &Reader{lines}
}

// Next returns the next reply, or [io.EOF]. Any other error quotes what the
// program printed instead.
func (r *Reader) Next() (Reply, error) {
	for r.lines.Scan() {
		line := bytes.TrimSpace(r.lines.Bytes())
		if len(line) == 0 {
			continue
		}
		var reply Reply
		err := json.Unmarshal(line, &reply)
		switch {
		case err != nil:
		case reply.Ready:
			return reply, nil
		case reply.ID == 0 || reply.Status == "":
			err = errors.New(`it needs an "id" and a "status"`)
		case len(reply.Status) > maxStatus:
			err = fmt.Errorf("its status is longer than %d bytes", maxStatus)
		default:
			return reply, nil
		}
		return Reply{}, fmt.Errorf("the program printed %.200q, which is not a line of the protocol (%w); other output belongs on stderr", line, err)
	}
	if errors.Is(r.lines.Err(), bufio.ErrTooLong) {
		return Reply{}, fmt.Errorf("the program printed a line of more than %d MiB", MaxLine>>20)
	}
	return Reply{}, io.EOF // a pipe fails to read only once it is closed
}
