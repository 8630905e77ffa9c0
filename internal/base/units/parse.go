package units

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// MaxNumber is the largest that ParseNumber accepts. Counts up to it are exact in a float64.
const MaxNumber = 1e15

// A comma counts only between thousands: "1,5" may be meant as one and a half.
var numberAndSuffix = regexp.MustCompile(`^([-+]?(?:[1-9]\d{0,2}(?:,\d{3})+|[\d_]*)(?:\.\d*)?(?:[eE][-+]?\d+)?)\s*(.*)$`)

// SplitNumber reads the number that text begins with, and returns what follows it.
func SplitNumber(text string) (n float64, suffix string, ok bool) {
	parts := numberAndSuffix.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return 0, "", false
	}
	n, err := strconv.ParseFloat(strings.NewReplacer(",", "", "_", "").Replace(parts[1]), 64)
	return n, parts[2], err == nil
}

// A small m is left out, because it could mean a thousandth.
var multiples = map[string]float64{"": 1, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9}

// ParseNumber reads a number from 0 up as people write it: 1500, 1,500, 1_500, 1.5e3 or 1.5k.
func ParseNumber(text string) (float64, error) {
	n, suffix, ok := SplitNumber(text)
	scale, known := multiples[suffix]
	switch {
	case strings.Contains(suffix, ","):
		return 0, fmt.Errorf("the comma in %q does not part thousands; write 1500, 1,500 or 1.5", text)
	case !ok || !known || math.Signbit(n):
		return 0, fmt.Errorf("%q is not a number from 0 up, such as 0, 1,000, 10k or 1e6", text)
	case n*scale > MaxNumber:
		return 0, fmt.Errorf("%s is too large; the most is 1e15", text)
	case scale == 1:
		return n, nil
	}
	const decimals = 1e6 // 1.1 x 1000 is a little over 1100
	return math.Round(n*scale*decimals) / decimals, nil
}
