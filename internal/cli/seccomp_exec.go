package cli

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/observe/target"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/record/stream"
	"github.com/ringtoll/ringtoll/internal/seccomp"
	"github.com/ringtoll/ringtoll/internal/seccomp/audit"
	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/sandbox"
	"github.com/spf13/cobra"
)

type execFlags struct {
	seccompFlags
	audit, unwatched, failOnDenial bool
	targets                        targetFlags
}

func newSeccompExec() *cobra.Command {
	var f execFlags
	cmd := &cobra.Command{
		Use:   "exec [flags] FILE -- CMD [ARGS...]",
		Short: "Run a command under a filter, or list what the filter would deny it",
		Long: "Run CMD with no_new_privs and the compiled filter, and return its status. The filter needs to allow\n" +
			"nothing but execve and the command's own calls. Where eBPF can be used, the calls that were denied\n" +
			"are listed at the end. --audit denies nothing and lists those that would have been, also without root.",
		Example: "  ringtoll seccomp exec --audit app.json -- ./app --port 8080\n  ringtoll seccomp exec app.json -- ./app --port 8080",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) < 2 || cmd.ArgsLenAtDash() != 1 {
				return fmt.Errorf("usage: %s", cmd.UseLine())
			}
			switch {
			case f.audit && f.unwatched:
				return errors.New("--audit has to watch the command; leave out --no-watch")
			case f.failOnDenial && !f.audit:
				return errors.New("--fail goes with --audit")
			case !f.audit && cmd.Flags().Changed("backend"):
				return errors.New("--backend goes with --audit; a command under its filter is watched only by eBPF")
			}
			source, w, err := f.loadAloud(cmd, args[0])
			if err != nil {
				return err
			}
			if source.Host.Native != abi.Native {
				return fmt.Errorf("a filter for %v cannot run on this %v machine", source.Host.Native, abi.Native)
			}
			program, err := source.Filter(w.Samples())
			if err != nil {
				return err
			}
			t, err := target.Command(args[1:])
			if err != nil {
				return err
			}
			if f.audit {
				return f.runAudit(cmd, source, program, t)
			}
			return f.runFiltered(cmd, source, program, t)
		},
	}
	f.add(cmd)
	f.addRecordings(cmd, "lay the filter out for the saved `PROFILE`")
	cmd.Flags().BoolVar(&f.audit, "audit", false, "deny nothing, and list each call that the filter would have denied")
	cmd.Flags().BoolVar(&f.failOnDenial, "fail", false, "with --audit, exit with 1 if a call is listed, and with 125 if some went unseen")
	cmd.Flags().BoolVar(&f.unwatched, "no-watch", false, "do not load eBPF to see which calls are denied")
	choiceFlag(cmd, &f.targets.backend, "backend", "how --audit observes", backendAuto, profile.BackendEBPF, profile.BackendPtrace)
	ownFlag(cmd, &f.targets.options.Own)
	return cmd
}

func (f *execFlags) runFiltered(cmd *cobra.Command, source *seccomp.Source, program filter.Program, t target.Target) error {
	auditor := audit.New(program)
	var events stream.Stream
	var watch sandbox.Watcher
	if !f.unwatched {
		// ptrace would slow every call, and change what the command may do. Without eBPF it runs unwatched.
		watch = func(launch func() (int, error)) {
			events, _ = stream.StartEBPF(stream.Config{Target: t, Options: f.targets.options, Request: auditor.Request(), Sink: auditor, Launch: launch})
		}
	}
	status, err := sandbox.Run(program, sandbox.Flags(source.Policy), t.Command, watch)
	if events != nil {
		if gaps := stopAudit(events, nil); auditor.Found() {
			fmt.Fprint(cmd.ErrOrStderr(), auditor.Text(audit.Run{File: source.Path, Enforced: true, Gaps: gaps}))
		}
	}
	const wayOut = "`ringtoll seccomp exec --audit` lists the calls that the filter denies"
	switch {
	case err != nil:
		return err
	case auditor.Found():
	case status == sandbox.StatusKilledByFilter:
		fmt.Fprintln(cmd.ErrOrStderr(), "ringtoll: the command died of SIGSYS; "+wayOut)
	case status != 0 && events == nil && !f.unwatched:
		fmt.Fprintln(cmd.ErrOrStderr(), "ringtoll: the command failed, and only eBPF could have seen whether a call was denied; "+wayOut)
	}
	return exitStatus(status)
}

func (f *execFlags) runAudit(cmd *cobra.Command, source *seccomp.Source, program filter.Program, t target.Target) error {
	auditor := audit.New(program)
	config := stream.Config{Target: t, Options: f.targets.options, Request: auditor.Request(), Sink: auditor}
	relay := sandbox.NewRelay()
	defer relay.Close()
	events, err := onBackend(cmd, &f.targets, t,
		func() (stream.Stream, error) { return stream.StartEBPF(config) },
		func() (stream.Stream, error) { return stream.StartPtrace(config) })
	if err != nil {
		return err
	}
	process, _ := os.FindProcess(events.PID()) // it cannot fail on Linux
	relay.To(process)
	<-events.Done()
	awaitDaemons(cmd, events)
	status := statusFailed
	gaps := stopAudit(events, &status)
	fmt.Fprint(cmd.ErrOrStderr(), auditor.Text(audit.Run{File: source.Path, Status: status, Gaps: gaps}))
	if f.failOnDenial && status == 0 && auditor.Found() {
		status = 1
	} else if f.failOnDenial && status == 0 && !auditor.SawAll(gaps) {
		status = statusFailed
	}
	return exitStatus(status)
}

// awaitDaemons waits for the processes that a command has left behind, or for Ctrl-C.
func awaitDaemons(cmd *cobra.Command, events stream.Stream) {
	ctx, release := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT)
	defer release()
	const pollEvery = 10 * time.Millisecond
	notice := time.After(time.Second)
	for events.HasTasks() {
		select {
		case <-ctx.Done():
			return
		case <-notice:
			fmt.Fprintln(cmd.ErrOrStderr(), "ringtoll: the command has left processes running; auditing them until they end, or until Ctrl-C")
		case <-time.After(pollEvery):
		}
	}
}

// stopAudit returns the ways in which calls went unseen. It stores the command's status, if that is wanted.
func stopAudit(events stream.Stream, status *int) (gaps []string) {
	if events.HasTasks() {
		gaps = append(gaps, "some processes still run, and their later calls are not counted")
	}
	outcome, err := events.Stop()
	if err != nil {
		gaps = append(gaps, err.Error())
	}
	if status != nil && outcome.Target.ExitStatus != nil {
		*status = *outcome.Target.ExitStatus
	}
	return append(gaps, outcome.Warnings...)
}
