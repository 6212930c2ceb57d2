package drive

import "time"

// maxIdleEvents bounds the work of a store that is never quiet, in one pause.
const maxIdleEvents = 100_000

// pause lets what is in flight finish, and then leaves the store alone for a time. With
// wake, the first sign of work of its own ends that, and pause reports whether one did.
func (d *driver) pause(length time.Duration, wake bool) (woken bool) {
	d.drain()
	deadline := time.Now().Add(length)
	for range maxIdleEvents {
		switch {
		case d.phase != serving:
			return false
		case d.tick():
		case !d.machine.Sleep(time.Until(deadline)):
			return false
		case wake:
			return true
		}
	}
	return false
}

// stall is a pause in which no call of the device goes ahead. The operations in flight
// soon wait for one, so what the store does after that is its own work.
func (d *driver) stall(length time.Duration, wake bool) (woken bool) {
	const settling = 10 * time.Millisecond
	for start := time.Now(); d.phase == serving && time.Since(start) < length; {
		if d.machine.Sleep(length-time.Since(start)) && wake && time.Since(start) > settling {
			return true
		}
	}
	return false
}
