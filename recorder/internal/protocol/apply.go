package protocol

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/powercut/powercut/histories"
)

// Store is the part of kv.Store that requests reach.
type Store interface {
	Put(key string, value []byte, sync bool) error
	Get(key string) (value []byte, found bool, err error)
	Delete(key string, sync bool) error
	Sync() error
}

// Apply answers a request from a Go store, in whichever process it runs.
func Apply(store Store, r Request) Reply {
	reply, found := Reply{ID: r.ID}, true
	var err error
	switch r.Op {
	case Put:
		err = store.Put(r.Key, r.Value, r.Sync)
	case Get:
		reply.Value, found, err = store.Get(r.Key)
	case Delete:
		err = store.Delete(r.Key, r.Sync)
	case Sync:
		err = store.Sync()
	default:
		err = fmt.Errorf("unknown op %q", r.Op)
	}
	switch {
	case err != nil:
		return Reply{ID: r.ID, Status: errorName(err), Detail: err.Error()}
	case !found:
		return Reply{ID: r.ID, Status: histories.NotFound}
	}
	reply.Status = histories.OK
	return reply
}

// errorName never gives ENOENT. That would be an answer, "there is no such key",
// where the store has only missed one of its own files.
func errorName(err error) histories.Status {
	switch {
	case errors.Is(err, syscall.EAGAIN):
		return histories.Refused
	case errors.Is(err, syscall.ENOSPC):
		return "ENOSPC"
	}
	return "EIO"
}
