package suite_test

import (
	"fmt"
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

var node = register(subject{
	runtime: testenv.Node, source: "testdata/split.js", function: "split",
	command: func(t testing.TB, installed testenv.Installation) []string {
		return []string{installed.Program, absolute(t, "testdata/split.js")}
	},
})

// scriptStacks counts the calls of one name by the user's frames, written as tiers.js writes them.
func (p recording) scriptStacks(call string) (counts map[string]int64, inlined bool) {
	counts = map[string]int64{}
	for _, site := range p.Sites {
		if site.Kind != profile.KindSyscall || site.Name != call {
			continue
		}
		var frames []string
		for _, f := range site.Stack {
			if f.Origin == profile.OriginOwn {
				frames, inlined = append(frames, fmt.Sprintf("%s %s:%d", f.Function, f.File, f.Line)), inlined || f.Inlined
			}
		}
		counts[strings.Join(frames, ", ")] += site.Count
	}
	return counts, inlined
}

func TestNodeStacksAreThoseOfItsErrors(t *testing.T) {
	t.Parallel()
	node.onVersions(t, []string{profile.BackendPtrace}, func(r rig) {
		dir := r.TempDir()
		saved := filepath.Join(dir, "saved")
		command := append(r.ringtoll("profile", "-o", saved, "--"), r.installed.Program, "--allow-natives-syntax", "--expose-gc")
		if r.installed.Version == "22" {
			command = append(command, "--maglev") // as its first releases had it
		}
		want := map[string]int64{}
		for line := range strings.Lines(r.run(append(command, absolute(r, "testdata/tiers.js"), filepath.Join(dir, "scratch"))...).Stdout) {
			want[strings.TrimSpace(line)]++
		}
		got, inlined := r.load(saved).scriptStacks("fdatasync")
		if !inlined {
			r.Error("no frame is inlined")
		}
		all := maps.Clone(got)
		maps.Copy(all, want)
		for _, stack := range slices.Sorted(maps.Keys(all)) {
			if got[stack] != want[stack] {
				r.Errorf("got %d calls, want %d, from %s", got[stack], want[stack], stack)
			}
		}
	})
}

// writesToNull yields the sites at which a fixture makes its calls.
func (p recording) writesToNull() iter.Seq[profile.Site] {
	return func(yield func(profile.Site) bool) {
		for _, site := range p.Sites {
			if site.Kind == profile.KindSyscall && site.Name == "write" && slices.ContainsFunc(site.Stack, isNodeWrite) && !yield(site) {
				return
			}
		}
	}
}

func isNodeWrite(f profile.Frame) bool { return strings.HasPrefix(f.Function, "node::fs::Write") }

func TestNodeNamesNothingWronglyWhileItsCollectorMoves(t *testing.T) {
	t.Parallel()
	node.onOneVersion(t, onlyEBPF, func(r rig) {
		const script = "testdata/churn.js"
		p := r.launch(r.installed.Program, "--expose-gc", "--compact-on-every-full-gc", "--max-semi-space-size=1", absolute(r, script))
		named := map[string]bool{}
		for site := range p.writesToNull() {
			for _, f := range site.Stack {
				n := f.Line - 1
				switch {
				case f.Origin != profile.OriginOwn || f.File == "", placeOf(f.File, f.Line) == place(r, script, "caller"):
				case f.Function == fmt.Sprint("f", n) && f.File == fmt.Sprintf("/made/%d.js", n):
					named[f.Function] = true
				case f.Line != 0 || f.Function == "decoy":
					r.Errorf("a write has the frame %+v", f)
				}
			}
		}
		if len(named) == 0 {
			r.Error("no function is named")
		}
	})
}

func TestNodeSaysSoWhenItEndsTooSoon(t *testing.T) {
	t.Parallel()
	node.onOneVersion(t, onlyEBPF, func(r rig) {
		lines, calls := []string{place(r, r.source, "thirty"), place(r, r.source, "seventy")}, int64(0)
		for site := range r.launch(r.fixture(strconv.Itoa(fewCalls), "abrupt")...).writesToNull() {
			calls += site.Count
			if at := placeOf(site.File, site.Line); !slices.Contains(lines, at) && !strings.Contains(site.Hint, "--backend ptrace") {
				r.Errorf("%d calls are at %s, with the hint %q", site.Count, at, site.Hint)
			}
		}
		if calls != fewCalls {
			r.Errorf("got %d calls, want %d", calls, fewCalls)
		}
	})
}
