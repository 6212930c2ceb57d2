package disk

import (
	"cmp"
	"slices"
	"time"

	"github.com/powercut/powercut/fakedev/device"
)

// request is a request in flight.
type request struct {
	device.Request
	number uint64 // in order of submission, from 1
	due    time.Duration
	covers uint64 // how many writes had completed at its submission
}

// schedule is a heap of the requests in flight, earliest first.
type schedule []*request

// writes returns the writes, in order of submission.
func (s schedule) writes() []*request {
	writes := slices.DeleteFunc(slices.Clone(s), func(r *request) bool { return r.Op != device.Write })
	slices.SortFunc(writes, func(a, b *request) int { return cmp.Compare(a.number, b.number) })
	return writes
}

func (s schedule) Len() int      { return len(s) }
func (s schedule) Swap(i, j int) { s[i], s[j] = s[j], s[i] }
func (s *schedule) Push(r any)   { *s = append(*s, r.(*request)) }

func (s schedule) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(s[i].due, s[j].due), cmp.Compare(s[i].number, s[j].number)) < 0
}

func (s *schedule) Pop() any {
	last := (*s)[len(*s)-1]
	*s = (*s)[:len(*s)-1]
	return last
}
