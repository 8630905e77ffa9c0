// Package suggest finds the names that a user may have meant.
package suggest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	maxSuggestions = 3
	// No known name is near a longer one, and measuring the distance would be slow.
	maxNameBytes = 256
)

// Names returns the known names closest to name, best first.
func Names(name string, known []string) []string {
	found, _ := rank(name, known)
	return found
}

// Nearest is Names without those that are further off than the best.
func Nearest(name string, known []string) []string {
	found, distances := rank(name, known)
	for i, candidate := range found {
		if distances[candidate] > distances[found[0]] {
			return found[:i]
		}
	}
	return found
}

func rank(name string, known []string) (found []string, distances map[string]int) {
	if name == "" || len(name) > maxNameBytes {
		return nil, nil
	}
	name = strings.ToLower(name)
	distances = map[string]int{}
	for _, candidate := range known {
		lower := strings.ToLower(candidate)
		distance := levenshtein.ComputeDistance(name, lower)
		_, seen := distances[candidate]
		if !seen && (distance <= max(2, len(name)/3) || len(name) >= 3 && strings.Contains(lower, name)) {
			distances[candidate] = distance
			found = append(found, candidate)
		}
	}
	slices.SortFunc(found, func(a, b string) int {
		return cmp.Or(cmp.Compare(distances[a], distances[b]), cmp.Compare(a, b))
	})
	return found[:min(len(found), maxSuggestions)], distances
}

// Hint returns "; did you mean A or B?" to end an error with, or "" when nothing is near.
func Hint(name string, known []string) string {
	found := Names(name, known)
	if len(found) == 0 {
		return ""
	}
	return "; did you mean " + strings.Join(found, " or ") + "?"
}
