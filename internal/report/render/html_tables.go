package render

import (
	"fmt"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/toll"
)

// mostHTMLRows keeps a page of 10,000 threads quick to open.
const mostHTMLRows = 500

type htmlTable struct {
	ID, Title string
	Columns   []string
	Rows      [][]htmlCell
	More      int
}

// An htmlCell is sorted by Value if it is a figure, and by Text if not. A figure without text was not seen.
type htmlCell struct {
	Text     string
	IsFigure bool
	Value    float64
}

func textCell(text string) htmlCell { return htmlCell{Text: text} }

func figureCell[N int | int64 | float64](text string, value N) htmlCell {
	return htmlCell{text, true, float64(value)}
}

func countCell(n int64, estimated bool) htmlCell {
	return figureCell(about(estimated, units.Count(n)), n)
}

func (s scale) tollCell(ns float64) htmlCell { return figureCell(s.toll(ns), ns) }

func (s scale) timeCell(ns *int64, estimated bool) htmlCell {
	return figureCell(about(estimated, s.seenTime(ns)), profile.Value(ns))
}

// compact drops the columns that are empty in every row.
func (t htmlTable) compact() htmlTable {
	out := htmlTable{ID: t.ID, Title: t.Title, More: t.More, Rows: make([][]htmlCell, len(t.Rows))}
	for c, title := range t.Columns {
		used := false
		for _, row := range t.Rows {
			used = used || row[c].Text != ""
		}
		if used {
			out.Columns = append(out.Columns, title)
			for r, row := range t.Rows {
				out.Rows[r] = append(out.Rows[r], row[c])
			}
		}
	}
	return out
}

func (s scale) htmlTables(top int) (tables []htmlTable) {
	all := []htmlTable{s.kindsTable(), s.callsTable(top)}
	for _, kind := range profile.Kinds {
		all = append(all, s.linesTable(kind, top))
	}
	for _, t := range append(all, s.threadsTable(top)) {
		if len(t.Rows) > 0 {
			tables = append(tables, t.compact())
		}
	}
	return tables
}

func (s scale) kindsTable() htmlTable {
	t := htmlTable{ID: "kinds", Title: "Kinds", Columns: []string{"kind", "count", s.rateTitle(), "of which"}}
	const most = 12
	for _, kind := range profile.Kinds {
		row := []htmlCell{textCell(kindTitles[kind]), figureCell(notSeen, -1), figureCell("", -1), textCell("")}
		if n, seen := s.p.Totals.Total(kind); seen {
			row = []htmlCell{row[0], countCell(n, false), figureCell(s.rate(n), n), textCell(s.breakdown(kind, most))}
		}
		t.Rows = append(t.Rows, row)
	}
	if n, breakdown := s.ringOps(most); n > 0 {
		t.Rows = append(t.Rows, []htmlCell{textCell("io_uring operations"), countCell(n, false), figureCell(s.rate(n), n), textCell(breakdown)})
	}
	return t
}

func (s scale) callsTable(top int) htmlTable {
	calls, more := first(callsOf(&s.p.Totals, s.p.Prices), top, mostHTMLRows)
	t := htmlTable{ID: "syscalls", Title: "Syscalls", More: more,
		Columns: []string{"call", "count", s.rateTitle(), "toll", "waiting", "longest", "moved", "errors", "notes"}}
	background := backgroundCalls(s.p)
	for i := range calls {
		call := &calls[i]
		moved := ""
		if call.Bytes > 0 {
			moved = units.Bytes(float64(call.Bytes))
		}
		t.Rows = append(t.Rows, []htmlCell{
			textCell(callName(call)), countCell(call.Count, false), figureCell(s.rate(call.Count), call.Count),
			s.tollCell(toll.Syscall(call, s.p.Prices)), s.timeCell(call.WaitNS, false), scale{}.timeCell(call.MaxNS, false),
			figureCell(moved, call.Bytes), figureCell(nonZero(call.Errors), call.Errors), textCell(listed("; ", callNotes(call, background[call.Name])...)),
		})
	}
	return t
}

func (s scale) linesTable(kind profile.Kind, top int) htmlTable {
	lines, more := first(linesOf(s.p, kind), top, mostHTMLRows)
	t := htmlTable{ID: string(kind) + "-lines", Title: fmt.Sprintf("Lines behind %s", strings.ToLower(kindTitles[kind])), More: more,
		Columns: []string{"line", "crossing", "count", s.rateTitle(), "toll", "waiting", "notes"}}
	for _, l := range lines {
		t.Rows = append(t.Rows, []htmlCell{
			textCell(l.place()), textCell(l.name()), countCell(l.count, l.estimated), figureCell(about(l.estimated, s.rate(l.count)), l.count),
			s.tollCell(l.tollNS), s.timeCell(l.waitNS, l.estimated), textCell(l.detail()),
		})
	}
	return t
}

func (s scale) threadsTable(top int) htmlTable {
	threads, more := first(threadsOf(s.p), top, mostHTMLRows)
	t := htmlTable{ID: "threads", Title: "Threads", More: more, Columns: []string{"thread", "tid"}}
	for _, kind := range profile.Kinds {
		t.Columns = append(t.Columns, strings.ToLower(kindTitles[kind]))
	}
	t.Columns = append(t.Columns, "toll", "user code", "waiting", "runnable")
	for _, thread := range threads {
		row := []htmlCell{textCell(thread.Name), figureCell(threadID(thread), thread.TID)}
		for _, kind := range profile.Kinds {
			cell := figureCell("", -1)
			if n, seen := thread.Total(kind); seen {
				cell = countCell(n, false)
			}
			row = append(row, cell)
		}
		var user, waiting, runnable *int64
		if split := toll.SplitOf(&thread.Counts, s.p.Prices); split != nil {
			user, waiting, runnable = new(int64(split.UserNS)), &thread.Time.BlockedNS, &thread.Time.RunnableNS
		}
		t.Rows = append(t.Rows, append(row, s.tollCell(toll.Of(&thread.Counts, s.p.Prices).NS()),
			s.timeCell(user, true), s.timeCell(waiting, false), s.timeCell(runnable, false)))
	}
	return t
}
