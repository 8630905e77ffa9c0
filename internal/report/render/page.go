package render

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
)

const (
	pageWidth = 100
	gap       = "  "
)

// cells measures text the same in every locale, where the library's default would not.
var cells = &runewidth.Condition{StrictEmojiNeutral: true}

// A style is a terminal's code for a look.
type style string

const (
	normal style = ""
	bold   style = "1"
	faint  style = "2"
	yellow style = "33"
)

// A page collects lines for a terminal. All text passes through it, and leaves it harmless and
// no wider than the page.
type page struct {
	text   strings.Builder
	colour bool
}

func (p *page) line(look style, text string) {
	text = strings.TrimRight(cells.Truncate(termtext.Text(text), pageWidth, "…"), " ")
	if p.colour && look != normal {
		text = "\x1b[" + string(look) + "m" + text + "\x1b[0m"
	}
	p.text.WriteString(text + "\n")
}

func (p *page) blank() { p.text.WriteByte('\n') }

// paragraph wraps text, and lines it up after label.
func (p *page) paragraph(look style, label, text string) {
	indent := cells.StringWidth(label)
	line, room := label, pageWidth-indent
	for i, word := range unbroken(text) {
		word = shorten(termtext.Text(word), room)
		switch {
		case i == 0:
			line += word
		case cells.StringWidth(line)+1+cells.StringWidth(word) > pageWidth:
			p.line(look, line)
			line = strings.Repeat(" ", indent) + word
		default:
			line += " " + word
		}
	}
	p.line(look, line)
}

// unbroken splits text into words, and keeps each unit with its number.
func unbroken(text string) (words []string) {
	for word := range strings.FieldsSeq(text) {
		if len(words) > 0 && slices.Contains(unitNames, strings.TrimRight(word, ",.;:)")) {
			words[len(words)-1] += " " + word
		} else {
			words = append(words, word)
		}
	}
	return words
}

var unitNames = []string{"ns", "µs", "ms", "s", "B", "KiB", "MiB", "GiB"}

// more says that a list goes on.
func (p *page) more(n int) {
	if n > 0 {
		p.line(faint, fmt.Sprintf("%s%d more: see --top", gap, n))
	}
}

func (p *page) writeTo(w io.Writer) error {
	_, err := io.WriteString(w, p.text.String())
	return err
}

// shorten takes out the middle of text, since both ends of a path or a symbol say the most.
func shorten(text string, width int) string {
	full := cells.StringWidth(text)
	if full <= width {
		return text
	}
	width = max(width, 3)
	head := cells.Truncate(text, (width-1)/3, "")
	return head + "…" + cells.TruncateLeft(text, full-(width-1-cells.StringWidth(head)), "")
}
