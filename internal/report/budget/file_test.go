package budget

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/ringtoll/ringtoll/internal/profile/scope"
)

var sampleRules = []Rule{
	{Name: "hot path", Thread: "rx-*", In: "poll_loop", After: 2 * time.Second, Limits: []Limit{
		{Key: scope.Key{Kind: scope.Syscalls}}, {Key: scope.Key{Kind: scope.Faults}}, {scope.Key{Kind: scope.Interrupts, Name: "timer"}, 10, time.Second},
	}},
	{Name: "requests", Per: 1000, Except: []string{"epoll_wait", "futex"}, Limits: []Limit{
		{Key: scope.Key{Kind: scope.Syscalls}, Amount: 4.5}, {Key: scope.Key{Kind: scope.Syscalls, Name: "write"}, Amount: 2},
	}},
	{Name: "whole run", Limits: []Limit{{Key: scope.Key{Kind: scope.Switches, Name: scope.Involuntary}, Amount: 1e6}}},
}

func sample(t testing.TB) string {
	data, err := os.ReadFile("testdata/v1.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := sample(t)
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"clean":           clean,
		"BOM, CRLF":       "\ufeff" + with("\n", "\r\n"),
		"UTF-16":          string(wide),
		"letter case":     with("rules", "Rules", "max", "MAX", "syscalls.write", "Syscalls.WRITE", "futex", "FUTEX", "2s", "2S", "/s", "/S"),
		"quoted":          with(": 0\n", ": \"0\"\n", "4.5", "'4.5'", "version: 1", `version: "1"`),
		"underscores":     with("1000000", "1_000_000", "1000", "1_000"),
		"exponents":       with("1000000", "1e6", "1000", "1.0E+3"),
		"suffixes":        with("1000000", "1M", "1000", "1k", "10/s", "010 / second", "2s", "2"),
		"no version":      with("version: 1\n", "---\n") + "---\n",
		"plain list":      with("[epoll_wait, futex]", "epoll_wait, futex"),
		"by name":         with("- name: hot path", "hot path:", "- name: requests", "requests:", "- name: whole run", "whole run:"),
		"tabs":            with("  ", "\t"),
		"no-break spaces": with(" ", "\u00a0"),
		"an alias":        with("syscalls: 0", "syscalls: &none 0", "faults: 0", "faults: *none"),
	} {
		rules, err := parse([]byte(text))
		if diff := cmp.Diff(sampleRules, rules); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestErrorsGiveTheLineAndTheWayOut(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{"thread:", "thraed:", `line 4: unknown key "thraed"; did you mean thread`},
		{"faults: 0", "fault: 0", `line 9: unknown key "fault"; did you mean faults`},
		{"syscalls.write", "syscalls.wirte", `line 16: unknown syscall "wirte"; did you mean write`},
		{"syscalls.write", "write", `line 16: unknown key "write"; did you mean syscalls.write`},
		{"interrupts.timer", "interrupts.eth0", "irq:DEVICE"},
		{"interrupts.timer", "signals.SIGUSR3", "did you mean SIGUSR1"},
		{"interrupts.timer", "signals.kill", "cannot be counted"},
		{"futex]", "futx]", `line 13: unknown syscall "futx"`},
		{"after: 2s", "faults: 0", "line 6: faults is a limit, and belongs under"},
		{"after: 2s", "after: soon", `line 6: "soon" is not a time`},
		{"after: 2s", "after: nan", `line 6: "nan" is not a time`},
		{"in: poll_loop", "in:", "line 5: in needs one value"},
		{"in: poll_loop", "in: [a, b]", "line 5: in needs one value"},
		{`"rx-*"`, "*-rx", "put quotes around a glob"},
		{"faults: 0", "Syscalls: 9", "line 9: syscalls was given on line 8 already"},
		{"faults: 0", "faults: -1", `line 9: faults: "-1" is not a number`},
		{"faults: 0", "faults: .inf", "not a number"},
		{"faults: 0", "faults: 1e99", "too large"},
		{"faults: 0", "faults: 1.000,5", "the comma"},
		{"faults: 0", "faults: 0.5", "not a whole count"},
		{"10/s", "10/day", "not a rate"},
		{"per: 1000", "per: 0", "above 0"},
		{"name: requests", "name: hot path", "line 11: two rules are named"},
		{"    max:\n      switches.involuntary: 1000000", "", "line 17: the rule limits nothing"},
		{"version: 1", "later: 1\nversion: 2", "line 2: the budget has version 2"},
		{"version: 1", "version: 1\n---", "a second YAML document"},
		{"      faults", "\tfaults", "not tabs"},
		{"faults: 0", "faults: [[[[[0]]]]]", "nested more than 8"},
		{"rules:\n", "rules:\n" + strings.Repeat("  - max: {faults: 0}\n", scope.Max), "at most 32 rules"},
		{sample(t), "# nothing\n", "empty"},
		{sample(t), "rules: []\n", "line 1: rules needs"},
		{"version: 1", strings.Repeat("#", maxBytes), "too large"},
	} {
		path := filepath.Join(t.TempDir(), "budget.yaml")
		if err := os.WriteFile(path, []byte(strings.Replace(sample(t), c.old, c.new, 1)), 0o644); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(path); err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), path) {
			t.Errorf("%.40q: got %v, want %q", c.new, err, c.want)
		}
	}
}

