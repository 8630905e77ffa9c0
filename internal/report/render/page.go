package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
)

const (
	pageWidth = termtext.PageWidth
	gap       = "  "
)

var cells = termtext.Cells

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

func (p *page) height() int { return strings.Count(p.text.String(), "\n") }

func (p *page) blank() { p.text.WriteByte('\n') }

// paragraph wraps text, and lines it up after label.
func (p *page) paragraph(look style, label, text string) {
	words, room := strings.Fields(text), pageWidth-cells.StringWidth(label)
	for i, word := range words {
		words[i] = shorten(termtext.Text(word), room)
	}
	for _, line := range termtext.Wrap(label, strings.Join(words, " ")) {
		p.line(look, line)
	}
}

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
