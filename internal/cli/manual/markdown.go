package manual

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// Markdown returns the reference of every command as one page.
func Markdown(root *cobra.Command) []byte {
	var b bytes.Buffer
	b.WriteString("# Commands\n\n<!-- Written by `go generate ./internal/cli/manual`. Edit the help texts in internal/cli. -->\n\n" +
		"Every command and flag, as `--help` and the man pages give them.\n")
	for _, cmd := range visible(root) {
		fmt.Fprintf(&b, "\n## %s\n\n```\n%s\n```\n", cmd.CommandPath(), synopsis(cmd))
		for _, part := range description(cmd) {
			if part.verbatim {
				fmt.Fprintf(&b, "\n```\n%s\n```\n", part.text)
			} else {
				fmt.Fprintf(&b, "\n%s\n", escapeMarkdown(part.text))
			}
		}
		if cmd.HasAvailableSubCommands() {
			b.WriteString("\n| Command | Purpose |\n|---|---|\n")
			for _, child := range children(cmd) {
				fmt.Fprintf(&b, "| [%s](#%s) | %s |\n", child.Name(), slug(child), cell(escapeMarkdown(child.Short)))
			}
		}
		for i, o := range options(cmd) {
			if i == 0 {
				b.WriteString("\n| Flag | Meaning |\n|---|---|\n")
			}
			fmt.Fprintf(&b, "| `%s` | %s |\n", cell(o.spelling), cell(escapeMarkdown(o.meaning)))
		}
		if cmd.HasExample() {
			fmt.Fprintf(&b, "\n```sh\n%s\n```\n", example(cmd))
		}
	}
	return b.Bytes()
}

var (
	cell   = strings.NewReplacer("|", `\|`, "\n", " ").Replace
	markup = strings.NewReplacer(`\`, `\\`, "*", `\*`, "<", `\<`, "~", `\~`)
)

// escapeMarkdown keeps text literal, except that backquotes still mark code.
func escapeMarkdown(text string) string {
	parts := strings.Split(text, "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = markup.Replace(parts[i])
	}
	return strings.Join(parts, "`")
}
