package histories

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// This file has what a device reports: the call that it failed, and what an outage
// took from it. The model asks only whether a failed call was a sync. The rest is
// there to explain a verdict.

// CallKind says what a [Call] asks of a device.
type CallKind uint8

// The calls of a filesystem and of a disk. The values are msgpack's codes.
// The zero CallKind is that of a call that is not known.
const (
	CallOpen CallKind = iota + 1
	CallRead
	CallReadDir
	CallStat
	CallClose
	CallCreate
	CallWrite
	CallTruncate
	CallAllocate
	CallSync
	CallSyncDir
	CallMkdir
	CallRemove
	CallRename
	CallLink
	CallDiskRead
	CallDiskWrite
	CallDiskSync
	CallDatasync
	CallSyncRange // of Length bytes at Offset; a Length of 0 reaches the end of the file
	CallSyncAll   // sync or syncfs
	CallSymlink   // the link Name, which points to To
	CallMknod
	CallExchange // of Name and To
	CallPunch    // a hole of Length bytes at Offset
	CallSetAttr  // the mode, the owner or an extended attribute
)

// SyncsData reports whether the call syncs the bytes of a file or a disk. If it fails, they may
// stay readable for a while and never be written.
func (k CallKind) SyncsData() bool {
	return k == CallSync || k == CallDatasync || k == CallSyncRange || k == CallSyncAll || k == CallDiskSync
}

// Call is one request of a store to its device.
type Call struct {
	Number uint64 // its place among the run's calls, from 1; 0 if that is not known
	Kind   CallKind
	// Name is a file's path, and To the second one of a call that takes two.
	Name, To string
	// Length is also the size that a truncation asks for.
	Offset, Length uint64
}

// FailedCall is a call that the device answered with an injected error.
type FailedCall struct {
	Call
	Error  string // a name such as EIO
	Stored uint64 // the bytes that a write stored before it failed
	// Dropped is what a sync lost as it failed. Writers keep the last [MaxLosses].
	Dropped []Loss
}

// LossKind says what sort of change a [Loss] is.
type LossKind uint8

// The losses of a filesystem and of a disk. The values are msgpack's codes.
// The zero LossKind is invalid.
const (
	LostBytes         LossKind = iota + 1 // Length bytes of Name, at Offset
	LostLength                            // the truncation of Name to Length
	LostCreate                            // the new file Name
	LostMkdir                             // the new directory Name
	LostLink                              // the new link Name
	LostRemove                            // the removal of Name
	LostRename                            // the rename of Name to To
	LostOldName                           // the removal of Name, which was renamed to To
	LostCachedWrite                       // a disk write that had completed
	LostInFlightWrite                     // a disk write that had not
	LostExchange                          // the exchange of Name and To
	LostPunch                             // a hole of Length bytes in Name, at Offset
	LostAttr                              // a change of Name's mode, owner or extended attributes
)

// Loss is a change that an outage took from a device, whole or in part.
type Loss struct {
	Kind           LossKind
	Call           Call   // the one that made the change, if that is known
	Name, To       string // as they were at the outage, which Call's may not be
	Offset, Length uint64
	Kept           Sectors // of a disk write that was torn
}

// Sectors says of each sector of a write whether it reached the media. Where none did,
// it reads back as nil.
type Sectors []bool

func (s Sectors) torn() bool { return slices.Contains(s, true) }

// String draws a kept sector as # and a lost one as a dot, or is "" if none was kept.
func (s Sectors) String() string {
	if !s.torn() {
		return ""
	}
	picture := make([]byte, len(s))
	for i, kept := range s {
		if picture[i] = '.'; kept {
			picture[i] = '#'
		}
	}
	return string(picture)
}

// MarshalText returns the picture that String draws.
func (s Sectors) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText accepts such a picture.
func (s *Sectors) UnmarshalText(picture []byte) error {
	if len(picture) > maxSectors || len(bytes.Trim(picture, "#.")) > 0 {
		return fmt.Errorf(`"kept" must be at most %d characters, each # or a dot`, maxSectors)
	}
	if *s = nil; bytes.ContainsRune(picture, '#') {
		*s = make(Sectors, len(picture))
	}
	for i := range *s {
		(*s)[i] = picture[i] == '#'
	}
	return nil
}

// String gives the call on one line, such as "write log: 100 bytes at 4096".
func (c Call) String() string {
	switch {
	case c.Kind == CallDiskSync:
		return "fsync"
	case c.Kind == CallDiskRead, c.Kind == CallDiskWrite:
		return fmt.Sprintf("%s of %d bytes at %d", strings.TrimPrefix(c.Kind.String(), "disk-"), c.Length, c.Offset)
	case c.Kind == CallExchange:
		return fmt.Sprintf("%s %s <-> %s", c.Kind, c.Name, c.To)
	case c.To != "":
		return fmt.Sprintf("%s %s -> %s", c.Kind, c.Name, c.To)
	case c.Kind == CallTruncate:
		return fmt.Sprintf("%s %s to %d bytes", c.Kind, c.Name, c.Length)
	case c.Length > 0:
		return fmt.Sprintf("%s %s: %d bytes at %d", c.Kind, c.Name, c.Length, c.Offset)
	case c.Offset > 0 && c.Kind == CallSyncRange:
		return fmt.Sprintf("%s %s: from %d on", c.Kind, c.Name, c.Offset)
	case c.Name == "":
		return c.Kind.String()
	}
	return fmt.Sprintf("%s %s", c.Kind, c.Name)
}

