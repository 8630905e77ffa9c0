package cli

import (
	"os"
	"strings"
	"testing"
)

// expect runs the words of line, less their single quotes, and looks for a text in either stream.
func expect(t *testing.T, status int, text, line string) (stdout string) {
	t.Helper()
	args := strings.Fields(line)
	for i := range args {
		args[i] = strings.Trim(args[i], "'")
	}
	var out, errs strings.Builder
	if got := Main(args, &out, &errs); got != status || !strings.Contains(out.String()+errs.String(), text) {
		t.Errorf("%s: want status %d and %q, got %d, %q and %q", line, status, text, got, &out, &errs)
	}
	if status == statusFailed && (out.Len() > 0 || strings.Count(errs.String(), "\n") != 1) {
		t.Errorf("%s: want one line of error, got %q and %q", line, &out, &errs)
	}
	return out.String()
}

func TestMistakesReadAlike(t *testing.T) {
	t.Chdir(t.TempDir())
	for line, want := range map[string]string{
		"profil -p 1":             `unknown command "profil" for "ringtoll"; did you mean profile?`,
		"seccomp lnt --strict x":  `unknown command "lnt" for "ringtoll seccomp"; did you mean lint?`,
		"model swich --direct 1":  "did you mean switch",
		"model everything":        "use one of batch, block, budget",
		"help seccomp lnt":        "did you mean lint?",
		"completion bsh":          "did you mean bash",
		"model --rate 2M":         "unknown flag: --rate",
		"--version":               "did you mean `ringtoll version`?",
		"bench --samples many":    `"--samples" flag: give a whole number;`,
		"bench --list=perhaps":    "give true or false",
		"bench --list -o x":       "--output does not go with --list",
		"bench -o ''":             "--output is empty",
		"seccomp gen --base '' x": "--base is empty",
		"model rate --prices ''":  "--prices is empty",
		"bench -o -":              "/dev/stdout",
		"profile -o - -- true":    "/dev/stdout",
	} {
		expect(t, statusFailed, want, line)
	}
	if left, _ := os.ReadDir("."); len(left) > 0 {
		t.Errorf("left %v behind", left)
	}
}

func TestHelpAndCompletionAreNoMistakes(t *testing.T) {
	for line, want := range map[string]string{
		"help":                  "Available Commands",
		"seccomp":               "Available Commands",
		"model --help":          "Available Commands",
		"help seccomp lint":     "--strict",
		"completion bash":       "__start_ringtoll",
		"__complete seccomp li": "lint",
	} {
		expect(t, 0, want, line)
	}
}

func TestCompileKeepsItsInput(t *testing.T) {
	t.Chdir(t.TempDir())
	const policy = `{"defaultAction": "SCMP_ACT_ALLOW"}`
	if err := os.WriteFile("p.json", []byte(policy), 0o600); err != nil {
		t.Fatal(err)
	}
	expect(t, statusFailed, "would replace p.json", "seccomp compile p.json -o ./p.json")
	expect(t, statusFailed, "would replace p.json", "seccomp gen p.json -o p.json")
	expect(t, statusFailed, "binary", "seccomp compile p.json -S -o -")
	expect(t, 0, "verified", "seccomp compile p.json -o p.bpf")
	piped := expect(t, 0, "verified", "seccomp compile p.json -o -")
	for name, want := range map[string]string{"p.json": policy, "p.bpf": piped} {
		if got, _ := os.ReadFile(name); string(got) != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
}
