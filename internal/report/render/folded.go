package render

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/profile"
)

// Folded writes the stacks of one kind as flame graph tools read them: "outer;inner COUNT".
func Folded(w io.Writer, p *profile.Profile, kind profile.Kind) error {
	if _, seen := p.Totals.Total(kind); !seen {
		return fmt.Errorf("the %s backend cannot see the kind %q: record as root, with eBPF", p.Backend, kind)
	}
	counts := map[string]int64{}
	for site := range sitesOf(p) {
		if site.Kind != kind || site.Count == 0 {
			continue
		}
		var names []string
		for _, frame := range pathOf(site) {
			names = append(names, strings.ReplaceAll(termtext.Text(frame.Function), ";", ":"))
		}
		counts[strings.Join(names, ";")] += site.Count
	}
	out := bufio.NewWriter(w)
	for _, stack := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintln(out, stack, counts[stack])
	}
	return out.Flush()
}
