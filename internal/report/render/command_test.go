package render

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	pprof "github.com/google/pprof/profile"

	"github.com/ringtoll/ringtoll/internal/machine/pricelist"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

// savedFiles returns a directory of files to show, and a way to run ringtoll there without privileges.
func savedFiles(t *testing.T) (dir string, ringtoll func(args string) testenv.Result) {
	dir = testenv.OpenDir(t)
	encoded := func(p *profile.Profile) []byte {
		var out bytes.Buffer
		if err := profile.Encode(&out, p); err != nil {
			t.Fatal(err)
		}
		return out.Bytes()
	}
	prices := func(ns float64) []byte {
		list := pricelist.New(profile.Host{})
		list.Results = []pricelist.Result{{Name: "syscall/getppid", Figure: pricelist.Figure{NS: ns, LowNS: ns, HighNS: ns}}}
		var out bytes.Buffer
		if err := list.WriteJSON(&out); err != nil {
			t.Fatal(err)
		}
		return out.Bytes()
	}
	good := encoded(sample())
	for name, data := range map[string][]byte{
		"good": good, "traced": encoded(traced()), "cut": good[:len(good)/2], "empty": nil, "foreign": []byte(`{"a": 1}`),
		"newer": []byte(`{"format":"ringtoll-profile","version":99}`), "huge": nil, "cheap": prices(100), "dear": prices(300),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Truncate(filepath.Join(dir, "huge"), profile.MaxFileBytes+1); err != nil {
		t.Fatal(err)
	}
	return dir, func(args string) testenv.Result {
		cmd := exec.Command(testenv.Ringtoll(t), strings.Fields(args)...)
		cmd.Dir = dir
		return testenv.Run(t, testenv.AsUser(cmd))
	}
}

func TestCommands(t *testing.T) {
	_, ringtoll := savedFiles(t)
	for args, want := range map[string]string{
		"report good": "~1% of a core",
		"report --per 1,000 --thread reader good":                  "read 200 0.2",
		"report --format JSON good":                                `"duration_ns": 2000000000`,
		"report --format folded --kind fault good":                 "main;grow;wrapper;[minor] 100",
		"report --format html good":                                "<h1>app (pid 10)",
		"report cheap":                                             "syscall/getppid 100 ns",
		"report --format html cheap":                               "<h1>What crossings cost",
		"diff good traced":                                         "switches 20 not seen",
		"diff --per 100 --per-after 200 good good":                 "write 8 4 -50%",
		"diff --thread reader --basis run --format json good good": `"name": "syscall", "before": { "total": 300, "value": 300`,
		"diff cheap dear":                                          "+200%",
	} {
		got := ringtoll(args)
		if got.Status != 0 || got.Stderr != "" {
			t.Errorf("%s: got %+v", args, got)
		}
		mustHave(t, got.Stdout, want)
	}
}

func TestBadInputGetsOneMessage(t *testing.T) {
	dir, ringtoll := savedFiles(t)
	for args, want := range map[string]string{
		"report":                          "usage",
		"report absent":                   "absent: no such file",
		"report .":                        "is a directory",
		"report cut":                      "truncated",
		"report empty":                    "not a ringtoll profile",
		"report foreign":                  "not a ringtoll profile",
		"report newer":                    "upgrade",
		"report huge":                     "too large",
		"report --top 0 good":             "above zero",
		"report --format svg good":        "text, json, html, pprof, folded",
		"report -o out --thread x good":   "reader, writer",
		"report -o absent/out good":       "cannot write",
		"report -o ./good good":           "would replace",
		"report --format pprof cheap":     "no stacks",
		"report --per 5 cheap":            "for profiles",
		"diff good":                       "usage",
		"diff good cut":                   "cut: the profile is truncated",
		"diff good cheap":                 "two of a kind",
		"diff --per-after 5 good good":    "needs --per",
		"diff --basis second good traced": "no rates",
	} {
		got := ringtoll(args)
		if got.Status != 125 || got.Stdout != "" || strings.Count(got.Stderr, "\n") != 1 || !strings.Contains(got.Stderr, want) {
			t.Errorf("%s: got %+v, want one line with %q", args, got, want)
		}
	}
	if _, err := os.Stat(filepath.Join(dir, "out")); err == nil {
		t.Error("a failed report left its file behind")
	}
}

func TestOutputGoesToTheFileAlone(t *testing.T) {
	dir, ringtoll := savedFiles(t)
	if got := ringtoll("report --format pprof -o out good"); got != (testenv.Result{}) {
		t.Fatalf("got %+v", got)
	}
	data, err := os.ReadFile(filepath.Join(dir, "out"))
	if err == nil {
		_, err = pprof.ParseData(data)
	}
	if err != nil {
		t.Error(err)
	}
}
