package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/ringtoll/ringtoll/internal/atomicfile"
	"github.com/ringtoll/ringtoll/internal/profile"
)

func newReport() *cobra.Command {
	var view viewFlags
	var output string
	cmd := &cobra.Command{
		Use:   "report [flags] FILE",
		Short: "Show a saved profile",
		Long: "Show a profile that `ringtoll profile -o FILE` saved. It needs no privileges and none of the\n" +
			"profiled binaries.",
		Example: "  ringtoll report --top 20 --stacks run.profile\n" +
			"  ringtoll report --format html -o run.html run.profile\n" +
			"  ringtoll report --format pprof -o run.pprof run.profile && go tool pprof -top run.pprof",
		Args: exactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			p, err := profile.Load(args[0])
			if err != nil {
				return err
			}
			if output == "" {
				return view.write(cmd.OutOrStdout(), p)
			}
			return atomicfile.Write(output, func(w io.Writer) error { return view.write(w, p) })
		},
	}
	view.add(cmd)
	cmd.Flags().StringVarP(&output, "output", "o", "", "write the report to `OUT`")
	return cmd
}
