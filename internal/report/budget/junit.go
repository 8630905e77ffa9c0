package budget

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
)

type junitTotals struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Time     string `xml:"time,attr"`
}

type junitReport struct {
	XMLName xml.Name `xml:"testsuites"`
	junitTotals
	Suite struct {
		junitTotals
		Cases []junitCase `xml:"testcase"`
	} `xml:"testsuite"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes a test case for each limit. One that broke is a failure, and one that could
// not be judged an error, so that no CI system shows it as passed or skipped.
func (v *Verdict) WriteJUnit(w io.Writer, options TextOptions) error {
	var report junitReport
	totals := junitTotals{Name: "ringtoll check", Time: fmt.Sprintf("%.3f", float64(v.DurationNS)/1e9)}
	for i := range v.Rules {
		rule := &v.Rules[i]
		for j := range rule.Limits {
			limit, p := &rule.Limits[j], &page{TextOptions: options}
			p.limit(rule, limit)
			p.notes(rule)
			c := junitCase{Class: termtext.Text(rule.Name), Name: termtext.Text(limit.Key)}
			switch limit.Outcome {
			case Broke:
				c.Failure = &junitProblem{termtext.Text(limit.summary(rule)), p.String()}
				totals.Failures++
			case CannotTell:
				why := cmp.Or(limit.Reason, strings.Join(slices.Concat(v.Reasons, rule.Reasons), "; "))
				c.Error = &junitProblem{termtext.Text("cannot tell: " + why), p.String()}
				totals.Errors++
			default:
				c.Output = p.String()
			}
			report.Suite.Cases = append(report.Suite.Cases, c)
		}
	}
	totals.Tests = len(report.Suite.Cases)
	report.junitTotals, report.Suite.junitTotals = totals, totals
	text, err := xml.MarshalIndent(report, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	}
	return err
}
