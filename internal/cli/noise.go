package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/machine/noise"
)

func newNoise() *cobra.Command {
	var format, list string
	options := noise.Options{Duration: 5 * time.Second, Threshold: time.Microsecond}
	cmd := &cobra.Command{
		Use:   "noise [flags] --cpu N [-d DUR]",
		Short: "Spin on one CPU and report every gap, with its cause",
		Long: "Spin on one CPU and report every gap in which the thread did not run. With eBPF, name the\n" +
			"interrupt, timer, softirq or task behind each. The CPU is kept fully busy meanwhile.",
		Example: "  ringtoll noise --cpu 3\n  sudo ringtoll noise --cpu 3 -d 1m --threshold 5us",
		Args:    exactArgs(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			cpus, err := cpuListFlag(cmd, list)
			if err != nil {
				return err
			}
			if len(cpus) != 1 {
				return errors.New("name the one CPU to measure, as in --cpu 1")
			}
			options.CPU = cpus[0]
			ctx, stop := interruptible(cmd)
			defer stop()
			status := statusLine(cmd.ErrOrStderr())
			options.Progress = func(spun time.Duration, gaps int64) {
				status(fmt.Sprintf("%.0f s of %s: %s", spun.Seconds(), options.Duration, units.Plural(gaps, "gap")))
			}
			report, err := noise.Run(ctx, options)
			status("")
			if err != nil {
				return err
			}
			if format == "json" {
				return termtext.WriteJSON(cmd.OutOrStdout(), report)
			}
			return report.WriteText(cmd.OutOrStdout())
		},
	}
	formatFlag(cmd, &format)
	cmd.Flags().StringVar(&list, "cpu", "", "spin on CPU `N`")
	durationFlag(cmd, &options.Duration, "duration", "d", "how long to spin; Ctrl-C ends early and still reports")
	durationFlag(cmd, &options.Threshold, "threshold", "", "the shortest delay that counts as a gap")
	cmd.Flags().BoolVar(&options.NoCauses, "no-causes", false, "do without eBPF, whose hooks lengthen each gap a little")
	return cmd
}

func newNoiseChild() *cobra.Command { return childCommand(noise.ChildCommand, noise.Child) }
