package advise

import (
	"slices"
	"strings"
)

// Rules lets the tests check that none lacks a program.
func Rules() (names []string) {
	for topic := range remedies {
		rule, _, _ := strings.Cut(topic, "/")
		names = append(names, rule)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
