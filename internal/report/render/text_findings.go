package render

import (
	"fmt"
	"strings"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/report/advise"
)

func (r *textReport) findings(all []advise.Finding) {
	r.page.blank()
	if len(all) == 0 {
		r.page.line(bold, "Findings: none of the rules fits")
		return
	}
	r.page.line(bold, "Findings")
	// On one screen, the later findings get their first line alone.
	const namedOnScreen = 3
	shown, more := first(all, 0, max(r.most(usualFindings), 1))
	if r.fits() {
		shown, more = first(all, 0, namedOnScreen)
	}
	for i, finding := range shown {
		number := fmt.Sprintf("%s%d. ", gap, i+1)
		indent := fmt.Sprintf("%*s", len(number), "")
		r.page.paragraph(yellow, number, listed(": ", listed(" at ", finding.Rule, findingPlace(r.p, &finding)), r.saving(&finding)))
		if r.fits() && i > r.rows {
			continue
		}
		r.page.paragraph(normal, indent, finding.Summary)
		r.page.paragraph(normal, indent, "Fix: "+finding.Fix)
		if finding.Catch != "" {
			r.page.paragraph(faint, indent, "Catch: "+finding.Catch)
		}
	}
	r.page.more(more)
}

// findingPlace adds the nearest named caller to a function that has only an offset.
func findingPlace(p *profile.Profile, f *advise.Finding) string {
	var commonest *profile.Site
	for i := range p.Sites {
		if site := &p.Sites[i]; site.Function == f.Function && (commonest == nil || site.Count > commonest.Count) {
			commonest = site
		}
	}
	where := place(f.Function, f.File, f.Line)
	if commonest != nil && f.Function != "" && !isNamed(f.Function) {
		chain, _ := first(chainOf(commonest), 0, 2)
		where = strings.Join(chain, calledBy)
	}
	if f.Through != "" {
		where += ", through " + f.Through
	}
	return where
}

func (s scale) saving(f *advise.Finding) string {
	var cpu, waiting string
	if f.SavingNS > 0 {
		cpu = s.toll(float64(f.SavingNS)) + " of CPU"
	}
	if f.WaitNS > 0 {
		waiting = s.toll(float64(f.WaitNS)) + " of waiting"
	}
	saved := listed(" and ", cpu, waiting)
	if f.WaitNS > f.SavingNS {
		saved = listed(" and ", waiting, cpu)
	}
	switch {
	case saved == "":
		return ""
	case s.per > 0:
		return "saves " + saved + " a request"
	}
	return "saves " + saved
}
