package render

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/toll"
)

// leadingTables say who pays and who is waited for, and so stand before the stacks.
func (s scale) leadingTables(top int) (tables []htmlTable) {
	for _, t := range []htmlTable{s.processesTable(top), s.peersTable(top), s.heldTable(top)} {
		if len(t.Rows) > 0 {
			tables = append(tables, t.compact())
		}
	}
	return tables
}

func (s scale) processesTable(top int) htmlTable {
	t := htmlTable{ID: "processes", Title: "Processes", Columns: []string{"process", "pid", "toll", "held up", "container", "cgroup"}}
	if !s.p.Target.Host {
		return t
	}
	var processes []toll.Process
	processes, t.More = first(toll.Processes(s.p), top, mostHTMLRows)
	for _, p := range processes {
		pid := "ended"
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
			figureCell(about(true, units.Duration(p.P50NS)), p.P50NS), figureCell(about(true, units.Duration(p.P99NS)), p.P99NS), textCell(placeName(p.Place)),
		})
	}
	return t
}

// heldTable has a row for each line, call and thing owed, with what ended most of its waiting.
func (s scale) heldTable(top int) htmlTable {
	type held struct {
		names     [3]string
		ns        int64
		estimated bool
		waker     profile.Waker
	}
	var rows []*held
	byNames := map[[3]string]*held{}
	for i := range s.p.Sites {
		site := &s.p.Sites[i]
		if site.Kind != profile.KindSwitch || site.HeldNS <= 0 {
			continue
		}
		names := [3]string{cmp.Or(placeName(site.Place()), "(no stack)"), site.Name, site.Reason}
		if byNames[names] == nil {
			byNames[names] = &held{names: names}
			rows = append(rows, byNames[names])
		}
		row := byNames[names]
		row.ns, row.estimated = row.ns+site.HeldNS, row.estimated || site.Estimated
		if len(site.WokenBy) > 0 && site.WokenBy[0].WaitNS > row.waker.WaitNS {
			row.waker = site.WokenBy[0]
		}
	}
	slices.SortStableFunc(rows, func(a, b *held) int { return cmp.Compare(b.ns, a.ns) })
	rows, more := first(rows, top, mostHTMLRows)
	t := htmlTable{ID: "held", Title: "Held up", More: more, Columns: []string{"line", "call", "owed", "held up", "woken by"}}
	for _, row := range rows {
		waker := ""
		if row.waker.By != "" {
			waker = wakerName(&row.waker)
		}
		t.Rows = append(t.Rows, []htmlCell{
			textCell(row.names[0]), textCell(row.names[1]), textCell(row.names[2]), s.timeCell(&row.ns, row.estimated), textCell(waker),
		})
	}
	return t
}
