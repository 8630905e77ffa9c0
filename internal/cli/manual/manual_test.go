package manual

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"

	"github.com/ringtoll/ringtoll/internal/cli"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

func TestCommandsPageIsCurrent(t *testing.T) {
	page, err := os.ReadFile("../../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(page), string(Markdown(cli.NewRoot()))); diff != "" {
		t.Errorf("docs/commands.md is stale: run go generate ./internal/cli/manual\n%s", diff)
	}
}

const awkward = `.dot 'quote \back *star* <tag> ~5 µs --flag`

func sample() *cobra.Command {
	run := func(*cobra.Command, []string) {}
	child := &cobra.Command{Use: "child", Short: "A child", Long: awkward + "\n  kept   apart", Run: run}
	child.Flags().StringP("mode", "m", "a", "`a|b`, as in a|b")
	child.Flags().Bool("secret", false, "")
	_ = child.Flags().MarkHidden("secret")
	root := &cobra.Command{Use: "tool", Short: "A tool"}
	root.AddCommand(child, &cobra.Command{Use: "secret", Hidden: true, Run: run})
	return root
}

func wantAll(t *testing.T, page string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(page, part) || strings.Contains(page, "secret") {
			t.Errorf("want %q, and nothing hidden, in:\n%s", part, page)
		}
	}
}

func TestMarkdownKeepsTextLiteral(t *testing.T) {
	wantAll(t, string(Markdown(sample())), `\\back \*star\* \<tag> \~5`, "```\n  kept   apart\n```",
		"[child](#tool-child)", "| `-m, --mode a\\|b` | a\\|b, as in a\\|b (default a) |")
}

// typeset returns a man page as a reader sees it.
func typeset(t *testing.T, page []byte) string {
	cmd := exec.Command(testenv.Program(t, "groff", "groff-base"), "-man", "-Tutf8", "-ww", "-P-cbou", "-rLL=200n")
	cmd.Stdin = bytes.NewReader(page)
	result := testenv.Run(t, cmd)
	if result.Status != 0 || result.Stderr != "" {
		t.Errorf("groff: %s\n%s", result.Stderr, page)
	}
	return result.Stdout
}

func TestManPagesTypeset(t *testing.T) {
	date := time.Unix(0, 0)
	wantAll(t, typeset(t, ManPages(sample(), "1", date)["tool-child.1"]), awkward, "kept   apart", "-m, --mode a|b", "tool(1)")
	root := cli.NewRoot()
	pages := ManPages(root, "1", date)
	for _, cmd := range visible(root) {
		if text := typeset(t, pages[slug(cmd)+".1"]); !strings.Contains(text, synopsis(cmd)) {
			t.Errorf("no synopsis in:\n%s", text)
		}
	}
}
