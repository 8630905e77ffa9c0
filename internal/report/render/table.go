package render

import (
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
)

// A table lines up rows of cells. A column that is empty in every row is left out.
type table struct {
	columns []column
	rows    []row
}

type column struct {
	title string
	// isText columns are set to the left, and give way when the page is too narrow.
	isText bool
}

func words(title string) column   { return column{title, true} }
func figures(title string) column { return column{title, false} }

type row struct {
	cells []string
	// notes go beneath the row.
	notes []string
}

func newTable(columns ...column) *table { return &table{columns: columns} }

func (t *table) add(texts ...string) {
	for i := range texts {
		texts[i] = termtext.Text(texts[i])
	}
	t.rows = append(t.rows, row{cells: texts})
}

// note adds lines beneath the latest row.
func (t *table) note(lines ...string) {
	last := &t.rows[len(t.rows)-1]
	for _, line := range lines {
		if line != "" {
			last.notes = append(last.notes, termtext.Text(line))
		}
	}
}

func (t *table) writeTo(p *page) {
	if len(t.rows) == 0 {
		return
	}
	widths := t.widths()
	titles := make([]string, len(t.columns))
	for i, c := range t.columns {
		titles[i] = c.title
	}
	p.blank()
	p.line(bold, t.join(titles, widths))
	const noteIndent = gap + gap
	for _, r := range t.rows {
		indented := slices.Clone(r.cells)
		indented[0] = gap + indented[0]
		p.line(normal, t.join(indented, widths))
		for _, note := range r.notes {
			p.line(faint, noteIndent+shorten(note, pageWidth-len(noteIndent)))
		}
	}
}

func (t *table) widths() []int {
	widths := make([]int, len(t.columns))
	total := -len(gap)
	for i, c := range t.columns {
		for _, r := range t.rows {
			widths[i] = max(widths[i], cells.StringWidth(r.cells[i]))
		}
		if i == 0 {
			widths[i] += len(gap)
		}
		if widths[i] > 0 {
			widths[i] = max(widths[i], cells.StringWidth(c.title))
			total += widths[i] + len(gap)
		}
	}
	const narrowest = 8
	for total > pageWidth {
		widest := 0
		for i, c := range t.columns {
			if c.isText && widths[i] > widths[widest] {
				widest = i
			}
		}
		if widths[widest] <= narrowest {
			break
		}
		step := max(1, (total-pageWidth)/4)
		step = min(step, widths[widest]-narrowest)
		widths[widest] -= step
		total -= step
	}
	return widths
}

func (t *table) join(texts []string, widths []int) string {
	var parts []string
	for i, text := range texts {
		switch {
		case widths[i] == 0:
		case t.columns[i].isText:
			parts = append(parts, cells.FillRight(shorten(text, widths[i]), widths[i]))
		default:
			parts = append(parts, cells.FillLeft(text, widths[i]))
		}
	}
	return strings.Join(parts, gap)
}
