package cli

import (
	"github.com/spf13/cobra"

	"github.com/ringtoll/ringtoll/internal/seccomp"
	"github.com/ringtoll/ringtoll/internal/seccomp/lint"
)

func newSeccompLint() *cobra.Command {
	var (
		f          seccompFlags
		options    lint.Options
		format     string
		noNewPrivs bool
	)
	cmd := &cobra.Command{
		Use:   "lint [flags] FILE",
		Short: "Check that a profile starts and does what it seems to",
		Long: "Find what stops a container from starting, rules that hide or contradict each other, and ways around\n" +
			"the filter. The status is 1 when there is an error: a start that fails, or a recorded call that is denied.",
		Example: "  ringtoll seccomp lint app.json\n" +
			"  ringtoll seccomp lint --profile app.profile --cap docker docker-default.json",
		Args: exactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			host, w, err := f.host()
			if err != nil {
				return err
			}
			sources, err := seccomp.LoadAll(args[0], host)
			if err != nil {
				return err
			}
			if options.Workload = w; cmd.Flags().Changed("no-new-privs") {
				options.NoNewPrivileges = &noNewPrivs
			}
			report, err := lint.CheckAll(sources, options)
			if err != nil {
				return err
			}
			return writeSeccompResult(cmd.OutOrStdout(), format, report, report.OK)
		},
	}
	f.add(cmd)
	f.addRecordings(cmd, "list the calls in the saved `PROFILE` that would be denied")
	formatFlag(cmd, &format)
	cmd.Flags().BoolVar(&noNewPrivs, "no-new-privs", false, "whether the container sets no_new_privs (default: it may or may not)")
	cmd.Flags().BoolVar(&options.Strict, "strict", false, "give status 1 for warnings too")
	return cmd
}
