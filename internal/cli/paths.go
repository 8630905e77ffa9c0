package cli

import (
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ringtoll/ringtoll/internal/base/atomicfile"
)

// dashIsStdout has the commands whose -o redirects their output. The others save a second file
// beside their report.
var dashIsStdout = []string{"report", "trace", "gen", "compile"}

// checkValues refuses, for every command alike, the values that would be taken for something else:
// an unset shell variable for a flag left out, and - for a file of that name.
func checkValues(cmd *cobra.Command, _ []string) error {
	is := func(name, value string) bool {
		return cmd.Flags().Changed(name) && cmd.Flag(name).Value.String() == value
	}
	for _, name := range []string{"base", "prices", "dir", "arch", "kernel", "thread"} {
		if is(name, "") {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	for _, name := range []string{"output", "junit", "write-budget"} {
		switch {
		case is(name, ""):
			return fmt.Errorf("cannot write a file: --%s is empty", name)
		case is(name, "-") && !slices.Contains(dashIsStdout, cmd.Name()):
			return fmt.Errorf("--%s saves a file beside the report: name one, or /dev/stdout, instead of -", name)
		}
	}
	return nil
}

// keepInputs refuses an output that would replace a file that it is made from.
func keepInputs(what, output string, inputs ...string) error {
	for _, input := range inputs {
		if sameFile(input, output) {
			return fmt.Errorf("the %s would replace %s itself: choose another path for -o", what, input)
		}
	}
	return nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && infoA.Mode().IsRegular() && os.SameFile(infoA, infoB)
}

// writeOutput writes data to path, or to stdout when that is empty or -.
func writeOutput(stdout io.Writer, path string, data []byte) error {
	if path != "" && path != "-" {
		return atomicfile.WriteBytes(path, data)
	}
	_, err := stdout.Write(data)
	return err
}
