package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/seccomp/sandbox"
)

func newSeccompExec() *cobra.Command {
	var f seccompFlags
	cmd := &cobra.Command{
		Use:   "exec [flags] FILE -- CMD [ARGS...]",
		Short: "Run a command under a filter, without root",
		Long: "Run CMD with no_new_privs and the compiled filter, and return its status. The filter needs to allow\n" +
			"nothing but execve and the command's own calls.",
		Example: "  ringtoll seccomp exec app.json -- ./app --port 8080",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) < 2 || cmd.ArgsLenAtDash() != 1 {
				return fmt.Errorf("usage: %s", cmd.UseLine())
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
			status, err := sandbox.Run(program, sandbox.Flags(source.Policy), args[1:])
			if err != nil {
				return err
			}
			if status == sandbox.StatusKilledByFilter {
				fmt.Fprintln(cmd.ErrOrStderr(), "ringtoll: the command died of SIGSYS; `ringtoll seccomp lint --profile` names the calls that a filter denies")
			}
			return exitStatus(status)
		},
	}
	f.add(cmd)
	f.addRecordings(cmd, "lay the filter out for the saved `PROFILE`")
	return cmd
}
