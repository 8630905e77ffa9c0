package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ringtoll/ringtoll/internal/base/atomicfile"
	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/observe/target"
	"github.com/ringtoll/ringtoll/internal/record/stream"
	"github.com/ringtoll/ringtoll/internal/report/trace"
)

type traceFlags struct {
	targets            targetFlags
	filter             trace.Filter
	expressions, calls []string
	signals            bool
	format, output     string
}

func newTrace() *cobra.Command {
	var f traceFlags
	cmd := &cobra.Command{
		Use:   "trace [flags] " + targetUsage,
		Short: "Print a program's syscalls, one a line",
		Long: "Print each call of all threads and descendants when it returns, with its arguments, result and\n" +
			"duration. Calls that are under way at the end come last. A slow reader never holds the target up:\n" +
			"the events that found no room are counted in their place.\n\n" +
			"A SET is a list such as openat,read, of names, /regex and the classes %file, %desc, %network,\n" +
			"%process, %memory, %signal, %ipc, %stat, %creds and %clock. A leading ! leaves the list out.\n" +
			"strace's -f, -t, -T and -y are accepted: what they ask for is always on.",
		Example: "  ringtoll trace -e trace=file --path '*.conf' -- myserver    # which config file did it look for?\n" +
			"  sudo ringtoll trace --slower-than 1s --stacks -p myserver   # which call took so long?",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.completeFilter(); err != nil {
				return err
			}
			t, err := f.targets.resolve(cmd, args)
			if err != nil {
				return err
			}
			if !cmd.Flags().Changed("output") {
				return f.run(cmd, t, reportStream(cmd, t))
			}
			if f.output == "-" {
				return f.run(cmd, t, cmd.OutOrStdout())
			}
			if strings.HasPrefix(f.output, "|") || strings.HasPrefix(f.output, "!") {
				return errors.New("-o starts no command, as strace's would; pipe from -o - instead")
			}
			// Not replaced atomically, so that it can be followed as it grows.
			file, err := os.OpenFile(f.output, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
			if err != nil {
				return atomicfile.Explain(f.output, err)
			}
			err = f.run(cmd, t, file)
			if closing := file.Close(); closing != nil {
				return closing
			}
			return err
		},
	}
	f.targets.add(cmd)
	formatFlag(cmd, &f.format)
	durationFlag(cmd, &f.filter.SlowerThan, "slower-than", "", "show only the calls that take at least this long")
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.expressions, "expr", "e", nil, "choose by `EXPR`: trace=SET, signal=SET or status=failed (repeatable)")
	flags.BoolVarP(&f.filter.Failed, "failed", "Z", false, "show only the calls that fail")
	flags.BoolVarP(&f.filter.Successful, "successful", "z", false, "show only the calls that succeed")
	flags.StringArrayVarP(&f.filter.Paths, "path", "P", nil, "show only the calls on a path, descriptor or address that matches `GLOB` (repeatable)")
	flags.BoolVarP(&f.filter.Stacks, "stacks", "k", false, "add the code that made each call")
	flags.IntVarP(&f.filter.BufferBytes, "string-limit", "s", 0, "show the first `N` bytes of each buffer, up to 4096")
	flags.BoolVar(&f.signals, "signals", false, "also show signals")
	flags.BoolVar(&f.filter.Faults, "faults", false, "also show page faults")
	flags.StringVarP(&f.output, "output", "o", "", "write the events to `FILE`, or with - to standard output")
	f.acceptStraceFlags(flags)
	return cmd
}

func (f *traceFlags) acceptStraceFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.calls, "trace", nil, "")
	flags.Lookup("trace").Hidden = true
	for name, letter := range map[string]string{
		"follow-forks": "f", "absolute-timestamps": "t", "syscall-times": "T", "decode-fds": "y", "quiet": "q", "no-abbrev": "v",
	} {
		flags.CountP(name, letter, "")
		flags.Lookup(name).Hidden = true
	}
}

func (f *traceFlags) completeFilter() error {
	for _, calls := range f.calls {
		f.expressions = append(f.expressions, "trace="+calls)
	}
	for _, expression := range f.expressions {
		if err := f.filter.Add(expression); err != nil {
			return err
		}
	}
	if f.signals {
		f.filter.Signals = trace.AllSignals
	}
	switch {
	case f.filter.BufferBytes < 0:
		return errors.New("-s takes a number of bytes, 0 or more")
	case f.filter.Failed && f.filter.Successful:
		return errors.New("no call both fails and succeeds: give --failed or --successful")
	}
	return nil
}

func (f *traceFlags) run(cmd *cobra.Command, t target.Target, out io.Writer) error {
	asJSON := f.format == "json"
	if asJSON && out == cmd.ErrOrStderr() {
		// JSON Lines hold events and nothing else.
		cmd.SetErr(io.Discard)
	}
	ctx, release := interruptible(cmd)
	defer release()
	printer := trace.NewPrinter(out, asJSON)
	config := stream.Config{Target: t, Options: f.targets.options, Request: f.filter.Request(), Sink: printer}
	events, err := onBackend(cmd, &f.targets, t,
		func() (stream.Stream, error) { return stream.StartEBPF(config) },
		func() (stream.Stream, error) { return stream.StartPtrace(config) })
	if err != nil {
		_, _ = printer.Close() // nothing was written
		return err
	}
	f.targets.await(untilClosed(ctx, printer.Failed()), t, events.Done())
	outcome, err := events.Stop()
	status := commandStatus(outcome.Target)
	// A reader that has stopped reading must not make ringtoll deaf to Ctrl-C.
	release()
	lost, writing := printer.Close()
	if writing != nil {
		return fmt.Errorf("the trace is cut short: %w", writing)
	}
	if lost > 0 {
		outcome.Warnings = append(outcome.Warnings,
			"lost "+units.Plural(lost, "event")+"; choose fewer with -e, --failed or --slower-than, or write to a file with -o")
	}
	for _, warning := range outcome.Warnings {
		fmt.Fprintln(cmd.ErrOrStderr(), "ringtoll:", termtext.Text(warning))
	}
	if err != nil {
		return err
	}
	return status
}

func untilClosed(ctx context.Context, closed <-chan struct{}) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		select {
		case <-closed:
		case <-ctx.Done():
		}
	}()
	return ctx
}
