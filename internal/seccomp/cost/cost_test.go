package cost

import (
	"strings"
	"testing"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/seccomp"
	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
	"github.com/ringtoll/ringtoll/internal/seccomp/seccomptest"
)

func docker(t *testing.T) *seccomp.Source {
	source, err := seccomp.Decode("docker.json", seccomptest.Docker(), seccomptest.Host(policy.Runc))
	if err != nil {
		t.Fatal(err)
	}
	return source
}

func TestRehearsalTakesTheSamePath(t *testing.T) {
	source, r := docker(t), seccomptest.NewRandom(0)
	program, _ := source.Filter(nil)
	for range 300 {
		call := r.Call(source.Policy)
		want := filter.Result{Action: filter.Allow, Steps: program.Run(call).Steps}
		if got := Rehearsal(program, call).Run(r.Call(source.Policy)); got != want {
			t.Fatalf("%v: got %+v, want %+v", call, got, want)
		}
	}
	for _, n := range []int{5, 300, 5000} {
		if err := chain(n).Validate(); err != nil {
			t.Errorf("a chain of %d: %v", n, err)
		}
	}
}

func TestCountsInstructions(t *testing.T) {
	recording := seccomptest.Recording(map[string]int64{"read": 1000, "clone": 500},
		profile.Site{Kind: profile.KindSyscall, Name: "clone", Args: []profile.Args{{Values: [6]uint64{17}, Count: 5}}})
	report, err := Price(docker(t), seccomptest.Workload(t, recording))
	if err != nil {
		t.Fatal(err)
	}
	// clone runs two instructions each for the architecture, the number and the flags, and the return.
	if w := report.Workload; w.Calls != 1500 || w.CachedCalls != 1000 || w.Instructions != 500*7 || report.EmptyCallNS <= 0 {
		t.Errorf("got %+v", w)
	}
}

func TestVerdict(t *testing.T) {
	for _, c := range []struct {
		reads, sockets int64
		want           string
	}{
		{1e6, 0, nothingToChange + ": every recorded call is cached"},
		{1e6, 10, nothingToChange + ": caching every call would save at most ~1 "},
		{1e6, 1e6, "cost up to ~100 ms more than cached ones, 10% of"},
	} {
		r := &Report{EmptyCallNS: 500, CachedNS: 40, Calls: []Call{{Name: "read", Count: c.reads, Cached: true, NS: 40}}}
		if c.sockets > 0 {
			r.Calls = append(r.Calls, Call{Name: "socket", Count: c.sockets, NS: 140})
		}
		r.total(seccomptest.Workload(t, seccomptest.Recording(nil)))
		if r.judge(); !strings.Contains(r.Verdict, c.want) || *r.WorthChanging == strings.HasPrefix(c.want, nothingToChange) {
			t.Errorf("got %q, want %q", r.Verdict, c.want)
		}
	}
}

func TestWithoutAWorkload(t *testing.T) {
	report, err := Price(docker(t), nil)
	if err != nil {
		t.Fatal(err)
	}
	var tested []string
	for _, call := range report.Calls {
		if !call.Cached && call.Action.Runs() {
			tested = append(tested, call.Name)
		}
	}
	if got := strings.Join(tested, " "); got != "socket clone personality" || report.WorthChanging != nil {
		t.Errorf("the allowed calls that are not cached are %s", got)
	}
}
