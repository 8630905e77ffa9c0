package cli

import (
	"errors"

	"github.com/spf13/cobra"
)

func newProfile() *cobra.Command {
	var targets targetFlags
	var view viewFlags
	var output string
	cmd := &cobra.Command{
		Use:   "profile [flags] " + targetUsage,
		Short: "Count a program's kernel crossings, down to the line",
		Long: "Count syscalls, faults, interrupts, switches and signals in all threads and descendants, and\n" +
			"report where they come from, what they cost and what to change.\n\n" +
			"A launched command keeps its standard streams and gives its exit status; the report goes to\n" +
			"standard error. If -d or Ctrl-C ends the recording first, the command gets SIGTERM.",
		Example: "  ringtoll profile -- make\n" +
			"  sudo ringtoll profile -p redis-server -d 10s -o before.profile",
		RunE: func(cmd *cobra.Command, args []string) error {
			t, err := targets.resolve(cmd, args)
			if err != nil {
				return err
			}
			report := reportStream(cmd, t)
			if err := view.check(report); err != nil {
				return err
			}
			if err := checkOutputs(cmd, inputsOf(t)...); err != nil {
				return err
			}
			ctx, release := interruptible(cmd)
			defer release()
			session, err := targets.startSession(cmd, t)
			if err != nil {
				return err
			}
			targets.await(ctx, t, session.Done())
			p, err := session.Stop()
			if err != nil {
				return err
			}
			command := endCommand(ctx, p.Target)
			defer command.linger()
			p.Warnings = append(p.Warnings, command.notes...)
			// Neither failure must cost the other output.
			if err := errors.Join(saveProfile(ctx, output, p), view.write(report, p)); err != nil {
				return err
			}
			return command.status
		},
	}
	targets.add(cmd)
	targets.addHost(cmd)
	view.add(cmd)
	durationFlag(cmd, &targets.options.Stall, "stall", "", "keep the stalls of at least this long (default 10ms)")
	cmd.Flags().StringVarP(&output, "output", "o", "", "also save the profile to `FILE`")
	return cmd
}
