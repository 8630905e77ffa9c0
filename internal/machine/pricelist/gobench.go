package pricelist

import (
	"fmt"
	"io"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/base/units"
)

// WriteGoBench writes one line for each sample, in the format of `go test -bench`, for benchstat.
// The kernel is left out of the header, or benchstat would not compare two kernels.
func (l *List) WriteGoBench(w io.Writer) error {
	var b strings.Builder
	fmt.Fprintf(&b, "goos: linux\ngoarch: %s\npkg: ringtoll\ncpu: %s\n", termtext.Text(l.Host.Arch), termtext.Text(l.Host.CPU))
	for _, r := range l.Results {
		name := strings.ReplaceAll(termtext.Text(r.Name), " ", "_")
		name = "Benchmark" + strings.ToUpper(name[:1]) + name[1:]
		switch {
		case r.Skipped != "":
			fmt.Fprintf(&b, "--- SKIP: %s: %s\n", name, termtext.Text(r.Skipped))
		case len(r.Curve) == 0:
			r.writeSamples(&b, name)
		}
		for _, p := range r.Curve {
			p.writeSamples(&b, name+"/set="+strings.ReplaceAll(units.Bytes(float64(p.Bytes)), " ", ""))
		}
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func (f Figure) writeSamples(b *strings.Builder, name string) {
	samples := f.Samples
	if len(samples) == 0 {
		samples = []float64{f.NS}
	}
	for _, ns := range samples {
		fmt.Fprintf(b, "%s\t1\t%.3f ns/op\n", name, ns)
	}
}
