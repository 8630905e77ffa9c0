package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/ringtoll/ringtoll/internal/base/outfile"
	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/machine/bench"
	"github.com/ringtoll/ringtoll/internal/machine/host"
)

func newBench() *cobra.Command {
	var format, output, cpus string
	var list bool
	options := bench.Options{Time: bench.DefaultTime}
	cmd := &cobra.Command{
		Use:   "bench [flags] [NAME...]",
		Short: "Measure what crossings cost on this machine",
		Long: "Measure what syscalls, clocks, faults and switches cost on this machine, and what the usual\n" +
			"remedies save. It needs no privileges. A NAME is a row, a group or a pattern.",
		Example: "  ringtoll bench -o before.json\n" +
			"  ringtoll bench syscall clock/vdso 'switch/pipe-*'\n" +
			"  ringtoll bench --format go > before.txt      # for benchstat",
		ValidArgsFunction: completeBenchNames,
		RunE: func(cmd *cobra.Command, names []string) (err error) {
			if list {
				if err := refuseFlags(cmd, "does not go with --list", "output", "samples", "sample-time", "cpu", "dir"); err != nil {
					return err
				}
				return listBenchmarks(cmd.OutOrStdout(), format, names)
			}
			options.Names = names
			if !cmd.Flags().Changed("samples") {
				options.Samples = bench.DefaultSamples(names)
			}
			if options.CPUs, err = cpuListFlag(cmd, cpus); err != nil {
				return err
			}
			return runBench(cmd, options, format, output)
		},
	}
	formatFlag(cmd, &format, "go")
	cmd.Flags().StringVarP(&output, "output", "o", "", "also save the price list to `FILE`, as JSON")
	cmd.Flags().BoolVar(&list, "list", false, "describe the rows instead of measuring them")
	cmd.Flags().IntVar(&options.Samples, "samples", 0, "take `N` samples of each row (default: 11, or 31 for up to ten rows)")
	durationFlag(cmd, &options.Time, "sample-time", "", "how long to measure one sample")
	cmd.Flags().StringVar(&cpus, "cpu", "", "measure on this CPU; a `LIST` of two also names the other party's")
	cmd.Flags().StringVar(&options.Dir, "dir", "", "keep scratch files in `DIR`, whose disk prices the major fault")
	return cmd
}

func runBench(cmd *cobra.Command, options bench.Options, format, output string) error {
	if err := checkOutputs(cmd); err != nil {
		return err
	}
	ctx, stop := interruptible(cmd)
	defer stop()
	status := statusLine(cmd.ErrOrStderr())
	options.Progress = func(done, total int, name string) { status(fmt.Sprintf("%3d%% %s", 100*done/total, name)) }
	prices, err := bench.Run(ctx, options)
	status("")
	if err != nil {
		return err
	}
	if output != "" {
		if err := outfile.Save(ctx, output, prices.WriteJSON); err != nil {
			return err
		}
	}
	switch format {
	case "json":
		return prices.WriteJSON(cmd.OutOrStdout())
	case "go":
		return prices.WriteGoBench(cmd.OutOrStdout())
	}
	return prices.WriteText(cmd.OutOrStdout())
}

func listBenchmarks(w io.Writer, format string, names []string) error {
	entries, err := bench.Catalogue(names...)
	if err != nil {
		return err
	}
	if format == "json" {
		return termtext.WriteJSON(w, entries)
	}
	for _, entry := range entries {
		fmt.Fprintf(w, "%-24s %s\n", entry.Name, entry.About)
	}
	return nil
}

func completeBenchNames(*cobra.Command, []string, string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	entries, _ := bench.Catalogue() // only a name can be wrong
	for _, entry := range entries {
		names = append(names, cobra.CompletionWithDesc(entry.Name, entry.About))
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func newBenchChild() *cobra.Command { return childCommand(bench.ChildCommand, bench.Child) }

// childCommand is how a command that measures runs this program again.
func childCommand(name string, main func(args []string, stdout io.Writer) error) *cobra.Command {
	return &cobra.Command{
		Use:                name,
		Hidden:             true,
		DisableFlagParsing: true,
		RunE:               func(cmd *cobra.Command, args []string) error { return main(args, cmd.OutOrStdout()) },
	}
}

// cpuListFlag reads the value of --cpu, which is nil when the flag was not given.
func cpuListFlag(cmd *cobra.Command, list string) (host.CPUs, error) {
	if !cmd.Flags().Changed("cpu") {
		return nil, nil
	}
	return host.ParseCPUs(list)
}

// statusLine returns a function that rewrites one line of a terminal, and does nothing elsewhere.
func statusLine(w io.Writer) func(text string) {
	if !isTerminal(w) || os.Getenv("TERM") == "dumb" {
		return func(string) {}
	}
	return func(text string) { fmt.Fprintf(w, "\r%s\x1b[K", text) }
}
