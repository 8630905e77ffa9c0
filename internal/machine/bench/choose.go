package bench

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/glob"
	"github.com/ringtoll/ringtoll/internal/base/suggest"
)

// An Entry describes a row without measuring it.
type Entry struct {
	Name  string `json:"name"`
	Per   string `json:"per"`
	About string `json:"about"`
}

// Catalogue lists the rows that names select, or all of them.
func Catalogue(names ...string) ([]Entry, error) {
	chosen, err := choose(names)
	entries := make([]Entry, len(chosen))
	for i, row := range chosen {
		entries[i] = Entry{row.name, row.per, row.about}
	}
	return entries, err
}

// choose returns the rows that any of the names selects, in the list's order.
func choose(names []string) ([]row, error) {
	for _, name := range names {
		if !slices.ContainsFunc(rows, func(r row) bool { return r.answersTo(name) }) {
			return nil, fmt.Errorf("no benchmark is named %.60q%s", name, cmp.Or(hint(name), "; `ringtoll bench --list` shows them all"))
		}
	}
	return slices.DeleteFunc(slices.Clone(rows), func(r row) bool {
		return len(names) > 0 && !slices.ContainsFunc(names, r.answersTo)
	}), nil
}

// answersTo reports whether name is the row's, its group's or a pattern that matches it.
func (r row) answersTo(name string) bool {
	name = strings.ToLower(name)
	return glob.Match(name, r.name) || strings.HasPrefix(r.name, strings.TrimSuffix(name, "/")+"/")
}

func hint(name string) string {
	var known []string
	for _, r := range rows {
		group, _, _ := strings.Cut(r.name, "/")
		known = append(known, r.name, group)
	}
	if text := suggest.Hint(name, known); text != "" {
		return text
	}
	// Perhaps a misspelt row without its group.
	for _, r := range rows {
		if _, short, _ := strings.Cut(r.name, "/"); len(name) > 3 && len(suggest.Names(name, []string{short})) > 0 {
			return "; did you mean " + r.name + "?"
		}
	}
	return ""
}
