package termtext

import (
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"
)

// PageWidth is the width of every report, in cells.
const PageWidth = 100

// Cells measures text the same in every locale, where the library's default would not.
var Cells = &runewidth.Condition{StrictEmojiNeutral: true}

// Wrap makes text harmless and breaks it into lines that fit the page. The first begins with
// label, and the others line up after it. A word that is wider than the page stays whole.
func Wrap(label, text string) (lines []string) {
	line, indent := label, strings.Repeat(" ", Cells.StringWidth(label))
	for i, word := range unbroken(text) {
		switch word = Text(word); {
		case i == 0:
			line += word
		case Cells.StringWidth(line)+1+Cells.StringWidth(word) > PageWidth:
			lines, line = append(lines, line), indent+word
		default:
			line += " " + word
		}
	}
	return append(lines, strings.TrimRight(line, " "))
}

// Paragraph is Wrap's lines, each ending in a newline.
func Paragraph(label, text string) string { return strings.Join(Wrap(label, text), "\n") + "\n" }

var unitNames = []string{"ns", "µs", "ms", "s", "B", "KiB", "MiB", "GiB"}

// unbroken splits text into words. A unit stays with its number, and a command in backticks stays
// whole, to be pasted.
func unbroken(text string) (words []string) {
	paired, quoted := strings.Count(text, "`")%2 == 0, false
	for word := range strings.FieldsSeq(text) {
		if len(words) > 0 && (quoted || slices.Contains(unitNames, strings.TrimRight(word, ",.;:)"))) {
			words[len(words)-1] += " " + word
		} else {
			words = append(words, word)
		}
		quoted = paired && quoted != (strings.Count(word, "`")%2 == 1)
	}
	return words
}
