package job

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/powercut/powercut/histories"
)

// output is where a run's events go.
type output struct {
	tally
	header  histories.Header
	monitor Monitor // nil if no evidence is kept
	file    *os.File
	writer  *histories.Writer
	mirror  func(histories.Tail)
	trace   func(string)
}

func create(job Job, mirror func(histories.Tail), trace func(string)) (*output, error) {
	header, err := job.Spec.Header()
	if err != nil {
		return nil, err
	}
	o := &output{header: header, mirror: mirror, trace: trace}
	if o.file, err = os.OpenFile(job.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666); err != nil {
		return nil, err
	}
	if o.writer, err = histories.NewWriter(o.file, header); err != nil {
		return nil, errors.Join(err, o.file.Close())
	}
	if mirror != nil {
		mirror(o.writer.Tail())
	}
	return o, nil
}

func (o *output) Write(e *histories.Event) error {
	if err := o.writer.Write(e); err != nil {
		return err
	}
	if o.mirror != nil {
		o.mirror(o.writer.Tail())
	}
	if o.add(e); o.monitor != nil {
		o.monitor.Observe(e)
	}
	if o.trace != nil {
		line := e.String()
		if e.Time != 0 {
			line += fmt.Sprintf(" [%v]", time.Duration(e.Time))
		}
		o.trace(line)
	}
	return nil
}

// Salvage ends the history of a job whose process died, given the last tail that
// it mirrored. Every event up to the death is kept, and an abort follows them.
//
// After an injected error the death is no finding, but what the store left has gone
// with the process, unread. Such a history gets no end, and so cannot pass.
func Salvage(path string, tail histories.Tail, detail string) (Result, error) {
	t, err := tallyAfter(path, tail)
	if err != nil {
		return Result{}, err
	}
	if t.ended {
		return Result{}, fmt.Errorf("the process died after its run had ended: %s", detail)
	}
	last := []histories.Event{{Type: histories.Abort, Reason: histories.Died, Detail: detail}}
	if !t.excuses.CoverAbort(histories.Died) {
		last = append(last, histories.Event{Type: histories.End})
	}
	for i := range last {
		t.add(&last[i])
	}
	return Result{Counts: t.counts(), Tainted: true}, appendEvents(path, tail, last...)
}

// tallyAfter puts the tail in its place in a history, and counts all the events.
func tallyAfter(path string, tail histories.Tail) (t tally, err error) {
	if err := appendEvents(path, tail); err != nil {
		return t, err
	}
	file, err := histories.Open(path)
	if err != nil {
		return t, err
	}
	defer file.Close()
	for e := new(histories.Event); ; t.add(e) {
		if err := file.Next(e); errors.Is(err, io.EOF) {
			return t, nil
		} else if err != nil {
			return t, err
		}
	}
}

func appendEvents(path string, tail histories.Tail, events ...histories.Event) error {
	if err := os.Truncate(path, tail.Offset); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	writer, err := histories.Resume(file, tail)
	for i := 0; err == nil && i < len(events); i++ {
		err = writer.Write(&events[i])
	}
	if err != nil {
		return err
	}
	return errors.Join(writer.Close(), file.Close())
}
