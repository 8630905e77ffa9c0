// Package lint finds where a seccomp profile does not do what it seems to, or breaks what runs under it.
package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/seccomp"
	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/meaning"
	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
	"github.com/ringtoll/ringtoll/internal/seccomp/workload"
)

// A Severity says how much a finding matters.
type Severity string

// The severities.
const (
	Error   Severity = "error"   // the container will not start, or a recorded call will fail
	Warning Severity = "warning" // the profile probably does not do what was meant
	Note    Severity = "note"    // something has no effect
)

var severities = []Severity{Error, Warning, Note}

// maxPerRule bounds the findings that one rule lists.
const maxPerRule = 100

// A Finding is one problem. Its place is in the profile, and its sites are in the recorded program.
type Finding struct {
	Severity Severity `json:"severity"`
	Rule     string   `json:"rule"`
	Message  string   `json:"message"`
	policy.Place
	Sites []Site `json:"sites,omitempty"`
}

// A Site is a line of the recorded program.
type Site struct {
	Function  string `json:"function"`
	File      string `json:"file"`
	Line      int    `json:"line"`
	Count     int64  `json:"count"`
	Estimated bool   `json:"estimated"`
}

// A Report holds a file's findings, the gravest first.
type Report struct {
	File     string    `json:"file"`
	OK       bool      `json:"ok"`
	Findings []Finding `json:"findings"`
	// Omitted counts the findings past each rule's limit.
	Omitted int `json:"omitted"`
}

// Options say what else is known about the container.
type Options struct {
	Workload *workload.Workload
	// NoNewPrivileges is nil when it may be either.
	NoNewPrivileges *bool
	// Strict makes warnings fail too.
	Strict bool
}

type linter struct {
	*seccomp.Source
	space   *meaning.Space
	answers meaning.Node
	report  Report
	counts  map[string]int
}

func newLinter(source *seccomp.Source) *linter {
	return &linter{
		Source: source, space: meaning.NewSpace(), counts: map[string]int{},
		report: Report{File: source.Path, Findings: []Finding{}},
	}
}

// Check lints a profile. A compiled filter gets the checks that need only its behaviour.
func Check(source *seccomp.Source, options Options) (*Report, error) {
	l := newLinter(source)
	if p := source.Policy; p != nil {
		if _, err := source.Filter(nil); err != nil {
			return nil, err
		}
		options.NoNewPrivileges = cmp.Or(options.NoNewPrivileges, p.NoNewPrivileges)
		l.loading()
		l.spelling()
		l.entries()
		l.rules(true)
	}
	l.answers = source.Meaning(l.space)
	l.start(options.NoNewPrivileges)
	l.fallbacks()
	l.intArguments()
	l.bypasses()
	if options.Workload != nil {
		l.recorded(options.Workload)
	}
	if err := l.space.Err(); err != nil {
		return nil, fmt.Errorf("%s: %w", source.Path, err)
	}
	r := &l.report
	slices.SortStableFunc(r.Findings, func(a, b Finding) int {
		return cmp.Or(slices.Index(severities, a.Severity)-slices.Index(severities, b.Severity), a.Line-b.Line)
	})
	r.OK = r.count(Error) == 0 && (!options.Strict || r.count(Warning) == 0)
	return r, nil
}

// CheckAll is Check for the profiles of one file, whose findings their lines tell apart.
func CheckAll(sources []*seccomp.Source, options Options) (*Report, error) {
	all := &Report{File: sources[0].Path, OK: true, Findings: []Finding{}}
	for _, source := range sources {
		report, err := Check(source, options)
		if err != nil {
			return nil, err
		}
		for _, finding := range report.Findings {
			if len(sources) > 1 {
				finding.Message = source.Policy.Name + ": " + finding.Message
			}
			all.Findings = append(all.Findings, finding)
		}
		all.OK, all.Omitted = all.OK && report.OK, all.Omitted+report.Omitted
	}
	return all, nil
}

