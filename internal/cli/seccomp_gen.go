package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ringtoll/ringtoll/internal/seccomp"
	"github.com/ringtoll/ringtoll/internal/seccomp/gen"
)

func newSeccompGen() *cobra.Command {
	var (
		f         seccompFlags
		options   gen.Options
		base, out string
	)
	cmd := &cobra.Command{
		Use:   "gen [flags] PROFILE...",
		Short: "Write a least-privilege OCI profile from saved recordings",
		Long: "Allow the recorded calls, those that the runtime needs and those that recordings miss. The profile\n" +
			"goes to standard output, and the reason for each call to standard error.",
		Example: "  ringtoll seccomp gen start.profile load.profile > app.json\n" +
			"  ringtoll seccomp gen --base docker-default.json --cap docker app.profile > app.json",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return fmt.Errorf("usage: %s; record one with `ringtoll profile -o PROFILE -- CMD`", cmd.UseLine())
			}
			if err := checkOutputs(cmd, append([]string{base}, args...)...); err != nil {
				return err
			}
			f.recordings = args
			host, w, err := f.host()
			if err != nil {
				return err
			}
			options.Host = host
			if base != "" {
				source, err := seccomp.Load(base, host)
				if err != nil {
					return err
				}
				if options.Base = source.Policy; source.Policy == nil {
					return fmt.Errorf("%s is a compiled filter, and --base needs a JSON profile", base)
				}
			}
			result, err := gen.Generate(w, options)
			if err != nil {
				return err
			}
			if err = writeOutput(cmd, out, result.File.Encode()); err == nil {
				fmt.Fprint(cmd.ErrOrStderr(), result.Reasons())
			}
			return err
		},
	}
	f.add(cmd)
	cmd.Flags().StringVar(&base, "base", "", "allow nothing that the profile in `FILE` does not")
	cmd.Flags().BoolVar(&options.NoNewPrivileges, "no-new-privs", false, "the container sets no_new_privs, so the runtime needs fewer calls")
	cmd.Flags().StringVarP(&out, "output", "o", "", "write the profile to `OUT`, or with - to standard output")
	return cmd
}
