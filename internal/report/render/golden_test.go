package render

import (
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/report/diff"
)

var update = flag.Bool("update", false, "rewrite the golden reports")

// Recordings of real programs: a Go service that logs, with and without its fix, Debian's redis-server
// under redis-benchmark, and tar under ptrace.
const (
	logservice      = "../../profile/testdata/v1.profile"
	fixedLogservice = "testdata/logservice-fixed.profile"
	redis           = "testdata/redis.profile"
	tar             = "testdata/tar.profile"
)

func load(t *testing.T, path string) *profile.Profile {
	t.Helper()
	p, err := profile.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

var findingsSection = regexp.MustCompile(`\nFindings.*\n(.+\n)*`)

// golden compares a report without its findings, whose wording belongs to another package.
func golden(t *testing.T, name, report string) {
	t.Helper()
	if err := fault(report); err != nil {
		t.Error(err)
	}
	report = findingsSection.ReplaceAllString(report, "")
	path := "testdata/" + name + ".txt"
	if *update {
		if err := os.WriteFile(path, []byte(report), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if d := cmp.Diff(string(want), report); d != "" {
		t.Errorf("%s has changed; if that is meant, run with -update:\n%s", path, d)
	}
}

func TestGoldenReports(t *testing.T) {
	golden(t, "logservice", text(t, load(t, logservice), Options{}))
	golden(t, "logservice-stacks", text(t, load(t, logservice), Options{All: true, Top: 1, Stacks: true, Per: 10_000}))
	golden(t, "redis", text(t, load(t, redis), Options{All: true}))
	golden(t, "tar", text(t, load(t, tar), Options{}))
}

func TestGoldenDiff(t *testing.T) {
	d, err := diff.Compare(load(t, logservice), load(t, fixedLogservice), diff.Options{RequestsBefore: 10_000, RequestsAfter: 10_000})
	var out strings.Builder
	if err == nil {
		err = Diff(&out, d, Options{})
	}
	if err != nil {
		t.Fatal(err)
	}
	golden(t, "logservice-diff", out.String())
	mustHave(t, out.String(), "gone small-writes at main.(*service).ingest")
}
