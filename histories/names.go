package histories

import (
	"fmt"
	"strings"
)

// names spells the values of an enumeration, which count from 1.
type names[T ~uint8] struct {
	key   string // in JSON
	what  string
	words []string
}

var (
	typeNames = names[Type]{"type", "type", []string{
		"invoke", "complete", "outage", "fault", "abort", "end", "unmodelled",
		"run", "call", "output", "exit", "version", "state", "coverage",
	}}
	roleNames   = names[Role]{"role", "role", []string{"before", "renamed", "after"}}
	originNames = names[StateOrigin]{"origin", "origin", []string{"crashed", "emptied", "garbled"}}
	fileNames   = names[FileKind]{"kind", "kind of file", []string{"file", "directory", "symlink", "special"}}
	opNames     = names[Op]{"op", "op", opWords()}
	kindNames   = names[OutageKind]{"kind", "kind", []string{"power", "kill", "restart"}}
	reasonNames = names[AbortReason]{"reason", "reason", []string{"died", "no-start", "hang", "not-idle", "device-misuse", "unavailable"}}
	commitNames = names[Commit]{"commit", "commit", []string{"immediate", "sync"}}
	styleNames  = names[WriteStyle]{"writes", "writes", []string{"instant", "two-phase"}}
	markNames   = names[Mark]{"mark", "mark", []string{"durable", "synced", "acked"}}
	callNames   = names[CallKind]{"kind", "call", []string{
		"open", "read", "readdir", "stat", "close", "create", "write", "truncate", "allocate", "sync", "syncdir",
		"mkdir", "remove", "rename", "link", "disk-read", "disk-write", "disk-sync",
		"datasync", "sync-range", "sync-all", "symlink", "mknod", "exchange", "punch", "setattr",
	}}
	lossNames = names[LossKind]{"kind", "loss", []string{
		"bytes", "length", "create", "mkdir", "link", "remove", "rename", "old-name", "cached-write", "in-flight-write",
		"exchange", "punch", "attr",
	}}
)

func (n *names[T]) has(v T) bool { return v >= 1 && int(v) <= len(n.words) }

func (n *names[T]) name(v T) string {
	if !n.has(v) {
		return fmt.Sprintf("%s(%d)", n.what, uint8(v))
	}
	return n.words[v-1]
}

func (n *names[T]) check(v T) error {
	switch {
	case n.has(v):
		return nil
	case v == 0:
		return fmt.Errorf("%q is missing (want %s)", n.key, n.choices())
	default:
		return fmt.Errorf("unknown %s %d", n.what, uint8(v))
	}
}

func (n *names[T]) marshal(v T) ([]byte, error) {
	if err := n.check(v); err != nil {
		return nil, err
	}
	return []byte(n.name(v)), nil
}

func (n *names[T]) parse(word string, v *T) error {
	for i, w := range n.words {
		if w == word {
			*v = T(i + 1)
			return nil
		}
	}
	return fmt.Errorf("unknown %s %.40q (want %s)", n.what, word, n.choices())
}

func (n *names[T]) choices() string {
	last := len(n.words) - 1
	return strings.Join(n.words[:last], ", ") + " or " + n.words[last]
}

func (t Type) String() string { return typeNames.name(t) }

// MarshalText returns the name that JSON Lines histories use.
func (t Type) MarshalText() ([]byte, error) { return typeNames.marshal(t) }

// UnmarshalText accepts the names that MarshalText returns.
func (t *Type) UnmarshalText(text []byte) error { return typeNames.parse(string(text), t) }

func (o Op) String() string { return opNames.name(o) }

// MarshalText returns the name that JSON Lines histories use.
func (o Op) MarshalText() ([]byte, error) { return opNames.marshal(o) }

// UnmarshalText accepts the names that MarshalText returns.
func (o *Op) UnmarshalText(text []byte) error { return opNames.parse(string(text), o) }

func (k OutageKind) String() string { return kindNames.name(k) }

// MarshalText returns the name that JSON Lines histories use.
func (k OutageKind) MarshalText() ([]byte, error) { return kindNames.marshal(k) }

// UnmarshalText accepts the names that MarshalText returns.
func (k *OutageKind) UnmarshalText(text []byte) error { return kindNames.parse(string(text), k) }

func (r AbortReason) String() string { return reasonNames.name(r) }

// MarshalText returns the name that JSON Lines histories use.
func (r AbortReason) MarshalText() ([]byte, error) { return reasonNames.marshal(r) }

// UnmarshalText accepts the names that MarshalText returns.
func (r *AbortReason) UnmarshalText(text []byte) error { return reasonNames.parse(string(text), r) }

func (c Commit) String() string { return commitNames.name(c) }

// MarshalText returns the name that JSON Lines histories use.
func (c Commit) MarshalText() ([]byte, error) { return commitNames.marshal(c) }

// UnmarshalText accepts the names that MarshalText returns.
func (c *Commit) UnmarshalText(text []byte) error { return commitNames.parse(string(text), c) }

func (s WriteStyle) String() string { return styleNames.name(s) }

// MarshalText returns the name that JSON Lines histories use.
func (s WriteStyle) MarshalText() ([]byte, error) { return styleNames.marshal(s) }

// UnmarshalText accepts the names that MarshalText returns.
func (s *WriteStyle) UnmarshalText(text []byte) error { return styleNames.parse(string(text), s) }

func (m Mark) String() string { return markNames.name(m) }

// MarshalText returns the name that JSON Lines histories use.
func (m Mark) MarshalText() ([]byte, error) { return markNames.marshal(m) }

// UnmarshalText accepts the names that MarshalText returns.
func (m *Mark) UnmarshalText(text []byte) error { return markNames.parse(string(text), m) }

func (k CallKind) String() string { return callNames.name(k) }

// MarshalText returns the name that JSON Lines histories use.
func (k CallKind) MarshalText() ([]byte, error) { return callNames.marshal(k) }

// UnmarshalText accepts the names that MarshalText returns.
func (k *CallKind) UnmarshalText(text []byte) error { return callNames.parse(string(text), k) }

func (k LossKind) String() string { return lossNames.name(k) }

// MarshalText returns the name that JSON Lines histories use.
func (k LossKind) MarshalText() ([]byte, error) { return lossNames.marshal(k) }

// UnmarshalText accepts the names that MarshalText returns.
func (k *LossKind) UnmarshalText(text []byte) error { return lossNames.parse(string(text), k) }

func (r Role) String() string { return roleNames.name(r) }

// MarshalText returns the name that JSON Lines histories use.
func (r Role) MarshalText() ([]byte, error) { return roleNames.marshal(r) }

// UnmarshalText accepts the names that MarshalText returns.
func (r *Role) UnmarshalText(text []byte) error { return roleNames.parse(string(text), r) }

func (o StateOrigin) String() string { return originNames.name(o) }

// MarshalText returns the name that JSON Lines histories use.
func (o StateOrigin) MarshalText() ([]byte, error) { return originNames.marshal(o) }

// UnmarshalText accepts the names that MarshalText returns.
func (o *StateOrigin) UnmarshalText(text []byte) error { return originNames.parse(string(text), o) }

func (k FileKind) String() string { return fileNames.name(k) }

// MarshalText returns the name that JSON Lines histories use.
func (k FileKind) MarshalText() ([]byte, error) { return fileNames.marshal(k) }

// UnmarshalText accepts the names that MarshalText returns.
func (k *FileKind) UnmarshalText(text []byte) error { return fileNames.parse(string(text), k) }
