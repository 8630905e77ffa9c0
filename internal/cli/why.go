package cli

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/observe/target"
	"github.com/ringtoll/ringtoll/internal/why"
)

func newWhy() *cobra.Command {
	var process, format string
	options := why.Options{TimeLimit: why.DefaultTimeLimit}
	cmd := &cobra.Command{
		Use:   "why [flags] -p PID",
		Short: "Say what a live process is stuck on, without touching it",
		Long: "Say what each thread of a live process waits for, who holds that, and what they wait for in turn.\n" +
			"Nothing is stopped or signalled. It only reads, and has the kernel's clock sample running threads.",
		Example: "  ringtoll why -p 1234\n" +
			"  sudo ringtoll why -p redis-server --format json",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 || !cmd.Flags().Changed("pid") {
				return errors.New("name one running process: ringtoll why -p PID")
			}
			pid, err := anyTask(process)
			if err != nil {
				return err
			}
			if err := checkDebugDirs(options.DebugDirs); err != nil {
				return err
			}
			report, err := why.Explain(pid, options)
			if err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			if format == "json" {
				return termtext.WriteJSON(out, report)
			}
			return report.WriteText(out, why.TextOptions{All: options.All, Colour: useColour(out)})
		},
	}
	cmd.Flags().StringVarP(&process, "pid", "p", "", "the process, by `PID` or name")
	cmd.Flags().BoolVar(&options.All, "all", false, "show every group, thread, frame and descriptor")
	cmd.Flags().BoolVar(&options.Sample, "sample", true, "find where running threads are, with a perf clock event on each for 200 ms")
	cmd.Flags().StringArrayVar(&options.DebugDirs, "debug-dir", nil, "look for separate debug files in `DIR` too (repeatable)")
	durationFlag(cmd, &options.TimeLimit, "time-limit", "", "stop reading stacks and searching other processes after this long")
	formatFlag(cmd, &format)
	refuseRepeats(cmd, "ask about one process at a time", "pid")
	return cmd
}

// anyTask is target.Process that lets through what cannot be observed but can be explained: a
// zombie, a kernel thread, and a thread given in place of its process.
func anyTask(word string) (int, error) {
	if pid, err := strconv.ParseInt(strings.TrimSpace(word), 10, 32); err == nil && pid > 0 {
		return int(pid), nil
	}
	found, err := target.Process(word)
	return found.PID, err
}

func checkDebugDirs(dirs []string) error {
	for _, dir := range dirs {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return fmt.Errorf("--debug-dir %s is not a directory", dir)
		}
	}
	return nil
}
