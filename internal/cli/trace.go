package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/ringtoll/ringtoll/internal/base/outfile"
	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/observe/target"
	"github.com/ringtoll/ringtoll/internal/record/stream"
	"github.com/ringtoll/ringtoll/internal/report/trace"
)

type traceFlags struct {
	targets     targetFlags
	filter      trace.Filter
	expressions []string
	strace      straceFlags
	processes   processList
	signals     bool
	style       trace.Output
	output      string
}

func newTrace() *cobra.Command {
	var f traceFlags
	cmd := &cobra.Command{
		Use:   "trace [flags] " + targetUsage,
		Short: "Print a program's syscalls, one a line",
		Long: "Print each call of all threads and descendants when it returns, with its arguments, result and\n" +
			"duration. Signals and the ends of processes appear too, and calls that are under way at the end come\n" +
			"last. A slow reader never holds the target up: the events that found no room are counted in their place.\n\n" +
			"A SET is a list such as openat,read, of names, /regex and the classes %file, %desc, %network,\n" +
			"%process, %memory, %signal, %ipc, %stat, %creds and %clock. A leading ! leaves the list out.\n" +
			"-p may be repeated. strace's -f, -tt, -T and -y are accepted: what they ask for is always on.",
		Example: "  ringtoll trace -e trace=file --path '*.conf' -- myserver    # which config file did it look for?\n" +
			"  sudo ringtoll trace --slower-than 1s --stacks -p myserver   # which call took so long?",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := cmp.Or(refuseAbsentFlags(cmd.Flags()), f.completeFilter()); err != nil {
				return err
			}
			t, err := f.targets.resolve(cmd, args)
			if err != nil {
				return err
			}
			if err := f.processes.addOthers(&t); err != nil {
				return err
			}
			ctx, release := interruptible(cmd)
			defer release()
			switch {
			case !cmd.Flags().Changed("output"):
				return f.run(ctx, cmd, t, reportStream(cmd, t))
			case f.output == "-":
				return f.run(ctx, cmd, t, cmd.OutOrStdout())
			case strings.HasPrefix(f.output, "|") || strings.HasPrefix(f.output, "!"):
				return errors.New("-o starts no command, as strace's would; pipe from -o - instead")
			}
			if err := checkOutputs(cmd, inputsOf(t)...); err != nil {
				return err
			}
			log, err := outfile.OpenLog(ctx, f.output)
			if err != nil {
				return err
			}
			err = f.run(ctx, cmd, t, log)
			return cmp.Or(log.Close(), err)
		},
	}
	f.targets.add(cmd)
	pid := cmd.Flags().Lookup("pid")
	f.processes.Value, pid.Value = pid.Value, &f.processes
	formatFlag(cmd, &f.style.Format, "perfetto")
	f.style.SummaryOrder = trace.SummaryOrders[0]
	cmd.Flags().VarP(choice{&f.style.SummaryOrder, trace.SummaryOrders}, "summary-sort-by", "S", "how to sort the table of -c")
	durationFlag(cmd, &f.filter.SlowerThan, "slower-than", "", "show only the calls that take at least this long")
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.expressions, "expr", "e", nil, "choose by `EXPR`: trace=SET, signal=SET, status=failed, or read=FDS and write=FDS to dump data (repeatable)")
	flags.BoolVarP(&f.filter.Failed, "failed", "Z", false, "show only the calls that fail")
	flags.BoolVarP(&f.filter.Successful, "successful", "z", false, "show only the calls that succeed")
	flags.StringArrayVarP(&f.filter.Paths, "path", "P", nil, "show only the calls on a path, descriptor or address that matches `GLOB` (repeatable)")
	flags.BoolVarP(&f.filter.Stacks, "stacks", "k", false, "add the code that made each call")
	flags.IntVarP(&f.filter.BufferBytes, "string-limit", "s", 0, "show the first `N` bytes of each buffer, up to 65536")
	flags.CountVarP(&f.filter.Hex, "strings-in-hex", "x", "show binary strings in hexadecimal, or as -xx all strings")
	flags.BoolVar(&f.signals, "signals", false, "show signals and exits also where a filter on calls would leave them out")
	flags.BoolVar(&f.filter.Faults, "faults", false, "also show page faults")
	flags.StringVarP(&f.output, "output", "o", "", "write the events to `FILE`, or with - to standard output")
	f.strace.add(flags)
	return cmd
}

