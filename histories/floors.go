package histories

import (
	"errors"
	"strings"
)

// of returns the floor of a valid kind of outage.
func (f *Floors) of(kind OutageKind) *Mark {
	return [...]*Mark{Power: &f.Power, Kill: &f.Kill, Restart: &f.Restart}[kind]
}

// Set parses KIND=MARK, or several with commas between them. With String and
// Type it makes *Floors the value of a repeatable pflag flag.
func (f *Floors) Set(value string) error {
	for pair := range strings.SplitSeq(value, ",") {
		kindName, markName, ok := strings.Cut(pair, "=")
		if !ok {
			return errors.New("want KIND=MARK, such as power=synced")
		}
		var kind OutageKind
		if err := kindNames.parse(strings.TrimSpace(kindName), &kind); err != nil {
			return err
		}
		if err := markNames.parse(strings.TrimSpace(markName), f.of(kind)); err != nil {
			return err
		}
	}
	return nil
}

// String returns the floors that are set, in the form that Set accepts.
func (f Floors) String() string {
	var pairs []string
	for kind := Power; kind <= Restart; kind++ {
		if mark := *f.of(kind); mark != 0 {
			pairs = append(pairs, kind.String()+"="+mark.String())
		}
	}
	return strings.Join(pairs, ",")
}

// Type names the flag's argument in a usage message.
func (*Floors) Type() string { return "KIND=MARK" }
