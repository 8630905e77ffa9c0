package top

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/toll"
	"github.com/ringtoll/ringtoll/internal/profile/window"
)

// A view is one way to split the crossings. Its key is its number, counted from 1.
type view int

const (
	threads view = iota
	calls
	lines
	peers
	stalls
	processes
	cgroups
	services
	stacks // has no key
)

// beneath is where Enter leads from each view.
var beneath = map[view]view{services: processes, cgroups: processes, processes: calls, threads: calls, calls: lines, lines: stacks}

var viewNames = []string{"threads", "calls", "lines", "peers", "stalls", "processes", "cgroups", "units", "stacks"}

// A scope narrows a view to what was chosen on the way down. Its zero value is everything, and
// each row is identified by the scope that choosing it gives.
type scope struct {
	// On a host, group is the view in which owner was chosen.
	group view
	owner window.Owner

	// byThread is needed because the row of ended threads has no id.
	byThread bool
	tid      int
	thread   string
	kind     profile.Kind
	name     string
	place    string
	stack    string
}

// A column holds an amount for each second.
type column struct {
	title string
	// timed is set when the amount is nanoseconds, which are shown as a share of a CPU or thread.
	timed, modelled bool
	// length is set when it holds no amount, but how long something took.
	length bool
}

var (
	rateColumn = column{title: "RATE/s"}
	tollColumn = column{title: "TOLL", timed: true, modelled: true}
	waitColumn = column{title: "WAIT", timed: true}

	heldColumn = column{title: "HELD", timed: true}

	groupColumns = []column{tollColumn, heldColumn, {title: "RUNQ", timed: true}, {title: "CALL/s"}}
	columns      = map[view][]column{
		processes: groupColumns, cgroups: groupColumns, services: groupColumns,
		peers:   {waitColumn, rateColumn, {title: "P50", length: true, modelled: true}, {title: "P99", length: true, modelled: true}},
		stalls:  {{title: "LENGTH", length: true}, {title: "AT", length: true}},
		threads: {{title: "CALL/s"}, {title: "FAULT/s"}, {title: "INTR/s"}, {title: "SWTCH/s"}, {title: "SIG/s"}, tollColumn},
		calls:   {rateColumn, {title: "ERR/s"}, tollColumn, waitColumn},
		lines:   {rateColumn, tollColumn, waitColumn, heldColumn},
		stacks:  {rateColumn, tollColumn, waitColumn, heldColumn},
	}
)

// unseen stands for a figure that the backend cannot see, or that a row does not have.
var unseen = math.NaN()

type row struct {
	scope scope
	label string
	// note stands beneath the table while the row is chosen.
	note      string
	values    []float64 // by column
	estimated bool
	stack     []profile.Frame
	// history is the sort column in each window, oldest first.
	history []float64
}

func (c column) format(value float64, estimated bool) string {
	switch {
	case math.IsNaN(value):
		return "-"
	case value == 0:
		return "0"
	}
	text := units.Short(value)
	if c.timed {
		text = units.Percent(value / 1e9)
	} else if c.length {
		text = strings.ReplaceAll(units.Duration(value), " ", "")
	}
	if estimated || c.modelled {
		return about(text)
	}
	return text
}

// about marks a figure as an estimate, unless it is a bound already.
func about(figure string) string {
	if figure[0] == '<' {
		return figure
	}
	return "~" + figure
}

func (c column) shown(value float64, w *profile.Profile) float64 {
	if c.length {
		return value
	}
	return perSecond(value, w)
}

// table returns the rows of the last of some consecutive windows, highest in column sortBy first.
// A row that has fallen silent stays, at zero, for as long as it is in any of them.
func table(windows []*profile.Profile, v view, within scope, sortBy int) []row {
	var rows []row
	index := map[scope]int{}
	for i, w := range windows {
		for _, r := range rowsOf(w, v, within) {
			at, ok := index[r.scope]
			if !ok {
				at, index[r.scope] = len(rows), len(rows)
				rows = append(rows, row{scope: r.scope, label: r.label, note: r.note, stack: r.stack, history: make([]float64, len(windows))})
				for _, value := range r.values {
					rows[at].values = append(rows[at].values, value*0) // keeps unseen
				}
			}
			sum := &rows[at]
			if !math.IsNaN(r.values[sortBy]) {
				sum.history[i] += columns[v][sortBy].shown(r.values[sortBy], w)
			}
			if i == len(windows)-1 {
				sum.estimated = sum.estimated || r.estimated
				for c, value := range r.values {
					sum.values[c] += columns[v][c].shown(value, w)
				}
			}
		}
	}
	slices.SortStableFunc(rows, func(a, b row) int {
		return cmp.Or(cmp.Compare(b.values[sortBy], a.values[sortBy]), cmp.Compare(slices.Max(b.history), slices.Max(a.history)),
			cmp.Compare(a.label, b.label))
	})
	return rows
}

func perSecond(amount float64, w *profile.Profile) float64 {
	return amount * 1e9 / float64(max(w.DurationNS, 1))
}

// rowsOf returns amounts, not yet rates. Rows of the same scope are to be added up.
func rowsOf(w *profile.Profile, v view, within scope) []row {
	switch v {
	case threads:
		return threadRows(w, within)
	case processes, cgroups, services:
		return groupRows(w, v, within)
	case peers:
		return peerRows(w)
	case stalls:
		return stallRows(w, within)
	case calls:
		return callRows(w, within)
	}
	return siteRows(w, v, within)
}

func (s *scope) holds(t *profile.Thread) bool {
	isThread := t.TID == s.tid && (s.tid != 0 || t.Name == s.thread)
	return (s.owner.PID == 0 || t.PID == s.owner.PID) && (!s.byThread || isThread)
}

