package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/report/advise"
)

// marks say whether a first finding is the cause, stands at the user's line and names the remedy.
type marks struct{ cause, line, remedy bool }

func (m marks) all() bool { return m.cause && m.line && m.remedy }

func marksOf(w *workload, findings []advise.Finding, sources string) marks {
	if len(findings) == 0 {
		return marks{}
	}
	f := findings[0]
	return marks{w.isCause(&f), w.source == "" || isBlamed(w.source, &f, sources), regexp.MustCompile(w.remedy).MatchString(f.Fix)}
}

func isBlamed(source string, f *advise.Finding, sources string) bool {
	file, mark, _ := strings.Cut(source, " ")
	text, err := os.ReadFile(filepath.Join(sources, file))
	lines := strings.Split(string(text), "\n")
	if err != nil || filepath.Base(f.File) != filepath.Base(file) || f.Line < 1 || f.Line > len(lines) {
		return false
	}
	return strings.HasSuffix(lines[f.Line-1], strings.TrimSuffix("blamed: "+mark, ": "))
}

func (w *workload) isCause(f *advise.Finding) bool {
	return slices.Contains(strings.Split(w.rule, "|"), f.Rule)
}

// gain sets the figure for a workload's causes beside the measured one: CPU time if that is most of
// it, and otherwise the time on the clock.
func gain(w *workload, findings []advise.Finding, saved *cost) (predicted, measured float64) {
	var cpuNS, waitNS float64
	for i := range findings {
		if f := &findings[i]; w.isCause(f) {
			cpuNS, waitNS = cpuNS+float64(f.SavingNS), waitNS+float64(f.WaitNS)
		}
	}
	if waitNS > cpuNS {
		return cpuNS + waitNS, saved.WallNS
	}
	return cpuNS, saved.CPUNS
}

type score struct {
	problems, right, further, furtherRight int
	measured, close, withinTwice           int
	healthy, alarms                        int
}

// add counts a workload, and returns its row of the table.
func (s *score) add(w *workload, r result, sources string) string {
	if w.rule == "" {
		return fmt.Sprintf("| %s | %s | | | | | | | |", w.name, s.addHealthy(r.findings))
	}
	m := marksOf(w, r.findings, sources)
	s.problems++
	s.right += count(m.all())
	s.further += count(w.further)
	s.furtherRight += count(w.further && m.all())
	first, gains := "none", "| |"
	if len(r.findings) > 0 {
		first = r.findings[0].Rule
	}
	s.measured += count(r.saved != nil)
	if r.saved != nil && m.cause {
		predicted, measured := gain(w, r.findings, r.saved)
		ratio := predicted / measured
		s.close += count(ratio >= 0.75 && ratio <= 1.25)
		s.withinTwice += count(ratio >= 0.5 && ratio <= 2)
		gains = fmt.Sprintf("%s | %s | %.2f", units.Duration(predicted), units.Duration(measured), ratio)
	}
	word := map[bool]string{true: "yes", false: "NO"}
	return fmt.Sprintf("| %s | %s | %s | %s | %s | %s | %s |", w.name, first, word[m.cause], word[m.line], word[m.remedy], gains, s.addHealthy(r.twinFindings))
}

func (s *score) addHealthy(findings []advise.Finding) string {
	s.healthy++
	if len(findings) == 0 {
		return "none"
	}
	s.alarms++
	return "ALARM: " + findings[0].Rule
}

func count(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

func (s *score) String() string {
	return fmt.Sprintf("Cause, line and remedy: %d of %d, with %d of the %d further cases\n"+
		"Gain within 25%%: %d of %d; within 2x: %d\nFalse alarms: %d of %d healthy programs and twins\n",
		s.right, s.problems, s.furtherRight, s.further, s.close, s.measured, s.withinTwice, s.alarms, s.healthy)
}