// String gives the failure on one line, such as "sync bunt.db: EIO" or "EIO on fsync".
func (f FailedCall) String() string {
	text := fmt.Sprintf("%s: %s", f.Call, f.Error)
	if f.Kind == CallDiskRead || f.Kind == CallDiskWrite || f.Kind == CallDiskSync {
		text = fmt.Sprintf("%s on %s", f.Error, f.Call)
	}
	if f.Stored > 0 || f.Error == "ENOSPC" {
		text += fmt.Sprintf(" after %d bytes", f.Stored)
	}
	if n := len(f.Dropped); n == 1 {
		text += fmt.Sprintf(", losing a change (%s)", f.Dropped[0])
	} else if n > 1 {
		text += fmt.Sprintf(", losing %d changes (the last: %s)", n, f.Dropped[n-1])
	}
	return text
}

// String says what was lost, such as "log: bytes 0-206".
func (l Loss) String() string {
	switch l.Kind {
	case LostBytes:
		return fmt.Sprintf("%s: bytes %d-%d", l.Name, l.Offset, l.Offset+l.Length-1)
	case LostLength:
		return fmt.Sprintf("%s: length set to %d", l.Name, l.Length)
	case LostCreate, LostMkdir, LostLink, LostRemove:
		return fmt.Sprintf("%s %s", l.Kind, l.Name)
	case LostRename:
		return fmt.Sprintf("rename %s -> %s", l.Name, l.To)
	case LostExchange:
		return fmt.Sprintf("exchange %s <-> %s", l.Name, l.To)
	case LostPunch:
		return fmt.Sprintf("%s: hole at bytes %d-%d", l.Name, l.Offset, l.Offset+l.Length-1)
	case LostAttr:
		return l.Name + ": attributes"
	case LostOldName:
		return fmt.Sprintf("remove %s, renamed to %s", l.Name, l.To)
	case LostCachedWrite, LostInFlightWrite:
		fate := "was dropped"
		if l.Kept.torn() {
			fate = fmt.Sprintf("was torn, keeping sectors [%s]", l.Kept)
		}
		return fmt.Sprintf("%s write of %d bytes at %d %s", strings.TrimSuffix(l.Kind.String(), "-write"), l.Length, l.Offset, fate)
	}
	return l.Kind.String()
}

// Account returns all that the store and the device said at the event, a line a fact:
// the detail, the call that failed, and the last few losses. It is not yet [Printable].
func (e *Event) Account(losses int) string {
	if e.Failed == nil && len(e.Lost) == 0 && e.MoreLost == 0 {
		return e.Detail
	}
	var lines []string
	if detail := strings.TrimRight(e.Detail, "\n"); detail != "" {
		lines = append(lines, detail)
	}
	if e.Failed != nil {
		lines = append(lines, e.Failed.String())
	}
	skipped := max(len(e.Lost)-losses, 0)
	for _, loss := range e.Lost[skipped:] {
		lines = append(lines, "lost: "+loss.String())
	}
	if more := e.MoreLost + uint64(skipped); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more before those", more))
	}
	return strings.Join(lines, "\n")
}

func (c *Call) check() error {
	if c.Kind != 0 && !callNames.has(c.Kind) {
		return callNames.check(c.Kind)
	}
	return checkExtent(c.Name, c.To, c.Offset, c.Length)
}

func (f *FailedCall) check() error {
	if f.Error == "" || len(f.Error) > maxStatusBytes {
		return fmt.Errorf(`a failed call needs an "error" of 1 to %d bytes`, maxStatusBytes)
	}
	return cmp.Or(callNames.check(f.Kind), checkExtent(f.Name, f.To, f.Offset, f.Length), checkLosses(f.Dropped))
}

func checkLosses(losses []Loss) error {
	if len(losses) > MaxLosses {
		return overLimit("losses", uint64(len(losses)), MaxLosses)
	}
	for i := range losses {
		if err := losses[i].check(); err != nil {
			return err
		}
	}
	return nil
}

func (l *Loss) check() error {
	switch err := l.Call.check(); {
	case err != nil:
		return err
	case !lossNames.has(l.Kind):
		return lossNames.check(l.Kind)
	case len(l.Kept) > maxSectors:
		return overLimit("sectors in a torn write", uint64(len(l.Kept)), maxSectors)
	}
	return checkExtent(l.Name, l.To, l.Offset, l.Length)
}

func checkExtent(name, to string, offset, length uint64) error {
	if n := max(len(name), len(to)); n > maxNameBytes {
		return overLimit("bytes in a name", uint64(n), maxNameBytes)
	}
	if n := max(offset, length); n > maxDeviceOffset {
		return overLimit("an offset or a length on the device", n, maxDeviceOffset)
	}
	return nil
}