func (f *traceFlags) completeFilter() error {
	for _, expression := range append(f.expressions, f.strace.expressions()...) {
		if err := f.filter.Add(expression); err != nil {
			return err
		}
	}
	if err := f.strace.apply(&f.filter, &f.style); err != nil {
		return err
	}
	// A script that asks for some calls as JSON gets those alone, and no signal is slow.
	f.filter.Exits = !f.filter.CountOnly && (f.signals || f.style.Format != "json" || !f.filter.ChoosesCalls())
	if f.signals || f.filter.Exits && f.filter.SlowerThan == 0 && !f.filter.ChoosesSignals() {
		f.filter.Signals = trace.AllSignals
	}
	if directory, err := syscall.Getwd(); err == nil {
		f.filter.StartPathsAt(directory, filepath.EvalSymlinks)
	}
	switch {
	case f.filter.BufferBytes < 0:
		return errors.New("-s takes a number of bytes, 0 or more")
	case f.filter.Failed && f.filter.Successful:
		return errors.New("no call both fails and succeeds: give --failed or --successful")
	}
	return nil
}

func (f *traceFlags) run(ctx context.Context, cmd *cobra.Command, t target.Target, out io.Writer) error {
	if f.style.Format != "text" && out == cmd.ErrOrStderr() {
		// JSON holds events and nothing else.
		cmd.SetErr(io.Discard)
	}
	printer := trace.NewPrinter(out, &f.filter, f.style)
	config := stream.Config{Target: t, Options: f.targets.options, Request: f.filter.Request(), Sink: printer}
	events, err := onBackend(cmd, &f.targets, t,
		func() (stream.Stream, error) { return stream.StartEBPF(config) },
		func() (stream.Stream, error) { return stream.StartPtrace(config) })
	if err != nil {
		printer.Discard()
		return err
	}
	if log, ok := out.(*outfile.Log); ok {
		_ = log.Begin() // a failure comes back with the first line
	}
	f.targets.await(ctx, t, either(events.Done(), printer.Failed()))
	outcome, err := events.Stop()
	if isClosed(printer.Failed()) || err != nil {
		if _, writing := printer.Close(); writing != nil {
			err = fmt.Errorf("the trace is cut short: %w", writing)
		}
		return f.targets.abandon(ctx, cmd, t, outcome.Target, err)
	}
	command := endCommand(ctx, outcome.Target)
	defer command.linger()
	lost, err := closeUnlessStuck(ctx, printer)
	if err != nil {
		return fmt.Errorf("the trace is cut short: %w", err)
	}
	if lost > 0 {
		outcome.Warnings = append(outcome.Warnings,
			"lost "+units.Plural(lost, "event")+"; choose fewer with -e, --failed or --slower-than, or write to a file with -o")
	}
	warn(cmd, append(outcome.Warnings, command.notes...))
	return command.status
}

// closeUnlessStuck keeps a reader that has stopped reading from making ringtoll deaf to Ctrl-C.
func closeUnlessStuck(ctx context.Context, printer *trace.Printer) (int64, error) {
	var lost int64
	closed := make(chan error, 1)
	go func() {
		var err error
		lost, err = printer.Close()
		closed <- err
	}()
	select {
	case err := <-closed:
		return lost, err
	case <-ctx.Done():
	}
	const patience = 700 * time.Millisecond
	for written := int64(-1); written != printer.Written(); {
		written = printer.Written()
		select {
		case err := <-closed:
			return lost, err
		case <-time.After(patience):
		}
	}
	return 0, errors.New("its reader has stopped reading")
}

func either(a, b <-chan struct{}) <-chan struct{} {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		select {
		case <-a:
		case <-b:
		}
	}()
	return closed
}
