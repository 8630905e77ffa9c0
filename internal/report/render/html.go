package render

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"io"
	"sync"
	"time"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/machine/host"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/toll"
	"github.com/ringtoll/ringtoll/internal/report/advise"
)

var (
	//go:embed web/*.html
	templateFiles embed.FS
	//go:embed web/page.css
	pageStyle string
	//go:embed web/tables.js
	tablesScript string
	//go:embed web/flame.js
	flameScript string
	//go:embed web/timeline.js
	timelineScript string
)

var templates = sync.OnceValue(func() *template.Template {
	script := tablesScript + flameScript + timelineScript
	digest := sha256.Sum256([]byte(script))
	return template.Must(template.New("").Funcs(template.FuncMap{
		"text":   termtext.Text,
		"style":  func() template.CSS { return template.CSS(pageStyle) },
		"script": func() template.JS { return template.JS(script) },
		// Whatever a name in a profile holds, the page can fetch nothing and run only its own script.
		"policy": func() string {
			return "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) + "'"
		},
	}).ParseFS(templateFiles, "web/*.html"))
})

type htmlReport struct {
	Title, Subtitle string
	Summary         []statement
	Split           []htmlPart
	Findings        []htmlFinding
	Flames          flames
	Rates, Latency  []chart
	Leading, Tables []htmlTable
	Stalls          []stallTimeline
}

// An htmlPart is one stretch of the bar that splits the threads' time.
type htmlPart struct {
	Class, Label string
	Percent      float64
}

type htmlFinding struct {
	advise.Finding
	Place, Saving string
}

// HTML writes one page that needs no network and no other file.
func HTML(w io.Writer, p *profile.Profile, options Options) error {
	s := scale{p, options.Per}
	report := htmlReport{
		Title:    headline(p),
		Subtitle: host.Summary(p.Host),
		Summary:  append([]statement{{Label: "Verdict", Text: advise.VerdictOf(p).Summary}}, s.summary()...),
		Split:    splitParts(p),
		Leading:  s.leadingTables(options.Top),
		Stalls:   stallTimelines(p),
		Flames:   flamesOf(p),
		Rates:    rateCharts(p),
		Latency:  latencyCharts(p, options.Top),
		Tables:   s.htmlTables(options.Top),
	}
	if !p.Started.IsZero() {
		report.Subtitle += ", " + p.Started.UTC().Format(time.DateTime) + " UTC"
	}
	for _, finding := range advise.Findings(p) {
		report.Findings = append(report.Findings, htmlFinding{finding, findingPlace(p, &finding), s.saving(&finding)})
	}
	return templates().ExecuteTemplate(w, "profile.html", report)
}

func splitParts(p *profile.Profile) (parts []htmlPart) {
	split := toll.SplitOf(&p.Totals, p.Prices)
	if split == nil || split.NS() <= 0 {
		return nil
	}
	add := func(class, what string, ns float64, estimated bool) {
		if share := ns / split.NS(); share > 0 {
			parts = append(parts, htmlPart{class, about(estimated, units.Percent(share)) + " " + what, share * 100})
		}
	}
	add("own", "user code", split.UserNS, true)
	add("kernel", "kernel", split.KernelNS, true)
	if heldNS, seen := advise.HeldNS(p); seen {
		heldNS = min(heldNS, split.WaitingNS)
		add("wait", "held up", heldNS, true)
		add("runtime", "idle", split.WaitingNS-heldNS, true)
	} else {
		add("runtime", "waiting", split.WaitingNS, false)
	}
	add("library", "runnable", split.RunnableNS, false)
	add("observer", "ringtoll's hooks", split.ObserverNS, true)
	return parts
}
