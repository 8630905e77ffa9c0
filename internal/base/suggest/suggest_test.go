package suggest

import "testing"

func TestHint(t *testing.T) {
	known := []string{"openat", "open", "write", "clock/vdso"}
	for name, want := range map[string]string{
		"opnat": "; did you mean openat?", "OPENA": "; did you mean open or openat?", "vdso": "; did you mean clock/vdso?", "zzzzzz": "", "": "",
	} {
		if got := Hint(name, known); got != want {
			t.Errorf("Hint(%q) = %q, want %q", name, got, want)
		}
	}
}
