package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ringtoll/ringtoll/internal/base/suggest"
)

// checkCommandNames refuses a word that stands where a command's name should. Cobra does so only
// at the top: below that it blames the flags that follow, or prints the help and succeeds.
func checkCommandNames(root *cobra.Command, args []string) error {
	if len(args) > 0 && args[0] == "help" {
		args = args[1:]
	} else if len(args) > 0 && strings.HasPrefix(args[0], cobra.ShellCompRequestCmd) {
		return nil // a half-typed name is no mistake
	}
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	group, rest, _ := root.Find(args) // its only error is the one below
	if !group.HasSubCommands() || len(rest) == 0 || strings.HasPrefix(rest[0], "-") {
		return nil
	}
	known := commandNames(group)
	hint := cmp.Or(suggest.Hint(rest[0], known), "; use one of "+strings.Join(known, ", "))
	return fmt.Errorf("unknown command %.40q for %q%s", rest[0], group.CommandPath(), hint)
}

func commandNames(group *cobra.Command) (names []string) {
	for _, cmd := range group.Commands() {
		if cmd.IsAvailableCommand() {
			names = append(names, cmd.Name())
		}
	}
	return names
}
