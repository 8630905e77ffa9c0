package watch

import (
	"os"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/ringtoll/ringtoll/internal/base/glob"
	"github.com/ringtoll/ringtoll/internal/observe"
	"github.com/ringtoll/ringtoll/internal/observe/target"
	"github.com/ringtoll/ringtoll/internal/report/budget"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

func unprivilegedPerfEvents() bool {
	text, _ := os.ReadFile("/proc/sys/kernel/perf_event_paranoid")
	level, err := strconv.Atoi(strings.TrimSpace(string(text)))
	return err == nil && level <= 2
}

//go:noinline
func tripped() {}

func breakpointsWork(t *testing.T) bool {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	event, err := openBreakpoint(0, uint64(reflect.ValueOf(tripped).Pointer()), breakpointOptions{})
	if err != nil {
		t.Log("no breakpoints:", err)
		return false
	}
	unix.Close(event)
	return true
}

func TestPatternsAgreeWithGlobs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern, name := rapid.StringMatching(`[ab*?]{1,20}`).Draw(t, "pattern"), rapid.StringMatching(`[ab]{0,15}`).Draw(t, "name")
		p, states := compile(pattern), uint16(1)
		for _, c := range []byte(name) {
			states = states&p.Advances[c]<<1 | states&p.Stars
		}
		if got := states&p.Matched != 0; got != glob.Match(pattern, name) {
			t.Fatalf("got %v", got)
		}
	})
}

// With its table of fingerprints full, the kernel sends every stack, and the counts stay exact.
// With its tallies full, it can no longer count, and says so.
func TestFullTables(t *testing.T) {
	testenv.Root(t)
	for table, want := range map[string]budget.Outcome{watcherMapRepeats: budget.Held, watcherMapTallies: budget.CannotTell} {
		rules := []budget.Rule{{In: "chores"}, {}}
		if table == watcherMapTallies {
			rules = rules[1:]
		}
		for i := range rules {
			if err := rules[i].AddLimits([]string{"syscalls=1e6", "syscalls=300"}[len(rules)-1-i]); err != nil {
				t.Fatal(err)
			}
		}
		spec, err := loadWatcher()
		if err != nil {
			t.Fatal(err)
		}
		spec.Maps[table].MaxEntries = 1
		session, err := startEBPF(spec, target.Target{Command: []string{loop(t), "clean", "300"}}, observe.Options{}, budget.Scopes(rules))
		if err != nil {
			t.Fatal(err)
		}
		<-session.Done()
		run, err := session.Stop(budget.Explained(rules))
		if err != nil {
			t.Fatal(err)
		}
		v := budget.Judge(rules, run)
		if count := *v.Rules[0].Limits[0].Count; v.Outcome != want || want == budget.Held && count != 300 {
			t.Errorf("%s: got %+v with the count %d", table, v, count)
		}
	}
}
