package manual

import (
	"bytes"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"
)

// ManPages returns a page for each command, by file name, such as "ringtoll-why.1".
func ManPages(root *cobra.Command, version string, date time.Time) map[string][]byte {
	pages := map[string][]byte{}
	for _, cmd := range visible(root) {
		pages[slug(cmd)+".1"] = manPage(cmd, version, date)
	}
	return pages
}

func manPage(cmd *cobra.Command, version string, date time.Time) []byte {
	var b bytes.Buffer
	fmt.Fprintf(&b, ".TH %s 1 %s \"%s %s\" \"User Commands\"\n.nh\n.ad l\n", strings.ToUpper(slug(cmd)), date.Format(time.DateOnly), cmd.Root().Name(), version)
	fmt.Fprintf(&b, ".SH NAME\n%s \\- %s\n", roff(slug(cmd)), roff(cmd.Short))
	fmt.Fprintf(&b, ".SH SYNOPSIS\n%s\n.SH DESCRIPTION\n", roff(synopsis(cmd)))
	for i, part := range description(cmd) {
		if i > 0 {
			b.WriteString(".PP\n")
		}
		if part.verbatim {
			fmt.Fprintf(&b, ".EX\n%s\n.EE\n", roff(part.text))
		} else {
			fmt.Fprintln(&b, roff(part.text))
		}
	}
	for i, child := range children(cmd) {
		if i == 0 {
			b.WriteString(".SH COMMANDS\n")
		}
		fmt.Fprintf(&b, ".TP\n.BR %s (1)\n%s\n", roff(slug(child)), roff(child.Short))
	}
	for i, o := range options(cmd) {
		if i == 0 {
			b.WriteString(".SH OPTIONS\n")
		}
		fmt.Fprintf(&b, ".TP\n\\fB%s\\fR\n%s\n", roff(o.spelling), roff(o.meaning))
	}
	if cmd.HasExample() {
		fmt.Fprintf(&b, ".SH EXAMPLES\n.EX\n%s\n.EE\n", roff(example(cmd)))
	}
	if cmd.HasParent() {
		fmt.Fprintf(&b, ".SH SEE ALSO\n.BR %s (1)\n", roff(slug(cmd.Parent())))
	}
	return b.Bytes()
}

// roffNames has the characters that roff would act on, or set as something that
// cannot be pasted into a shell.
var roffNames = map[rune]string{'\\': `\e`, '-': `\-`, '\'': `\(aq`, '`': `\(ga`, '~': `\(ti`, '^': `\(ha`}

func roff(text string) string {
	var b strings.Builder
	previous := '\n'
	for _, r := range text {
		switch {
		case roffNames[r] != "":
			b.WriteString(roffNames[r])
		case r == '.' && previous == '\n':
			b.WriteString(`\&.`)
		case r > unicode.MaxASCII:
			fmt.Fprintf(&b, `\[u%04X]`, r)
		default:
			b.WriteRune(r)
		}
		previous = r
	}
	return b.String()
}
