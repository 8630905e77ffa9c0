package cli

import (
	"github.com/spf13/cobra"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/machine/doctor"
	"github.com/ringtoll/ringtoll/internal/observe/follow"
	"github.com/ringtoll/ringtoll/internal/observe/target"
)

func newDoctor() *cobra.Command {
	var format, process, cpus string
	cmd := &cobra.Command{
		Use:   "doctor [flags] [-p PID] [--cpu LIST]",
		Short: "Check whether this host is fit for a hot thread",
		Long: "Check the clock, the mitigations, CPU isolation, interrupts, limits and ringtoll's own backends.\n" +
			"Each check says what it found, what that costs, and the change with its trade-off. Nothing is changed.",
		Example: "  ringtoll doctor\n  ringtoll doctor --cpu 2-3\n  ringtoll doctor -p 1234",
		Args:    exactArgs(0),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			var subject doctor.Subject
			if subject.CPUs, err = cpuListFlag(cmd, cpus); err != nil {
				return err
			}
			if cmd.Flags().Changed("pid") {
				found, err := target.Process(process)
				if err != nil {
					return err
				}
				subject.PID = found.PID
			}
			report, err := doctor.Run(cmd.Context(), subject, follow.Available)
			if err != nil {
				return err
			}
			if format == "json" {
				return termtext.WriteJSON(cmd.OutOrStdout(), report)
			}
			return report.WriteText(cmd.OutOrStdout(), useColour(cmd.OutOrStdout()))
		},
	}
	formatFlag(cmd, &format)
	cmd.Flags().StringVarP(&process, "pid", "p", "", "also check the process with this `PID` or name, and the CPUs that it is pinned to")
	cmd.Flags().StringVar(&cpus, "cpu", "", "the `LIST` of CPUs meant for hot threads, such as 2-3,6")
	return cmd
}
