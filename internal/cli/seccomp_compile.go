package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/seccomp"
)

func newSeccompCompile() *cobra.Command {
	var (
		f           seccompFlags
		out, format string
		disassemble bool
	)
	cmd := &cobra.Command{
		Use:   "compile [flags] FILE -o OUT",
		Short: "Compile a profile to classic BPF, and prove the result",
		Long: "Write the filter as an array of struct sock_filter, which bubblewrap, minijail and crun can load.\n" +
			"Every call that the kernel could cache stays cacheable, and the rest are laid out by recorded frequency.",
		Example: "  ringtoll seccomp compile --profile app.profile app.json -o app.bpf\n" +
			"  ringtoll seccomp compile --disassemble app.bpf",
		Args: exactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if out == "" && !disassemble {
				return errors.New("give -o OUT for the filter, or --disassemble to read it")
			}
			if out == "-" && (disassemble || format == "json" || isTerminal(cmd.OutOrStdout())) {
				return errors.New("-o - writes a binary filter to standard output: redirect that, and leave out --disassemble and --format json")
			}
			file, _ := seccomp.SplitPath(args[0])
			if err := checkOutputs(cmd, append(f.recordings, file)...); err != nil {
				return err
			}
			source, w, err := f.loadAloud(cmd, args[0])
			if err != nil {
				return err
			}
			if source.Policy == nil && out != "" {
				return fmt.Errorf("%s is already compiled; --disassemble alone lists it", args[0])
			}
			program, err := source.Filter(w.Samples())
			if err != nil {
				return err
			}
			if out != "" {
				if err := writeOutput(cmd, out, program.Encode()); err != nil {
					return err
				}
			}
			result := struct {
				Output       string `json:"output,omitempty"`
				Instructions int    `json:"instructions"`
				Disassembly  string `json:"disassembly,omitempty"`
			}{Output: out, Instructions: len(program)}
			if disassemble {
				result.Disassembly = program.Disassemble()
			}
			if format == "json" {
				return termtext.WriteJSON(cmd.OutOrStdout(), result)
			}
			if out != "" {
				fmt.Fprintf(cmd.ErrOrStderr(), "Wrote %s: %s, verified to act as %s does under %s on %v.\n", termtext.Text(out),
					units.Plural(len(program), "instruction"), termtext.Text(args[0]), source.Host.Runtime, source.Host.Native)
			}
			_, err = io.WriteString(cmd.OutOrStdout(), result.Disassembly)
			return err
		},
	}
	f.add(cmd)
	f.addRecordings(cmd, "test first the calls that are commonest in the saved `PROFILE`")
	formatFlag(cmd, &format)
	cmd.Flags().StringVarP(&out, "output", "o", "", "write the filter to `OUT`, or with - to standard output")
	cmd.Flags().BoolVarP(&disassemble, "disassemble", "S", false, "list the instructions on standard output")
	return cmd
}
