package termtext

import (
	"os/exec"
	"strings"
	"testing"
	"unicode"
)

func TestText(t *testing.T) {
	for in, want := range map[string]string{
		"naïve 名前": "naïve 名前", "\x1b[2J": `\x1b[2J`, "a\nb": `a\nb`, "\xff": `\xff`, "\u202eevil": `\u202eevil`, "\u009b": `\u009b`,
	} {
		if got := Text(in); got != want {
			t.Errorf("Text(%q) = %q, want %q", in, got, want)
		}
	}
}

func FuzzText(f *testing.F) {
	f.Add("\x1b]0;title\a")
	f.Fuzz(func(t *testing.T, s string) {
		if got := Text(s); strings.ContainsFunc(got, unicode.IsControl) {
			t.Errorf("Text(%q) = %q", s, got)
		}
	})
}

func TestShellWordsSurviveAShell(t *testing.T) {
	for _, word := range []string{"", "plain", "a b", "it's", "$(echo x)", "`echo x`;*", "~"} {
		if got, err := exec.Command("sh", "-c", "printf %s "+Shell(word)).Output(); err != nil || string(got) != word {
			t.Errorf("%q came back as %q (%v)", word, got, err)
		}
	}
}

func TestWrapKeepsUnitsAndCommandsWhole(t *testing.T) {
	filler := strings.Repeat("x", PageWidth-len("Fix: ")-len(" 12"))
	for _, tail := range []string{"12 ms", "`a b c`"} {
		want := "Fix: " + filler + "\n     " + tail + "\n"
		if got := Paragraph("Fix: ", filler+" "+tail); got != want {
			t.Errorf("got %q", got)
		}
	}
}
