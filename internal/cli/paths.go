package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ringtoll/ringtoll/internal/base/outfile"
	"github.com/ringtoll/ringtoll/internal/observe/target"
	"github.com/ringtoll/ringtoll/internal/profile"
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
	for _, name := range outputFlags {
		switch {
		case is(name, ""):
			return fmt.Errorf("cannot write a file: --%s is empty", name)
		case is(name, "-") && !slices.Contains(dashIsStdout, cmd.Name()):
			return fmt.Errorf("--%s saves a file beside the report: name one, or /dev/stdout, instead of -", name)
		}
	}
	return nil
}

// outputFlags are the flags that name a file to write.
var outputFlags = []string{"output", "junit", "write-budget"}

// checkOutputs finds out before a run that a file could not be saved, or that it would replace one
// of the inputs or another output.
func checkOutputs(cmd *cobra.Command, inputs ...string) error {
	var outputs []string
	for _, name := range outputFlags {
		if !cmd.Flags().Changed(name) || cmd.Flag(name).Value.String() == "-" {
			continue
		}
		path := cmd.Flag(name).Value.String()
		if at := slices.IndexFunc(inputs, func(input string) bool { return sameFile(input, path) }); at >= 0 {
			return fmt.Errorf("--%s would replace %s itself, which is an input: choose another path", name, inputs[at])
		}
		if slices.ContainsFunc(outputs, func(other string) bool { return sameFile(other, path) || sameNewFile(other, path) }) {
			return fmt.Errorf("two outputs would go to %s: choose another path for --%s", path, name)
		}
		if err := outfile.Check(path); err != nil {
			return err
		}
		outputs = append(outputs, path)
	}
	return nil
}

// inputsOf lists what may be files that a target needs: its program, its arguments and its
// standard input.
func inputsOf(t target.Target) []string {
	if !t.Launched() {
		return []string{fmt.Sprintf("/proc/%d/exe", t.PID)}
	}
	program, _ := target.LookPath(t.Command[0]) // it has been found before
	inputs := []string{program, "/dev/stdin"}
	for _, arg := range t.Command[1:] {
		_, value, _ := strings.Cut(arg, "=")
		inputs = append(inputs, arg, value)
	}
	return inputs
}

func sameNewFile(a, b string) bool {
	_, missing := os.Stat(a)
	dirA, errA := os.Stat(filepath.Dir(a))
	dirB, errB := os.Stat(filepath.Dir(b))
	return missing != nil && errA == nil && errB == nil && os.SameFile(dirA, dirB) && filepath.Base(a) == filepath.Base(b)
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && infoA.Mode().IsRegular() && os.SameFile(infoA, infoB)
}

// writeOutput writes data to path, or to standard output when that is empty or -.
func writeOutput(cmd *cobra.Command, path string, data []byte) error {
	if path != "" && path != "-" {
		return outfile.WriteBytes(cmd.Context(), path, data)
	}
	_, err := cmd.OutOrStdout().Write(data)
	return err
}

// saveProfile does nothing if path is empty.
func saveProfile(ctx context.Context, path string, p *profile.Profile) error {
	if path == "" {
		return nil
	}
	return outfile.Save(ctx, path, func(w io.Writer) error { return profile.Encode(w, p) })
}
