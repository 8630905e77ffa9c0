package render

import (
	"io"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/toll"
	"github.com/ringtoll/ringtoll/internal/report/advise"
)

type jsonReport struct {
	profile.Profile
	Toll      jsonToll         `json:"toll"`
	Split     *toll.Split      `json:"time_split"`
	Processes []toll.Process   `json:"processes"`
	Per       int64            `json:"per,omitempty"`
	Verdict   advise.Verdict   `json:"verdict"`
	Findings  []advise.Finding `json:"findings"`
}

type jsonToll struct {
	NS        int64    `json:"ns"`
	CoreShare *float64 `json:"core_share"`
	Estimated bool     `json:"estimated"`
	AtLeast   bool     `json:"at_least"`
}

// JSON writes the whole profile with its toll and findings. Figures are always for the whole run.
func JSON(w io.Writer, p *profile.Profile, options Options) error {
	t := toll.Of(&p.Totals, p.Prices)
	report := jsonReport{
		Profile:   *p,
		Toll:      jsonToll{NS: int64(t.NS()), Estimated: true, AtLeast: t.Partial},
		Split:     toll.SplitOf(&p.Totals, p.Prices),
		Processes: toll.Processes(p),
		Per:       options.Per,
		Verdict:   advise.VerdictOf(p),
		Findings:  orEmpty(advise.Findings(p)),
	}
	if p.Timed() {
		report.Toll.CoreShare = new(t.NS() / float64(p.DurationNS))
	}
	report.Warnings, report.Threads = orEmpty(p.Warnings), orEmpty(p.Threads)
	report.Sites = make([]profile.Site, len(p.Sites))
	for i, site := range p.Sites {
		site.Stack = orEmpty(site.Stack)
		report.Sites[i] = site
	}
	return termtext.WriteJSON(w, report)
}

// orEmpty keeps null for what a backend cannot see.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