// Doubts returns a line for each thing that no command should pass over in silence: a name that
// is skipped, and rules that a runtime may settle differently.
func Doubts(source *seccomp.Source) (lines []string) {
	if source.Policy == nil {
		return nil
	}
	l := newLinter(source)
	l.spelling()
	l.rules(false)
	for _, finding := range l.report.Findings {
		if finding.Rule == ruleUnknownName || finding.Rule == ruleOverlap && l.space.Err() == nil {
			lines = append(lines, finding.text(source.Path))
		}
	}
	return lines
}

// full reports whether a rule has listed all that it may, and counts one more as omitted.
func (l *linter) full(severity Severity, rule string) bool {
	if l.counts[string(severity)+rule] < maxPerRule {
		return false
	}
	l.report.Omitted++
	return true
}

func (l *linter) add(severity Severity, rule string, place policy.Place, format string, args ...any) {
	l.addFinding(Finding{Severity: severity, Rule: rule, Message: fmt.Sprintf(format, args...), Place: place})
}

func (l *linter) addFinding(f Finding) {
	if !l.full(f.Severity, f.Rule) {
		l.counts[string(f.Severity)+f.Rule]++
		l.report.Findings = append(l.report.Findings, f)
	}
}

// A treatment is how the filter deals with one syscall.
type treatment struct {
	exists bool
	call   filter.Call
	// passes holds the arguments with which the call is not denied.
	passes meaning.Node
}

func (l *linter) treatment(a abi.ABI, name string) treatment {
	call, exists := filter.Named(a, name)
	if !exists {
		return treatment{}
	}
	return treatment{true, call, l.passing(l.space.For(l.answers, call))}
}

func (l *linter) passing(f meaning.Node) meaning.Node {
	return l.space.Where(f, func(action filter.Action) bool { return !action.Denies() })
}

func (t treatment) denied() bool { return t.exists && t.passes == meaning.None }
func (t treatment) usable() bool { return t.passes != meaning.None }
func (t treatment) free() bool   { return t.passes == meaning.All }

// placeOf returns the entry that answers a call, or else the default action.
func (l *linter) placeOf(call filter.Call) policy.Place {
	if l.Policy == nil {
		return policy.Place{}
	}
	if _, entry := l.Policy.Evaluate(call); entry != nil {
		return placeOfName(entry, call.Name())
	}
	return l.Policy.DefaultPlace
}

func placeOfName(entry *policy.Entry, name string) policy.Place {
	if i := slices.IndexFunc(entry.Names, func(n policy.Name) bool { return n.Text == name }); i >= 0 {
		return entry.Names[i].Place
	}
	return entry.Place
}

func (r *Report) count(severity Severity) (n int) {
	for _, finding := range r.Findings {
		if finding.Severity == severity {
			n++
		}
	}
	return n
}

func (f Finding) text(file string) string {
	if f.Line > 0 {
		file = fmt.Sprint(file, ":", f.Line)
	}
	return termtext.Text(fmt.Sprintf("%s: %s: %s [%s]", file, f.Severity, f.Message, f.Rule))
}

// Text writes r for a person, one finding a line as compilers do.
func (r *Report) Text() string {
	var out strings.Builder
	for _, finding := range r.Findings {
		out.WriteString(finding.text(r.File) + "\n")
		for _, site := range finding.Sites {
			count := units.Plural(site.Count, "call")
			if site.Estimated {
				count = "~" + count
			}
			fmt.Fprintf(&out, "    %s from %s\n", count, termtext.Text(workload.Where(site.Function, site.File, site.Line)))
		}
	}
	if r.Omitted > 0 {
		fmt.Fprintf(&out, "... and %s more of the same kinds\n", units.Count(r.Omitted))
	}
	fmt.Fprintf(&out, "%s: %s, %s\n", termtext.Text(r.File), units.Plural(r.count(Error), "error"), units.Plural(r.count(Warning), "warning"))
	return out.String()
}