func threadRows(w *profile.Profile, within scope) (rows []row) {
	for i := range w.Threads {
		t := &w.Threads[i]
		if !within.holds(t) {
			continue
		}
		r := row{scope: within, label: t.Name}
		r.scope.byThread, r.scope.tid, r.scope.thread = true, t.TID, t.Name
		if w.Target.Host && within.owner.PID == 0 {
			r.scope.group, r.scope.owner = processes, window.Owner{PID: t.PID, Process: t.Process}
		}
		if t.TID != 0 {
			r.label = fmt.Sprintf("%s (%d)", t.Name, t.TID)
		}
		for _, kind := range profile.Kinds {
			r.values = append(r.values, totalOf(&t.Counts, kind))
		}
		r.values = append(r.values, toll.Of(&t.Counts, w.Prices).NS())
		rows = append(rows, r)
	}
	return rows
}

func totalOf(c *profile.Counts, kind profile.Kind) float64 {
	if n, seen := c.Total(kind); seen {
		return float64(n)
	}
	return unseen
}

func figure(n *int64) float64 {
	if n == nil {
		return unseen
	}
	return float64(*n)
}

func callRows(w *profile.Profile, within scope) (rows []row) {
	c := &w.Totals
	if within.byThread || within.owner.PID != 0 {
		c = &profile.Counts{}
		for i := range w.Threads {
			if within.holds(&w.Threads[i]) {
				c.Add(&w.Threads[i].Counts)
			}
		}
	}
	add := func(kind profile.Kind, name string, count int64, failed, toll, wait float64) {
		if count > 0 || wait > 0 {
			within.kind, within.name = kind, name
			rows = append(rows, row{scope: within, label: crossingLabel(kind, name), values: []float64{float64(count), failed, toll, wait}})
		}
	}
	for i := range c.Syscalls {
		call := &c.Syscalls[i]
		add(profile.KindSyscall, call.Name, call.Count, float64(call.Errors), toll.Syscall(call, w.Prices), figure(call.WaitNS))
	}
	if f := c.Faults; f != nil {
		add(profile.KindFault, "minor", f.Minor, unseen, float64(f.Minor)*w.Prices.FaultNS, unseen)
		add(profile.KindFault, "major", f.Major, unseen, float64(f.Major)*w.Prices.FaultNS, unseen)
	}
	for _, interrupt := range c.Interrupts {
		add(profile.KindInterrupt, interrupt.Name, interrupt.Count, unseen, float64(interrupt.NS), unseen)
	}
	if s := c.Switches; s != nil {
		add(profile.KindSwitch, voluntary, s.Voluntary, unseen, unseen, unseen)
		add(profile.KindSwitch, "involuntary", s.Involuntary, unseen, unseen, unseen)
	}
	for _, signal := range c.Signals {
		add(profile.KindSignal, signal.Name, signal.Count, unseen, unseen, unseen)
	}
	return rows
}

// voluntary stands for every site of a switch, since those are named after the call that blocked.
const voluntary = "voluntary"

func crossingLabel(kind profile.Kind, name string) string {
	if kind == profile.KindSyscall {
		return name
	}
	return string(kind) + ":" + name
}

func siteRows(w *profile.Profile, v view, within scope) (rows []row) {
	for i := range w.Sites {
		site := &w.Sites[i]
		named := site.Name == within.name || site.Kind == profile.KindSwitch && within.name == voluntary
		if within.kind != "" && (site.Kind != within.kind || !named) {
			continue
		}
		r := row{scope: within, estimated: site.Estimated}
		r.scope.kind, r.scope.name, r.scope.place = site.Kind, site.Name, placeOf(site)
		r.label = crossingLabel(site.Kind, site.Name) + "  " + r.scope.place
		if v == stacks {
			if r.scope.place != within.place {
				continue
			}
			r.scope.stack, r.stack, r.label = window.StackKey(site), site.Stack, callersOf(site)
		}
		r.values = []float64{float64(site.Count), toll.Site(site, w.Prices), figure(site.WaitNS), float64(site.HeldNS)}
		if site.Idle == nil {
			r.values[3] = unseen
		}
		if site.Kind == profile.KindSwitch || site.Kind == profile.KindSignal {
			r.values[1] = unseen
		}
		if within.byThread && within.tid != 0 {
			// Sites know their threads by name alone, and only by count.
			share := float64(site.Threads[within.thread]) / float64(max(site.Count, 1))
			if share == 0 {
				continue
			}
			for c := range r.values {
				r.values[c] *= share
			}
			r.estimated = r.estimated || share < 1
		}
		rows = append(rows, r)
	}
	return rows
}

func placeOf(site *profile.Site) string {
	switch {
	case site.Background:
		return "(Go runtime)"
	case site.Function == "":
		return "(unknown)"
	}
	return frameText(profile.Frame{Function: site.Function, File: site.File, Line: site.Line})
}

func frameText(frame profile.Frame) string {
	if frame.File == "" {
		return frame.Function
	}
	return fmt.Sprintf("%s %s:%d", frame.Function, path.Base(frame.File), frame.Line)
}

// callersOf names a stack from the site's own line outward, which is where stacks of one line differ.
func callersOf(site *profile.Site) (text string) {
	from := max(slices.IndexFunc(site.Stack, func(f profile.Frame) bool { return f.Function == site.Function }), 0)
	for i, frame := range site.Stack[from:] {
		if i > 0 {
			text += " < "
		}
		text += frame.Function
	}
	return cmp.Or(text, "(no stack)")
}
