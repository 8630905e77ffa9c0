package model

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/units"
)

// A Unit says how a number is written and read. Its value is the one in JSON.
type Unit string

// The units. A share of 1 is the whole, and a switch is 1 for yes.
const (
	Time   Unit = "ns"
	Count  Unit = "count"
	Rate   Unit = "per_second"
	Share  Unit = "share"
	Size   Unit = "bytes"
	Switch Unit = "bool"
)

var multiples = map[string]float64{"": 1, "k": 1e3, "m": 1e6, "million": 1e6, "g": 1e9}

var spellings = map[Unit]struct {
	placeholder, example string
	suffixes             map[string]float64
}{
	Time:  {"TIME", "a time such as 86ns, 1.2us or 3ms", map[string]float64{"": 1, "ns": 1, "us": 1e3, "µs": 1e3, "μs": 1e3, "ms": 1e6, "s": 1e9}},
	Count: {"N", "a whole number such as 64 or 2k", multiples},
	Rate:  {"RATE", "a rate a second such as 100000, 1e5 or 2M", multiples},
	Share: {"SHARE", "a share such as 10% or 0.1", map[string]float64{"": 1, "%": 0.01}},
	Size: {"SIZE", "a size such as 4096 or 32KiB", map[string]float64{
		"": 1, "b": 1, "k": 1 << 10, "kb": 1 << 10, "kib": 1 << 10, "m": 1 << 20, "mb": 1 << 20, "mib": 1 << 20, "g": 1 << 30, "gb": 1 << 30, "gib": 1 << 30,
	}},
	Switch: {placeholder: "yes|no"},
}

// Placeholder is what stands for such a value in a usage line.
func (u Unit) Placeholder() string { return spellings[u].placeholder }

// Inputs stay within these bounds, so that no product or quotient overflows.
const smallest, largest = 1e-9, 1e18

func (u Unit) parse(text string, zeroOK bool) (float64, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if u == Switch {
		value, known := map[string]float64{"yes": 1, "true": 1, "on": 1, "1": 1, "no": 0, "false": 0, "off": 0, "0": 0}[text]
		if !known {
			return 0, errors.New("give yes or no")
		}
		return value, nil
	}
	if u == Rate {
		text = strings.TrimSuffix(text, "/s")
	}
	malformed := fmt.Errorf("give %s", spellings[u].example)
	value, suffix, ok := units.SplitNumber(text)
	scale, known := spellings[u].suffixes[suffix]
	if !ok || !known {
		return 0, malformed
	}
	switch value = significant(value*scale, 15); {
	case value == 0 && zeroOK:
		return 0, nil
	case value < 0 && zeroOK:
		return 0, errors.New("it must not be negative")
	case value <= 0:
		return 0, errors.New("it must be above zero")
	case value < smallest || value > largest:
		return 0, errors.New("it is out of range")
	case u == Count && value != math.Trunc(value):
		return 0, malformed
	case u == Share && value > 1 && suffix == "":
		return 0, malformed
	}
	return value, nil
}

func (u Unit) format(value float64) string {
	switch u {
	case Time:
		suffixes := []string{" ns", " µs", " ms", " s"}
		for len(suffixes) > 1 && value >= 1000 {
			value, suffixes = value/1000, suffixes[1:]
		}
		return digits(value) + suffixes[0]
	case Rate:
		return digits(value) + "/s"
	case Share:
		return digits(value*100) + "%"
	case Size:
		return units.Bytes(value)
	case Switch:
		return map[bool]string{true: "yes", false: "no"}[value != 0]
	}
	return digits(value)
}

// digits writes three significant digits, or four where that is exact, and large numbers in full.
func digits(value float64) string {
	if value >= 1e15 {
		return strconv.FormatFloat(value, 'g', 3, 64)
	}
	if value >= 1000 {
		return units.Count(int64(math.Round(value)))
	}
	rounded := significant(value, 4)
	if rounded != significant(value, 12) {
		rounded = significant(value, 3)
	}
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func significant(value float64, digits int) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', digits, 64), 64)
	return rounded
}
