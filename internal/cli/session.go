package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/machine/bench"
	"github.com/ringtoll/ringtoll/internal/machine/host"
	"github.com/ringtoll/ringtoll/internal/observe/loader"
	"github.com/ringtoll/ringtoll/internal/observe/target"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/live"
	"github.com/ringtoll/ringtoll/internal/record/profiler/ebpf"
	"github.com/ringtoll/ringtoll/internal/record/profiler/ptrace"
)

// onBackend starts one of two things, as --backend and the target say, and announces it.
func onBackend[T any](cmd *cobra.Command, f *targetFlags, t target.Target, onEBPF, onPtrace func() (T, error)) (started T, err error) {
	if f.backend == profile.BackendPtrace {
		started, err = onPtrace()
	} else {
		started, err = onEBPF()
	}
	if unavailable := (*loader.Unavailable)(nil); errors.As(err, &unavailable) && f.backend == backendAuto {
		if !t.Launched() {
			return started, fmt.Errorf("%w; or add --backend ptrace, which slows the target many times over "+
				"and can make its calls fail with EINTR", err)
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "ringtoll: %s; using ptrace, which is slower and sees less\n", termtext.Text(unavailable.Reason))
		started, err = onPtrace()
	}
	if err == nil && !t.Launched() {
		until := "; Ctrl-C ends"
		if f.duration > 0 {
			until = " for " + f.duration.String()
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "ringtoll: observing %s%s\n", termtext.Text(t.Name), until)
	}
	return started, err
}

// startSession measures this machine's prices, and then starts recording a profile.
func (f *targetFlags) startSession(cmd *cobra.Command, t target.Target) (live.Session, error) {
	// An attached hook slows every process, this one too.
	machine, prices := host.Describe(), bench.Calibrate()
	session, err := onBackend(cmd, f, t,
		func() (live.Session, error) { return ebpf.Start(t, f.options) },
		func() (live.Session, error) { return ptrace.Start(t, f.options) })
	if err != nil {
		return nil, err
	}
	return live.WithPrices(session, machine, prices), nil
}

// interruptible returns a context that Ctrl-C, a hang-up and SIGTERM cancel. Call it before the
// target starts, so that no moment is left in which they would end ringtoll without a report.
func interruptible(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	signals := []os.Signal{syscall.SIGTERM}
	for _, inherited := range []os.Signal{syscall.SIGINT, syscall.SIGHUP} {
		// A launched command must inherit what is ignored. Without one, SIGINT counts even so,
		// because a script starts its background jobs with it ignored.
		if !signal.Ignored(inherited) || inherited == syscall.SIGINT && cmd.Flags().NArg() == 0 {
			signals = append(signals, inherited)
		}
	}
	return signal.NotifyContext(cmd.Context(), signals...)
}

// lastWords is how long a launched command gets to act on the Ctrl-C that it received too.
const lastWords = time.Second

// await returns when the target has ended, -d has passed or ctx is cancelled.
func (f *targetFlags) await(ctx context.Context, t target.Target, done <-chan struct{}) {
	var timeUp <-chan time.Time
	if f.duration > 0 {
		timeUp = time.After(f.duration)
	}
	select {
	case <-done:
	case <-timeUp:
	case <-ctx.Done():
		if t.Launched() {
			select {
			case <-done:
			case <-time.After(lastWords):
			}
		}
	}
}

// reportStream leaves standard output to a launched command.
func reportStream(cmd *cobra.Command, t target.Target) io.Writer {
	if t.Launched() {
		return cmd.ErrOrStderr()
	}
	return cmd.OutOrStdout()
}

// commandStatus returns a launched command's status as the error that ends ringtoll. A command
// that outlived the recording is ended, as timeout(1) would, and then counts as a success.
func commandStatus(observed profile.Target) error {
	switch {
	case !observed.Launched:
		return nil
	case observed.ExitStatus == nil:
		target.Terminate(observed.PID)
		return nil
	case *observed.ExitStatus != 0:
		return exitStatus(*observed.ExitStatus)
	}
	return nil
}
