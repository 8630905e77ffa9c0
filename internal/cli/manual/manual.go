// Package manual writes the command reference and the man pages from the tree of
// commands, so that neither can disagree with --help.
package manual

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

//go:generate go run generate.go

// visible returns cmd and the commands below it that --help lists, parents first.
func visible(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range children(cmd) {
		all = append(all, visible(child)...)
	}
	return all
}

func children(cmd *cobra.Command) []*cobra.Command {
	return slices.DeleteFunc(slices.Clone(cmd.Commands()), func(c *cobra.Command) bool { return !c.IsAvailableCommand() })
}

// slug names a command's man page and its heading's anchor.
func slug(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

func synopsis(cmd *cobra.Command) string {
	if cmd.HasAvailableSubCommands() {
		return cmd.CommandPath() + " COMMAND"
	}
	return cmd.UseLine()
}

// A block is lines of help text: prose, or a layout that must be kept.
type block struct {
	text     string
	verbatim bool
}

// description splits the help at blank lines, and where indentation starts or ends.
func description(cmd *cobra.Command) (blocks []block) {
	text := cmd.Long
	if text == "" {
		if text = cmd.Short; !strings.HasSuffix(text, "?") {
			text += "."
		}
	}
	open := false
	for line := range strings.SplitSeq(text, "\n") {
		verbatim := strings.TrimLeft(line, " \t") != line || strings.Contains(line, "   ")
		switch last := len(blocks) - 1; {
		case strings.TrimSpace(line) == "":
			open = false
		case open && blocks[last].verbatim == verbatim:
			blocks[last].text += "\n" + line
		default:
			blocks, open = append(blocks, block{line, verbatim}), true
		}
	}
	return blocks
}

// example returns the examples without the indentation that --help gives them.
func example(cmd *cobra.Command) string {
	return strings.Trim(strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n"), "\n")
}

type option struct{ name, spelling, meaning string }

func options(cmd *cobra.Command) (all []option) {
	add := func(f *pflag.Flag) {
		if f.Hidden || f.Name == "help" {
			return
		}
		argument, meaning := pflag.UnquoteUsage(f)
		spelling := strings.TrimSpace("--" + f.Name + " " + argument)
		if f.Shorthand != "" {
			spelling = "-" + f.Shorthand + ", " + spelling
		}
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, f.DefValue) {
			meaning += " (default " + f.DefValue + ")"
		}
		all = append(all, option{"--" + f.Name, spelling, meaning})
	}
	cmd.LocalFlags().VisitAll(add)
	cmd.InheritedFlags().VisitAll(add)
	return all
}
