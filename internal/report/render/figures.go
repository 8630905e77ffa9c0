package render

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
)

// A scale writes a profile's figures, for the whole run or for one request.
// What was not seen becomes the empty string.
type scale struct {
	p   *profile.Profile
	per int64
}

func about(estimated bool, figure string) string {
	if estimated && figure != "" && figure != "0" && figure[0] != '<' {
		return "~" + figure
	}
	return figure
}

func (s scale) rateTitle() string {
	if s.per > 0 {
		return "a request"
	}
	return "a second"
}

func (s scale) rate(count int64) string {
	switch {
	case s.per > 0:
		return small(float64(count) / float64(s.per))
	case s.p.Timed():
		return small(float64(count) / float64(s.p.DurationNS) * 1e9)
	}
	return ""
}

// small is units.Short without long runs of zeros.
func small(n float64) string {
	if n > 0 && n < 0.001 {
		return "<0.001"
	}
	return units.Short(n)
}

func (s scale) time(ns float64) string {
	ns /= float64(max(s.per, 1))
	switch {
	case ns == 0:
		return "0"
	case ns > 0 && ns < 1:
		return "<1 ns"
	}
	return units.Duration(ns)
}

func (s scale) seenTime(ns *int64) string {
	if ns == nil {
		return ""
	}
	return s.time(float64(*ns))
}

// toll is empty for 0, which only a profile without prices and times gives.
func (s scale) toll(ns float64) string {
	if ns == 0 {
		return ""
	}
	return about(true, s.time(ns))
}

// counted writes "1,200 (240 a second)".
func (s scale) counted(n int64) string {
	if rate := s.rate(n); n > 0 && rate != "" {
		return units.Count(n) + " (" + rate + " " + s.rateTitle() + ")"
	}
	return units.Count(n)
}

func nonZero(n int64) string {
	if n == 0 {
		return ""
	}
	return units.Count(n)
}

// byCount returns the keys, commonest first.
func byCount(counts map[string]int64) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
}

// listed joins the parts that are not empty.
func listed(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), separator)
}
