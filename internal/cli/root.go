// Package cli turns arguments into calls and results into exit statuses, one file a command.
package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
)

// The exit statuses that are ringtoll's own.
const (
	statusNo     = 1
	statusFailed = 125
)

// exitStatus ends a command that has already said all that it has to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// Main runs ringtoll and returns its exit status. An error that has an ExitStatus method
// chooses the status; any other gives 125.
func Main(args []string, stdout, stderr io.Writer) int {
	root := NewRoot()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := checkCommandNames(root, args)
	if err == nil {
		err = root.Execute()
	}
	if err == nil {
		return 0
	}
	if status := exitStatus(0); errors.As(err, &status) {
		return int(status)
	}
	if cause := diedOf(0); errors.As(err, &cause) {
		signal.Reset(syscall.Signal(cause))
		_ = unix.Tgkill(os.Getpid(), unix.Gettid(), syscall.Signal(cause)) // it returns only if the signal is ignored
		return 128 + int(cause)
	}
	if onlyBrokenPipe(err) {
		return 128 + int(syscall.SIGPIPE)
	}
	fmt.Fprintln(stderr, "ringtoll:", termtext.Lines(err.Error()))
	var chooser interface{ ExitStatus() int }
	if errors.As(err, &chooser) {
		return chooser.ExitStatus()
	}
	return statusFailed
}

// NewRoot returns the tree of commands.
func NewRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "ringtoll",
		Short: "Find where a program crosses into the kernel, what that costs and what to change",
		Long: "Find where a program crosses into the kernel, what that costs and what to change.\n\n" +
			"A DUR is a time such as 500ms, 10s or 2m, or a number of seconds. profile, trace and seccomp exec\n" +
			"return the launched command's status. check, seccomp lint and seccomp verify return 0 for yes and 1\n" +
			"for no. ringtoll's own failure is 125, a command that cannot run 126, and one not found 127.",
		Example: "  ringtoll profile -- make        # why is it in the kernel?\n" +
			"  ringtoll why -p 1234            # what is it stuck on?\n" +
			"  ringtoll bench                  # what do crossings cost here?",
		PersistentPreRunE:  checkValues,
		DisableSuggestions: true,
		SilenceErrors:      true,
		SilenceUsage:       true,
	}
	root.SetFlagErrorFunc(explainFlagError)
	root.AddCommand(commands()...)
	return root
}

// onlyBrokenPipe reports that nothing went wrong but that the output's reader had read enough.
func onlyBrokenPipe(err error) bool {
	var failed *fs.PathError
	return !strings.Contains(err.Error(), "\n") && errors.As(err, &failed) && errors.Is(failed, syscall.EPIPE) && failed.Path == os.Stdout.Name()
}
