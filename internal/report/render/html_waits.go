package render

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/toll"
	"github.com/ringtoll/ringtoll/internal/report/advise"
)

// leadingTables say who pays and who is waited for, and so stand before the stacks.
func (s scale) leadingTables(top int) (tables []htmlTable) {
	var all []htmlTable
	if s.p.Target.Host {
		processes := toll.Processes(s.p)
		all = append(all, s.rankingTable("Processes", processes, top),
			s.rankingTable("Units", grouped(processes, func(p *toll.Process) string { return toll.UnitOf(p.Cgroup) }), top),
			s.rankingTable("Cgroups", grouped(processes, func(p *toll.Process) string { return p.Cgroup }), top))
	}
	for _, t := range append(all, s.peersTable(top), s.heldTable(top)) {
		if len(t.Rows) > 0 {
			tables = append(tables, t.compact())
		}
	}
	return tables
}

func (s scale) rankingTable(title string, all []toll.Process, top int) htmlTable {
	shown, more := first(all, top, mostHTMLRows)
	t := htmlTable{ID: strings.ToLower(title), Title: title, More: more, Columns: []string{"name", "pid", "toll", "held up", "container", "cgroup"}}
	for _, p := range shown {
		pid := ""
		if p.PID != 0 {
			pid = strconv.Itoa(p.PID)
		}
		t.Rows = append(t.Rows, []htmlCell{
			textCell(p.Name), figureCell(pid, p.PID), s.tollCell(float64(p.TollNS)), s.timeCell(p.HeldNS, false), textCell(p.Container), textCell(p.Cgroup),
		})
	}
	return t
}

func (s scale) peersTable(top int) htmlTable {
	peers, more := first(s.p.Peers, top, mostHTMLRows)
	t := htmlTable{ID: "peers", Title: "Peers", More: more, Columns: []string{"address", "process", "exchanges", "waiting", "p50", "p99", "line"}}
	for i := range peers {
		p := &peers[i]
		t.Rows = append(t.Rows, []htmlCell{
			textCell(p.Address), textCell(p.Process), countCell(p.Exchanges, false), s.timeCell(&p.WaitNS, false),
			figureCell(about(true, units.Duration(p.P50NS)), p.P50NS), figureCell(about(true, units.Duration(p.P99NS)), p.P99NS), textCell(advise.Where(p.Place)),
		})
	}
	return t
}

// heldTable leaves out the lines with less than a thousandth of the first one's waiting.
func (s scale) heldTable(top int) htmlTable {
	const leastPart = 1000
	held := slices.Concat(linesOf(s.p, profile.KindSyscall), linesOf(s.p, profile.KindFault))
	slices.SortStableFunc(held, func(a, b *line) int { return cmp.Compare(b.heldNS, a.heldNS) })
	if end := slices.IndexFunc(held, func(l *line) bool { return l.heldNS <= held[0].heldNS/leastPart || l.heldNS <= 0 }); end >= 0 {
		held = held[:end]
	}
	shown, more := first(held, top, mostHTMLRows)
	t := htmlTable{ID: "held", Title: "Held up", More: more, Columns: []string{"line", "call", "by", "waiting", "notes"}}
	for _, l := range shown {
		reason := byCount(l.reasons)[0]
		t.Rows = append(t.Rows, []htmlCell{
			textCell(l.place()), textCell(crossing(l.commonest.Kind, l.name())), textCell(advise.ReasonName(reason)),
			s.timeCell(&l.heldNS, l.estimated), textCell(listed("; ", l.actsOn(), l.wokenBy(reason))),
		})
	}
	return t
}