func TestARunKeepsItsOwnDraft(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rules := []Rule{{
			Name: rapid.SampledFrom([]string{"a: b", "123", "#", "null"}).Draw(t, "name"), Thread: "*-rx", Survey: true,
			Per: rapid.SampledFrom([]float64{0, 3, 1000, 1e9}).Draw(t, "per"), Except: []string{"futex"},
		}}
		count := rapid.Int64Range(0, 1e11)
		run := goodRun(map[scope.Key]int64{write: count.Draw(t, "writes"), minor: count.Draw(t, "faults")})
		run.Observations[0].Span = time.Duration(rapid.Int64Range(1e6, 1e13).Draw(t, "span"))
		if rapid.Bool().Draw(t, "cut off") {
			run.ExitStatus = nil
		}
		headroom := rapid.SampledFrom([]float64{0, 0.2}).Draw(t, "headroom")
		CompleteSurveys(rules, run, headroom)
		var text bytes.Buffer
		if err := Draft(&text, rules, run, headroom); err != nil {
			t.Fatal(err)
		}
		read, err := parse(text.Bytes())
		if rules[0].Survey = false; err != nil || !cmp.Equal(read, rules) || Judge(read, run).Outcome != Held {
			t.Fatalf("%v\n%s", err, &text)
		}
		run.Observations[0].Counts[write] = 2*run.Observations[0].Counts[write] + 2
		if Judge(read, run).Outcome != Broke {
			t.Fatalf("twice the calls keep\n%s", &text)
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample(f)))
	f.Add([]byte("rules: &a {x: *a}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		rules, err := parse(data)
		if err == nil && len(rules) == 0 {
			t.Fatal("a budget without rules would always pass")
		}
		for _, rule := range rules {
			if len(rule.Limits) == 0 || rule.After < 0 || rule.Allowed(rule.Limits[0], time.Hour) < 0 {
				t.Fatalf("got %+v", rule)
			}
		}
		if err != nil {
			return
		}
		// What loads can be written again, and then asks for the same scopes.
		var draft bytes.Buffer
		if err := Draft(&draft, rules, &scope.Run{Observations: make([]scope.Observation, len(rules))}, 0); err != nil {
			t.Fatal(err)
		}
		again, err := parse(draft.Bytes())
		if diff := cmp.Diff(Scopes(rules), Scopes(again)); err != nil || diff != "" {
			t.Fatalf("%v\n%s\n%s", err, diff, &draft)
		}
	})
}
