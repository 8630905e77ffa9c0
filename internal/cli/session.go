package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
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
	// A recording's memory counts for more than the little CPU time that this costs.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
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
	f.deadline = time.Now().Add(f.duration)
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
	return live.WithContainers(live.WithPrices(session, machine, prices)), nil
}

// await returns when the target has ended, -d has passed or ctx is cancelled.
func (f *targetFlags) await(ctx context.Context, t target.Target, done <-chan struct{}) {
	var timeUp <-chan time.Time
	if f.duration > 0 {
		timeUp = time.After(time.Until(f.deadline))
	}
	select {
	case <-done:
	case <-timeUp:
	case <-ctx.Done():
		if t.Launched() {
			select {
			case <-done:
			case <-time.After(lastWords(ctx)):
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
