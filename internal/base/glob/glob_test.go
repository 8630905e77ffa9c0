package glob

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzMatchAgreesWithARegexp(f *testing.F) {
	for _, seed := range [][2]string{
		{"work*", "worker/3"}, {"*er/?", "worker/3"}, {"?", "é"}, {"a[1]", "a[1]"}, {"a[1]", "a1"}, {"*a*b", "aabab"}, {"", "a"}, {"**", ""},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, pattern, name string) {
		got := Match(pattern, name)
		expression, err := regexp.Compile("(?s)^" + strings.NewReplacer(`\\`, `\\`, `\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(pattern)) + "$")
		if err == nil && utf8.ValidString(name) && got != expression.MatchString(name) {
			t.Errorf("Match(%q, %q) = %t", pattern, name, got)
		}
	})
}
