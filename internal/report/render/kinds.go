package render

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
)

// kindTitles name the kinds in the plural.
var kindTitles = map[profile.Kind]string{
	profile.KindSyscall:   "Syscalls",
	profile.KindFault:     "Faults",
	profile.KindInterrupt: "Interrupts",
	profile.KindSwitch:    "Switches",
	profile.KindSignal:    "Signals",
}

// breakdown names the largest parts of a kind's total.
func (s scale) breakdown(kind profile.Kind, most int) string {
	totals := &s.p.Totals
	if n, _ := totals.Total(kind); n == 0 {
		return ""
	}
	var parts []string
	switch kind {
	case profile.KindFault:
		return fmt.Sprintf("%s minor, %s major", units.Count(totals.Faults.Minor), units.Count(totals.Faults.Major))
	case profile.KindSwitch:
		return fmt.Sprintf("%s voluntary, %s involuntary, %s", units.Count(totals.Switches.Voluntary),
			units.Count(totals.Switches.Involuntary), units.Plural(totals.Switches.Migrations, "migration"))
	case profile.KindInterrupt:
		costliest := func(a, b profile.Interrupt) int { return cmp.Compare(b.NS, a.NS) }
		for _, row := range slices.SortedStableFunc(slices.Values(totals.Interrupts), costliest) {
			if row.NS == 0 {
				parts = append(parts, units.Count(row.Count)+" "+row.Name)
			} else {
				parts = append(parts, fmt.Sprintf("%s %s (%s)", units.Count(row.Count), row.Name, s.time(float64(row.NS))))
			}
		}
	case profile.KindSignal:
		counts := map[string]int64{}
		for _, row := range totals.Signals {
			counts[row.Name] += row.Count
		}
		parts = countedNames(counts)
		isGo := slices.ContainsFunc(s.p.Sites, func(site profile.Site) bool { return site.Language == "go" })
		if at := slices.Index(byCount(counts), "SIGURG"); at >= 0 && isGo {
			parts[at] += " (the Go runtime preempts with it)"
		}
	}
	return firstOf(parts, most)
}

func (s scale) ringOps(most int) (total int64, breakdown string) {
	counts := map[string]int64{}
	for _, row := range s.p.Totals.RingOps {
		counts[row.Name] += row.Count
	}
	return sum(counts), firstOf(countedNames(counts), most)
}

func countedNames(counts map[string]int64) (parts []string) {
	for _, name := range byCount(counts) {
		parts = append(parts, units.Count(counts[name])+" "+name)
	}
	return parts
}

func firstOf(parts []string, most int) string {
	if len(parts) > most {
		parts = append(parts[:most], fmt.Sprintf("%d more", len(parts)-most))
	}
	return listed(", ", parts...)
}

// crossing names one crossing where all kinds share a list.
func crossing(kind profile.Kind, name string) string {
	switch kind {
	case profile.KindFault:
		return name + " fault"
	case profile.KindSwitch:
		return "blocked in " + name
	}
	return name
}
