// Package units writes numbers the way that people read them, and reads them as people write them.
package units

import (
	"math"
	"strconv"
	"strings"
)

// Count writes n in full, with a comma between thousands.
func Count[N ~int | ~int64 | ~uint64](n N) string {
	digits := strconv.FormatInt(int64(n), 10)
	for at := len(digits) - 3; at > 0 && digits[at-1] != '-'; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// Plural writes a count with its noun: "1 thread", "1,200 threads".
func Plural[N ~int | ~int64 | ~uint64](n N, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "s"), strings.HasSuffix(noun, "ch"), strings.HasSuffix(noun, "x"):
		noun += "es"
	default:
		noun += "s"
	}
	return Count(n) + " " + noun
}

// Short writes n to three digits: "950", "12.3k", "1.5M".
func Short(n float64) string { return scaled(n, 1000, "", "k", "M", "G") }

// Duration writes nanoseconds to three digits: "480 ns", "1.25 ms", "93 s".
func Duration[N ~int | ~int64 | ~uint64 | ~float64](ns N) string {
	return scaled(float64(ns), 1000, " ns", " µs", " ms", " s")
}

// Bytes writes a size to three digits: "12 B", "4 KiB".
func Bytes(n float64) string { return scaled(n, 1024, " B", " KiB", " MiB", " GiB", " TiB") }

// Percent writes a share, where 1 is the whole: "37%", "2.5%", "<0.1%".
func Percent(share float64) string {
	percent := share * 100
	switch {
	case percent > 0 && percent < 0.1:
		return "<0.1%"
	case math.Abs(percent) < 9.95:
		return strings.TrimSuffix(strconv.FormatFloat(percent, 'f', 1, 64), ".0") + "%"
	}
	return Count(int64(math.Round(percent))) + "%"
}

func scaled(n, step float64, suffixes ...string) string {
	for len(suffixes) > 1 && math.Abs(n) >= step-0.5 {
		n /= step
		suffixes = suffixes[1:]
	}
	if math.Abs(n) >= 99.95 {
		return Count(int64(math.Round(n))) + suffixes[0]
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(n, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64) + suffixes[0]
}
