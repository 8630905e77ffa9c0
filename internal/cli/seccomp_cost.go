package cli

import (
	"github.com/spf13/cobra"

	"github.com/ringtoll/ringtoll/internal/seccomp/cost"
)

func newSeccompCost() *cobra.Command {
	var (
		f      seccompFlags
		format string
	)
	cmd := &cobra.Command{
		Use:   "cost [flags] FILE",
		Short: "Measure what a filter adds to each call",
		Long: "Show which calls the kernel caches, the instructions that the others run, and the time that each\n" +
			"adds on this machine. None of the priced calls is made.",
		Example: "  ringtoll seccomp cost --profile app.profile app.json",
		Args:    exactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			source, w, err := f.loadAloud(cmd, args[0])
			if err != nil {
				return err
			}
			report, err := cost.Price(source, w)
			if err != nil {
				return err
			}
			return writeSeccompResult(cmd.OutOrStdout(), format, report, true)
		},
	}
	f.add(cmd)
	f.addRecordings(cmd, "price the calls in the saved `PROFILE`")
	formatFlag(cmd, &format)
	return cmd
}
