package workload

import (
	"fmt"
	"strings"
)

// Faults is a set of errors to inject. In a [Workload] the empty set stands for all.
type Faults uint8

// The errors.
const (
	FailRead  Faults = 1 << iota // EIO from a read
	FailWrite                    // EIO from a write
	FailSync                     // EIO from an fsync
	DiskFull                     // ENOSPC after a short write; files only

	FailAny = FailRead | FailWrite | FailSync // every EIO
)

var faultNames = []struct {
	name string
	set  Faults
}{{"eio", FailAny}, {"read", FailRead}, {"write", FailWrite}, {"fsync", FailSync}, {"enospc", DiskFull}}

// among lists the single errors of the set that are also in possible.
func (f Faults) among(possible Faults) []Faults {
	var list []Faults
	for one := FailRead; one <= DiskFull; one <<= 1 {
		if (f == 0 || f&one != 0) && possible&one != 0 {
			list = append(list, one)
		}
	}
	return list
}

func (f Faults) String() string {
	var names []string
	for _, n := range faultNames {
		if f&n.set == n.set {
			names = append(names, n.name)
			f &^= n.set
		}
	}
	return strings.Join(names, ",")
}

// MarshalText returns the errors' names, separated by commas.
func (f Faults) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// UnmarshalText reads what [Faults.MarshalText] writes.
func (f *Faults) UnmarshalText(text []byte) error {
	*f = 0
next:
	for name := range strings.SplitSeq(string(text), ",") {
		for _, n := range faultNames {
			if strings.EqualFold(strings.TrimSpace(name), n.name) {
				*f |= n.set
				continue next
			}
		}
		return fmt.Errorf("%q is not one of read, write, fsync, eio (those three) and enospc", name)
	}
	return nil
}
