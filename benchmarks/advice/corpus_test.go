package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/report/advise"
	"github.com/ringtoll/ringtoll/internal/report/render"
)

func saved(t *testing.T, name string) *profile.Profile {
	t.Helper()
	p, err := profile.Load("testdata/profiles/" + name + ".profile")
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// knownMisses are the recordings on which the advice is still wrong.
var knownMisses = []string{}

func TestTheAdviceOnSavedProfilesOfTheCorpus(t *testing.T) {
	check := func(name string, right bool, findings []advise.Finding) {
		if right == slices.Contains(knownMisses, name) {
			t.Errorf("%s: right is %v, which knownMisses does not say: %+v", name, right, findings)
		}
	}
	for i := range corpus {
		w := &corpus[i]
		healthy := w.name
		if w.rule != "" {
			findings := advise.Findings(saved(t, w.name))
			check(w.name, marksOf(w, findings, "testdata").all(), findings)
			healthy += "-fixed"
		}
		findings := advise.Findings(saved(t, healthy))
		check(healthy, len(findings) == 0, findings)
	}
}

func TestEachReportStartsWithAVerdictAndFitsAScreen(t *testing.T) {
	const mostLines = 36
	for i := range corpus {
		var out strings.Builder
		if err := render.Text(&out, saved(t, corpus[i].name), render.Options{}); err != nil {
			t.Fatal(err)
		}
		if report := out.String(); !strings.Contains(report, "of the busy time") || strings.Count(report, "\n") > mostLines {
			t.Errorf("%s:\n%s", corpus[i].name, report)
		}
	}
}

func TestTheSummariesNameWhatAPersonNeeds(t *testing.T) {
	for name, want := range map[string]string{
		"go-quota": "quota of 0.5 CPUs", "lock-stall": "rebuild", "downstream-go": "(gocases)", "redis-client": "(redis-server)",
	} {
		if findings := advise.Findings(saved(t, name)); len(findings) == 0 || !strings.Contains(findings[0].Summary, want) {
			t.Errorf("%s: want %q in %+v", name, want, findings)
		}
	}
}
