package budget

import "github.com/ringtoll/ringtoll/internal/profile/scope"

// Sum adds up the crossings that count toward a key.
func (r *Rule) Sum(key scope.Key, counts map[scope.Key]int64) (sum int64) {
	for crossing, n := range counts {
		if r.Counts(key, crossing) {
			sum += n
		}
	}
	return sum
}

// Explained asks for the stacks of the crossings that count toward a limit that did not surely hold.
func Explained(rules []Rule) scope.Wanted {
	return func(index int, crossing scope.Key, seen *scope.Observation) bool {
		r := &rules[index]
		for _, l := range r.Limits {
			if r.Counts(l.Key, crossing) && r.Sum(l.Key, seen.Counts)+r.Sum(l.Key, seen.Unsure) > r.Allowed(l, seen.Span) {
				return true
			}
		}
		return false
	}
}
