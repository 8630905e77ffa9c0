package doctor

import (
	"strings"
	"testing"
)

func TestGate(t *testing.T) {
	report := &Report{Checks: []Check{{Name: "kpti", Status: OK}, {Name: "smt", Status: Warn}, {Name: "irqs", Status: Note}, {Name: "audit", Status: Unknown}}}
	for _, c := range []struct{ statuses, ignored, want string }{
		{"", "", ""},
		{"Warning", "", "smt"},
		{"note", "", "smt irqs"},
		{"warn unknown", "SMT", "audit"},
		{"ok", "", "takes warn, note and unknown"},
		{"warn", "irq", "did you mean irqs"},
		{"", "smt", "without --fail-on"},
	} {
		gate, err := NewGate(strings.Fields(c.statuses), strings.Fields(c.ignored))
		if got := strings.Join(gate.Failures(report), " "); err == nil && got != c.want || err != nil && (c.want == "" || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}
