package suite_test

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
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
