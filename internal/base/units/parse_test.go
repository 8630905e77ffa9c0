package units

import (
	"strings"
	"testing"
)

func TestParseNumber(t *testing.T) {
	for text, want := range map[string]float64{
		"0": 0, "1,000": 1000, "1_000": 1000, "10k": 1e4, "1.1 K": 1100, "2M": 2e6, "1e3": 1000, " +.5 ": 0.5, "12,345,678.5": 12345678.5,
	} {
		if got, err := ParseNumber(text); got != want || err != nil {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"1,5": "the comma", "0,500": "the comma", "1.000,5": "the comma", "-1": "not a number", "": "not a number", "5m": "not a number",
		"NaN": "not a number", "1e16": "too large",
	} {
		if _, err := ParseNumber(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func FuzzParseNumber(f *testing.F) {
	f.Add("1,000.5k", uint32(1234567))
	f.Fuzz(func(t *testing.T, text string, count uint32) {
		if n, err := ParseNumber(text); err == nil && !(n >= 0 && n <= MaxNumber) {
			t.Errorf("%q gave %v", text, n)
		}
		if n, err := ParseNumber(Count(int64(count))); n != float64(count) || err != nil {
			t.Errorf("%d, as reports write it, gave %v, %v", count, n, err)
		}
	})
}
