package start

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/powercut/powercut/recorder/internal/protocol"
	"github.com/powercut/powercut/recorder/internal/supervisor"
	"github.com/powercut/powercut/recorder/internal/tail"
)

// measureEvery is how often a command's folder is held against the size limit.
const measureEvery = 250 * time.Millisecond

// setUp runs a command inside the folder.
//
// A command that root runs may drop to another user, who must reach the folder. So for
// that time it has a name that cannot be guessed, in a parent that can be searched but not
// listed. Afterwards that path leads nowhere, for a store that has written it down too.
func (f Files) setUp(ctx context.Context, command string) error {
	if runtime.GOOS != "linux" {
		return errors.New("it needs Linux; make the files beforehand, and give --from")
	}
	parent, dir := f.scratch, f.place
	err := os.Rename(f.Dir, dir)
	if err == nil && os.Geteuid() == 0 {
		err = os.Chmod(parent, 0o711)
	}
	if err == nil {
		err = run(ctx, command, dir)
	}
	if err = errors.Join(err, os.Chmod(parent, 0o700)); err != nil {
		return err
	}
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return fmt.Errorf("the command has removed $%s", protocol.DirVariable)
	}
	if err := errors.Join(measure(dir), os.Rename(dir, f.Dir)); err != nil {
		return err
	}
	return confine(f.Dir, dir)
}

// run runs a command in a folder, and kills whatever it leaves running. An error ends
// with the command's output.
func run(ctx context.Context, command, dir string) error {
	nothing, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer nothing.Close()
	ours, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ours.Close()
	var output tail.Buffer
	quiet := make(chan struct{})
	go func() {
		defer close(quiet)
		_, _ = io.Copy(&output, ours) // it ends with the pipe
	}()

	s, err := supervisor.New(protocol.DirVariable + "=" + dir)
	if err == nil {
		var tree *supervisor.Tree
		if tree, err = s.Start(fmt.Sprintf("cd %s && export OLDPWD && exec sh -c %s", shellescape.Quote(dir), shellescape.Quote(command)), nothing, theirs, theirs); err == nil {
			err = await(ctx, s, tree, dir)
		}
		err = errors.Join(err, s.Close())
	}
	// The pipe ends now, unless a process that is not the command's was handed it.
	err = errors.Join(err, theirs.Close(), ours.SetReadDeadline(time.Now().Add(time.Second)))
	<-quiet
	if text := output.Excerpt(); err != nil && text != "" {
		return fmt.Errorf("%w\nits output:\n%s", err, text)
	}
	return err
}

// await waits until the command's shell has ended, or the folder is too large.
func await(ctx context.Context, s *supervisor.Supervisor, tree *supervisor.Tree, dir string) error {
	for {
		select {
		case <-tree.Exited():
			if !tree.Status().Success() {
				return fmt.Errorf("the command ended with %v", tree.Status())
			}
			return nil
		case <-s.Broken():
			return errors.New("the command's supervisor failed")
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(measureEvery):
			if err := measure(dir); err != nil {
				return err
			}
		}
	}
}
