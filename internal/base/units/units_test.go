package units

import "testing"

func TestSpelling(t *testing.T) {
	for _, c := range [][2]string{
		{Count(0), "0"}, {Count(999), "999"}, {Count(1234567), "1,234,567"}, {Count(-123456), "-123,456"},
		{Plural(1, "switch"), "1 switch"}, {Plural(2, "switch"), "2 switches"}, {Plural(1200, "thread"), "1,200 threads"},
		{Short(950), "950"}, {Short(999.7), "1k"}, {Short(12345), "12.3k"},
		{Duration(480), "480 ns"}, {Duration(1_250_000), "1.25 ms"}, {Duration(7.2e12), "7,200 s"},
		{Bytes(1023), "1,023 B"}, {Bytes(4096), "4 KiB"},
		{Percent(0), "0%"}, {Percent(0.0004), "<0.1%"}, {Percent(0.025), "2.5%"}, {Percent(0.374), "37%"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
