package manual

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// Markdown returns the reference of every command as one page.
func Markdown(root *cobra.Command) []byte {
	var b bytes.Buffer
	b.WriteString("# Commands\n\n<!-- Written by `go generate ./internal/cli/manual`. Edit the help texts in internal/cli. -->\n\n" +
		"Every command and flag, as `--help` and the man pages give them.\n")
	shared := sharedOptions(root)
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
		var own []option
		var names []string
		for _, o := range options(cmd) {
			if slices.Contains(shared, o) {
				names = append(names, "`"+o.name+"`")
			} else {
				own = append(own, o)
			}
		}
		writeOptions(&b, own)
		if names != nil {
			fmt.Fprintf(&b, "\n[Shared flags](#shared-flags): %s\n", strings.Join(names, ", "))
		}
		if cmd.HasExample() {
			fmt.Fprintf(&b, "\n```sh\n%s\n```\n", example(cmd))
		}
	}
	b.WriteString("\n## Shared flags\n")
	writeOptions(&b, shared)
	return b.Bytes()
}

// sharedOptions returns the flags that read alike in several commands, one version for each name.
func sharedOptions(root *cobra.Command) (shared []option) {
	uses := map[option]int{}
	commonest := map[string]option{}
	for _, cmd := range visible(root) {
		for _, o := range options(cmd) {
			if uses[o]++; uses[o] > uses[commonest[o.name]] {
				commonest[o.name] = o
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(commonest)) {
		if o := commonest[name]; uses[o] > 1 {
			shared = append(shared, o)
		}
	}
	return shared
}

func writeOptions(b *bytes.Buffer, options []option) {
	if len(options) > 0 {
		b.WriteString("\n| Flag | Meaning |\n|---|---|\n")
	}
	for _, o := range options {
		fmt.Fprintf(b, "| `%s` | %s |\n", cell(o.spelling), cell(escapeMarkdown(o.meaning)))
	}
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
