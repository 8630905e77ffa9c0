package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/observe/target"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/spf13/cobra"
)

// A received signal is the cause that ends an interruptible context.
type received struct{ os.Signal }

func (r received) Error() string { return r.String() }

// interruptible returns a context that Ctrl-C, Ctrl-\, a hang-up and SIGTERM cancel. Call it before
// the target starts, so that no moment is left in which they would end ringtoll without a report.
// Until it is released, writing to a closed pipe is an error like any other.
func interruptible(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	ending := []os.Signal{syscall.SIGTERM, syscall.SIGQUIT}
	for _, inherited := range []os.Signal{syscall.SIGINT, syscall.SIGHUP} {
		// A launched command must inherit what is ignored. Without one, SIGINT counts even so,
		// because a script starts its background jobs with it ignored.
		if !signal.Ignored(inherited) || inherited == syscall.SIGINT && cmd.Flags().NArg() == 0 {
			ending = append(ending, inherited)
		}
	}
	signals, brokenPipes := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(signals, ending...)
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	ctx, cancel := context.WithCancelCause(cmd.Context())
	go func() {
		select {
		case s := <-signals:
			cancel(received{s})
		case <-ctx.Done():
		}
	}()
	return ctx, func() {
		signal.Stop(signals)
		signal.Stop(brokenPipes)
		cancel(nil)
	}
}

// lastWords is how long a launched command gets to act on a signal that it may have received too.
// The terminal's reach it for certain, and a SIGTERM seldom does.
func lastWords(ctx context.Context) time.Duration {
	if errors.Is(context.Cause(ctx), received{syscall.SIGTERM}) {
		return 100 * time.Millisecond
	}
	return time.Second
}

// diedOf ends ringtoll by a signal. A shell leaves a loop only for a command that Ctrl-C killed.
type diedOf syscall.Signal

func (d diedOf) Error() string { return syscall.Signal(d).String() }

// An endedCommand is what became of a launched command.
type endedCommand struct {
	// status is the error that gives ringtoll the command's exit status.
	status error
	// notes say that ringtoll ended it, if it did.
	notes []string
	// running is its pid if it has not ended yet.
	running int
}

// The report waits only so long for a command that got SIGTERM, and ringtoll's exit a little longer.
const (
	reportPatience = 300 * time.Millisecond
	exitPatience   = 3 * time.Second
)

// endCommand ends a command that outlived the recording, as timeout(1) would. That counts as a success.
func endCommand(ctx context.Context, observed profile.Target) (c endedCommand) {
	const killedByInterrupt = 128 + int(syscall.SIGINT)
	switch status := observed.ExitStatus; {
	case !observed.Launched:
	case status == nil:
		note := "the recording ended before the command, so ringtoll sent it SIGTERM"
		if target.Terminate(observed.PID); !target.AwaitEnd(observed.PID, reportPatience) {
			c.running = observed.PID
			note += fmt.Sprintf("; it is still running as pid %d", observed.PID)
		}
		c.notes = []string{note}
	case *status == killedByInterrupt && errors.Is(context.Cause(ctx), received{syscall.SIGINT}):
		c.status = diedOf(syscall.SIGINT)
	case *status != 0:
		c.status = exitStatus(*status)
	}
	return c
}

// linger gives the command time to shut down. One that takes longer ends by itself, unobserved.
func (c endedCommand) linger() {
	if c.running != 0 {
		target.AwaitEnd(c.running, exitPatience)
	}
}

// abandon is for a recording that failed on ringtoll's side, which must not cost the command its
// life. It says so at once, and then waits as it would have done, for the command, -d or a signal.
func (f *targetFlags) abandon(ctx context.Context, cmd *cobra.Command, t target.Target, observed profile.Target, cause error) error {
	if !observed.Launched || observed.ExitStatus != nil {
		return cause
	}
	fmt.Fprintf(cmd.Root().ErrOrStderr(), "ringtoll: %s; the command runs on unobserved\n", termtext.Lines(cause.Error()))
	ended := target.Ended(observed.PID)
	if f.await(ctx, t, ended); !isClosed(ended) {
		endCommand(ctx, observed).linger()
	}
	return exitStatus(statusFailed)
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
