package cli

import (
	"github.com/spf13/cobra"

	"github.com/ringtoll/ringtoll/internal/seccomp"
)

func newSeccompVerify() *cobra.Command {
	var (
		f      seccompFlags
		format string
		all    bool
	)
	cmd := &cobra.Command{
		Use:   "verify [flags] A B",
		Short: "Prove that two profiles or filters act alike, or show where they differ",
		Long: "Compare A and B over every architecture, number and argument. The status is 0 when they act alike,\n" +
			"1 when they differ, and 125 when ringtoll cannot tell.",
		Example: "  ringtoll seccomp verify app.json app.bpf\n" +
			"  ringtoll seccomp verify --runtime crun old.json new.json",
		Args: exactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			a, _, err := f.loadAloud(cmd, args[0])
			if err != nil {
				return err
			}
			b, _, err := f.loadAloud(cmd, args[1])
			if err != nil {
				return err
			}
			verdict, err := seccomp.Verify(a, b)
			if err != nil {
				return err
			}
			if all {
				verdict.ListAll()
			}
			return writeSeccompResult(cmd.OutOrStdout(), format, verdict, verdict.Equivalent)
		},
	}
	f.add(cmd)
	formatFlag(cmd, &format)
	cmd.Flags().BoolVar(&all, "all", false, "list every call on which they differ, in place of an example")
	return cmd
}
