package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/machine/doctor"
	"github.com/ringtoll/ringtoll/internal/observe/follow"
	"github.com/ringtoll/ringtoll/internal/observe/target"
)

func newDoctor() *cobra.Command {
	var format, process, cpus string
	var failOn, ignored []string
	cmd := &cobra.Command{
		Use:   "doctor [flags] [-p PID] [--cpu LIST]",
		Short: "Check whether this host is fit for a hot thread",
		Long: "Check the clock, the mitigations, CPU isolation, interrupts, limits and ringtoll's own backends.\n" +
			"Each check says what it found, what that costs, and the change with its trade-off. Nothing is changed.",
		Example: "  ringtoll doctor\n  ringtoll doctor --cpu 2-3\n  ringtoll doctor -p 1234\n  ringtoll doctor --cpu 2-3 --fail-on warn --ignore smt",
		Args:    exactArgs(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			gate, err := doctor.NewGate(failOn, ignored)
			if err != nil {
				return err
			}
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
				err = termtext.WriteJSON(cmd.OutOrStdout(), report)
			} else {
				err = report.WriteText(cmd.OutOrStdout(), useColour(cmd.OutOrStdout()))
			}
			if failed := gate.Failures(report); err == nil && failed != nil {
				fmt.Fprintf(cmd.ErrOrStderr(), "ringtoll: this host fails on %s\n", strings.Join(failed, ", "))
				return exitStatus(statusNo)
			}
			return err
		},
	}
	formatFlag(cmd, &format)
	cmd.Flags().StringVarP(&process, "pid", "p", "", "also check the process with this `PID` or name, and the CPUs that it is pinned to")
	cmd.Flags().StringVar(&cpus, "cpu", "", "the `LIST` of CPUs meant for hot threads, such as 2-3,6")
	cmd.Flags().StringSliceVar(&failOn, "fail-on", nil, "give status 1 if a check has one of these `VERDICTS`: warn, note, unknown")
	cmd.Flags().StringSliceVar(&ignored, "ignore", nil, "never fail on these `CHECKS`")
	return cmd
}
