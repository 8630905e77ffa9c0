package trace

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/event"
)

// A summary counts calls by name.
type summary map[summaryKey]*summaryRow

type summaryKey struct {
	name string
	abi  abi.ABI
}

type summaryRow struct {
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Calls  int64  `json:"calls"`
	Errors int64  `json:"errors"`
	NS     int64  `json:"duration_ns"`
}

// mostRows bounds memory against a program that makes up numbers.
const mostRows = 4096

func (s summary) add(c *event.Call) {
	key := summaryKey{c.Name, c.ABI}
	row := s[key]
	if row == nil && len(s) >= mostRows && strings.HasPrefix(c.Name, "syscall_") {
		key = summaryKey{profile.OtherSyscalls, abi.Native}
		row = s[key]
	}
	if row == nil {
		if row = (&summaryRow{Kind: "summary", Name: key.name}); key.abi != abi.Native {
			row.Name += "@" + key.abi.String()
		}
		s[key] = row
	}
	row.Calls++
	if row.NS += c.DurationNS; !c.Unfinished && !c.Succeeded() && !abi.IsRestart(c.Ret) {
		row.Errors++
	}
}

// SummaryOrders are the ways to sort a summary, of which the first is the default.
var SummaryOrders = []string{"time", "calls", "errors", "name"}

func (s summary) rows(order string) []*summaryRow {
	weight := func(row *summaryRow) int64 {
		switch order {
		case "calls":
			return row.Calls
		case "errors":
			return row.Errors
		case "name":
			return 0
		}
		return row.NS
	}
	return slices.SortedFunc(maps.Values(s), func(a, b *summaryRow) int {
		return cmp.Or(cmp.Compare(weight(b), weight(a)), cmp.Compare(a.Name, b.Name))
	})
}

// summaryTable has the columns that scripts written for strace -c expect.
func summaryTable(rows []*summaryRow, lost int64) []byte {
	total := &summaryRow{Name: "total"}
	for _, row := range rows {
		total.Calls, total.Errors, total.NS = total.Calls+row.Calls, total.Errors+row.Errors, total.NS+row.NS
	}
	const columns = "%6s %11s %11s %9s %9s %s\n"
	line := func(b []byte, row *summaryRow) []byte {
		errors := ""
		if row.Errors > 0 {
			errors = fmt.Sprint(row.Errors)
		}
		return fmt.Appendf(b, "%6.2f %11.6f %11d %9d %9s %s\n",
			100*float64(row.NS)/float64(max(1, total.NS)), float64(row.NS)/1e9, row.NS/1e3/max(1, row.Calls), row.Calls, errors, row.Name)
	}
	dashes := func(n int) string { return strings.Repeat("-", n) }
	rule := fmt.Sprintf(columns, dashes(6), dashes(11), dashes(11), dashes(9), dashes(9), dashes(16))
	b := append(fmt.Appendf(nil, columns, "% time", "seconds", "usecs/call", "calls", "errors", "syscall"), rule...)
	for _, row := range rows {
		b = line(b, row)
	}
	if b = line(append(b, rule...), total); lost > 0 {
		b = fmt.Appendf(b, "These counts lack up to %s, which were lost. `ringtoll profile` counts every call.\n", units.Plural(lost, "call"))
	}
	return b
}

func summaryLines(rows []*summaryRow) (b []byte) {
	for _, row := range rows {
		line, _ := json.Marshal(row) // strings and numbers cannot fail
		b = append(append(b, line...), '\n')
	}
	return b
}
