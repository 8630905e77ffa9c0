package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ringtoll/ringtoll/internal/base/outfile"
)

func newReport() *cobra.Command {
	var view viewFlags
	var output string
	var own []string
	cmd := &cobra.Command{
		Use:   "report [flags] FILE",
		Short: "Show a saved profile or price list",
		Long: "Show a profile that `ringtoll profile -o FILE` saved, or a price list from `ringtoll bench -o FILE`.\n" +
			"It needs no privileges and none of the profiled binaries.",
		Example: "  ringtoll report --top 20 --stacks run.profile\n" +
			"  ringtoll report --own 'shop/' --own 'billing.*' run.profile\n" +
			"  ringtoll report --format html -o run.html run.profile\n" +
			"  ringtoll report --format pprof -o run.pprof run.profile && go tool pprof -top run.pprof",
		Args: exactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkOutputs(cmd, args[0]); err != nil {
				return err
			}
			p, prices, err := loadSaved(args[0])
			if err != nil {
				return err
			}
			write := func(w io.Writer) error { return view.write(w, p) }
			if prices != nil {
				if err := refuseFlags(cmd, notForPrices, "top", "thread", "stacks", "per", "kind", "own"); err != nil {
					return err
				}
				write = func(w io.Writer) error { return view.writePrices(w, prices) }
			} else if len(own) > 0 && !p.ChooseOwn(own) {
				return fmt.Errorf("--own %s matches no function, file or module in %s: --stacks shows its frames",
					strings.Join(own, " --own "), args[0])
			}
			if output == "" || output == "-" {
				return write(cmd.OutOrStdout())
			}
			return outfile.Write(cmd.Context(), output, write)
		},
	}
	view.add(cmd)
	ownFlag(cmd, &own)
	cmd.Flags().StringVarP(&output, "output", "o", "", "write the report to `OUT`, or with - to standard output")
	return cmd
}

func ownFlag(cmd *cobra.Command, globs *[]string) {
	cmd.Flags().StringArrayVar(globs, "own", nil, "take frames whose function, file or module matches `GLOB` as your own code (repeatable)")
}
