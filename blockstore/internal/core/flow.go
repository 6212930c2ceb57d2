package core

// Join waits for several steps that run at once.
type Join struct {
	left int
	done func()
	step func() // the method value j.end, which costs an allocation
}

// Add counts one more step, and returns the callback that ends it.
func (j *Join) Add() func() {
	if j.step == nil {
		j.step = j.end
	}
	j.left++
	return j.step
}

// Then runs done once every step has ended. After it, only a step that has not
// ended may add another.
func (j *Join) Then(done func()) {
	j.done = done
	j.left++
	j.end()
}

func (j *Join) end() {
	if j.left--; j.left == 0 && j.done != nil {
		j.done()
	}
}

// Shift removes the head of a queue. One that it empties keeps its memory.
func Shift[T any](queue *[]T) T {
	head := (*queue)[0]
	if len(*queue) == 1 {
		*queue = (*queue)[:0]
	} else {
		*queue = (*queue)[1:]
	}
	return head
}
