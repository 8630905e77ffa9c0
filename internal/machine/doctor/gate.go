package doctor

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/suggest"
)

// A Gate says which findings fail a host.
type Gate struct {
	statuses, ignored []string
}

// NewGate takes the verdicts that fail, and the names of the checks that never do.
func NewGate(statuses, ignored []string) (Gate, error) {
	var names []string
	for _, check := range checks {
		names = append(names, check.name)
	}
	var g Gate
	for _, word := range statuses {
		word = strings.Replace(strings.ToLower(strings.TrimSpace(word)), "warning", string(Warn), 1)
		if !slices.Contains([]Status{Warn, Note, Unknown}, Status(word)) {
			return g, fmt.Errorf("--fail-on takes warn, note and unknown, not %.40q", word)
		}
		// A host that must have no note must have no warning either.
		g.statuses = append(g.statuses, word)
		if Status(word) == Note {
			g.statuses = append(g.statuses, string(Warn))
		}
	}
	for _, name := range ignored {
		if name = strings.ToLower(strings.TrimSpace(name)); !slices.Contains(names, name) {
			return g, fmt.Errorf("--ignore: no check is named %.40q%s", name, suggest.Hint(name, names))
		}
		g.ignored = append(g.ignored, name)
	}
	if len(statuses) == 0 && len(ignored) > 0 {
		return g, errors.New("--ignore has no effect without --fail-on")
	}
	return g, nil
}

// Failures returns the names of a report's checks that fail.
func (g Gate) Failures(r *Report) (names []string) {
	for _, c := range r.Checks {
		if slices.Contains(g.statuses, string(c.Status)) && !slices.Contains(g.ignored, c.Name) {
			names = append(names, c.Name)
		}
	}
	return names
}
