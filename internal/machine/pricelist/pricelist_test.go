package pricelist

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/ringtoll/ringtoll/internal/base/outfile"
	"golang.org/x/perf/benchfmt"
)

const sample = "testdata/version1.json"

func load(t testing.TB) (*List, []byte) {
	t.Helper()
	data, err := os.ReadFile(sample)
	if err != nil {
		t.Fatal(err)
	}
	l, err := Decode(data)
	if err != nil {
		t.Fatal(err)
	}
	return l, data
}

func written(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var b strings.Builder
	if err := write(&b); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

// wantLines checks for lines, whatever their spacing.
func wantLines(t *testing.T, text string, wanted ...string) {
	t.Helper()
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	for _, want := range wanted {
		if !slices.Contains(lines, want) {
			t.Errorf("no line %q in:\n%s", want, text)
		}
	}
}

func TestSummarize(t *testing.T) {
	// Of 11 samples, the 3rd and 9th hold the median only 93.5% of the time, so the interval must be wider.
	f := Summarize([]float64{1000, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10})
	if f.NS != 6 || f.LowNS < 2 || f.LowNS > 3 || f.HighNS < 9 || f.HighNS > 10 || f.HighNS-f.LowNS < 7 {
		t.Errorf("got %+v", f)
	}
	if f := Summarize([]float64{3, 1}); f.NS != 2 || f.LowNS != 1 || f.HighNS != 3 {
		t.Errorf("two samples gave %+v", f)
	}
}

func TestSaveAndLoad(t *testing.T) {
	l, _ := load(t)
	path := filepath.Join(t.TempDir(), "prices.json")
	if err := outfile.Write(t.Context(), path, l.WriteJSON); err != nil {
		t.Fatal(err)
	}
	again, err := Load(path)
	if diff := cmp.Diff(l, again); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	var public struct{ Results []map[string]any }
	if err := json.Unmarshal([]byte(written(t, l.WriteJSON)), &public); err != nil {
		t.Fatal(err)
	}
	if ns, present := public.Results[len(public.Results)-1]["ns"]; !present || ns != nil {
		t.Errorf("a skipped row's ns is %v", ns)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	l, data := load(t)
	windows := append([]byte("\xef\xbb\xbf"), bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n"))...)
	var fields map[string]any
	if err := json.Unmarshal(data, &fields); err != nil {
		t.Fatal(err)
	}
	delete(fields, "format")
	sorted, _ := json.Marshal(fields)
	for _, variant := range [][]byte{windows, sorted} {
		if again, err := Decode(variant); err != nil || !cmp.Equal(l, again) {
			t.Errorf("%.30q: %v", variant, err)
		}
	}
}

func TestBadFiles(t *testing.T) {
	_, data := load(t)
	for text, want := range map[string]string{
		"":                               "not a price list",
		`{"format": "ringtoll-profile"}`: "not a price list",
		string(data[:len(data)/2]):       "truncated or damaged",
		`{"format": "ringtoll-prices"}`:  "truncated or damaged",
		`{"format": "ringtoll-prices", "version": 2, "results": 7}`: "upgrade ringtoll",
		`{"host": {}, "results": [{"name": "a", "ns": "1"}]}`:       "results.ns cannot hold this string",
		`{"host": {}, "results": [{"name": "a"}, {"name": "a"}]}`:   "row 2",
		`{"host": {}, "results": [{"name": "a", "ns": 1e300}]}`:     "impossible figure",
	} {
		if _, err := Decode([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q gave %v, want %q", text, err, want)
		}
	}
}

func TestText(t *testing.T) {
	l, _ := load(t)
	l.Results[0].Warnings = []string{"\x1b[2J"}
	text := written(t, l.WriteText)
	wantLines(t, text,
		"syscall/go 305 ns 290 to 327 ns call, 1.16x getppid",
		"syscall/seccomp-cached 318 ns 265 to 325 ns call, within noise of getppid",
		"fault/file 3.59 µs 2.84 to 3.91 µs fault of 16 pages",
		"1 MiB within noise -4.44 to 18.7 µs",
		"remedy/uring-8 not run io_uring is not available: operation not permitted")
	if strings.Contains(text, "\x1b") {
		t.Error("an escape from the file reached the terminal")
	}
}

func TestBenchstatReadsTheGoFormat(t *testing.T) {
	l, _ := load(t)
	samples := map[string]int{}
	reader := benchfmt.NewReader(strings.NewReader(written(t, l.WriteGoBench)), "prices")
	for reader.Scan() {
		result, ok := reader.Result().(*benchfmt.Result)
		if !ok {
			t.Fatal(reader.Result())
		}
		samples[result.Name.String()]++
	}
	if len(samples) != 10 || samples["Syscall/getppid"] != 6 || samples["Indirect/syscall/set=32KiB"] != 6 {
		t.Errorf("got %v", samples)
	}
}

func TestCompare(t *testing.T) {
	row := func(name string, low, ns, high float64) Result {
		return Result{Name: name, Figure: Figure{NS: ns, LowNS: low, HighNS: high}}
	}
	before := &List{Results: []Result{row("slower", 95, 100, 105), row("faster", 95, 100, 105), row("same", 90, 100, 110), row("gone", 1, 1, 1), row("born", -5, 1, 5)}}
	after := &List{Results: []Result{row("new", 2, 2, 2), row("same", 105, 120, 130), row("slower", 240, 250, 260), row("faster", 70, 75, 80), row("born", 40, 51, 60), {Name: "gone", Skipped: "no"}}}
	c := Compare(before, after)
	wantLines(t, written(t, c.WriteText),
		"slower 100 ns 250 ns +150 ns (+150%)", "faster 100 ns 75 ns -25 ns (-25%)", "same 100 ns 120 ns within noise",
		"gone 1 ns - only before", "new - 2 ns only after", "born within noise 51 ns +50 ns")
	if first := c.Results[0]; *first.Ratio != 2.5 || !first.Significant {
		t.Errorf("got %+v", first)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"host": {}, "results": [{"name": "a", "ns": 1, "against": "a", "curve": [{"bytes": 1, "ns": -2}]}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if l, err := Decode(data); err == nil {
			c := Compare(l, l)
			for _, write := range []func(io.Writer) error{l.WriteText, l.WriteJSON, l.WriteGoBench, c.WriteText, c.WriteJSON} {
				written(t, write)
			}
			if slices.ContainsFunc(c.Results, func(c Change) bool { return c.Significant }) {
				t.Error("a list differs from itself")
			}
		}
	})
}
