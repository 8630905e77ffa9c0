package policy_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	docker "github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/meaning"
	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
	"github.com/ringtoll/ringtoll/internal/seccomp/seccomptest"
)

func withEntries(entries string) string {
	return "{\"defaultAction\": \"SCMP_ACT_ERRNO\", \"defaultErrnoRet\": 38,\n\"syscalls\": [\n" + entries + "]}"
}

func TestErrorsGiveThePlace(t *testing.T) {
	read := func(rest string) string {
		return withEntries(`{"names":["read"],"action":"SCMP_ACT_ALLOW",` + rest + `}`)
	}
	for text, want := range map[string]string{
		`{}`:                        `"defaultAction" is missing`,
		`null`:                      `expected an object`,
		`[]`:                        `expected an object`,
		"{\n\"defaultAction\":":     "line 2: the JSON ends early",
		"{\n\n// no\n}":             "line 3: not valid JSON",
		withEntries(``) + "{}":      "text follows",
		strings.Repeat("[", 1e5):    "the limit is 32 levels",
		`{"ociVersion":"1.0.2"}`:    "no linux.seccomp",
		withEntries(`null`):         "line 3 (syscalls[0]): expected an object",
		read(`"arg":[]`):            `line 3 (syscalls[0].arg): unknown key "arg"; did you mean args?`,
		read(`"action":"x"`):        `"action" appears twice`,
		read(`"name":"write"`):      `not both`,
		read(`"errno":"EPREM"`):     `unknown errno`,
		read(`"errnoRet":70000`):    `from 0 to 4094`,
		read(`"args":{}`):           `expected a list`,
		read(`"args":[{"op":"="}]`): `unknown operator "="`,

		read(`"args":[{"op":"SCMP_CMP_EQ","index":6}]`):              `syscalls[0].args[0].index): expected a whole number from 0 to 5`,
		read(`"args":[{"op":"SCMP_CMP_EQ","value":-1}]`):             `args[0].value): expected a whole number`,
		read(`"args":[{"op":"SCMP_CMP_NEQ"}]`):                       `did you mean SCMP_CMP_EQ or SCMP_CMP_NE?`,
		read(`"includes":{"caps":["CAP_SYS_ADMNI"]}`):                `did you mean CAP_SYS_ADMIN?`,
		read(`"excludes":{"minKernel":"new"}`):                       `no kernel version`,
		withEntries(`{"action":"SCMP_ACT_ALLOW"}`):                   `"names" is missing`,
		withEntries(`{"names":[1],"action":"SCMP_ACT_ALLOW"}`):       `names[0]): expected a string`,
		withEntries(`{"names":["read"],"action":"SCMP_ACT_ALOW"}`):   `did you mean SCMP_ACT_ALLOW?`,
		`{"defaultAction":"SCMP_ACT_LOG","architectures":["amd64"]}`: `unknown architecture "amd64"`,
	} {
		if _, err := policy.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %q", text, err, want)
		}
	}
}

func TestFormsOfOneFile(t *testing.T) {
	clean := withEntries(`{"names":["read"],"action":"SCMP_ACT_ALLOW"}`)
	want := seccomptest.Policy(t, clean, policy.ThisHost()).Encode()
	for name, text := range map[string]string{
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"key case":     strings.ReplaceAll(clean, "names", "Names"),
		"old name":     withEntries(`{"name":"read","action":"SCMP_ACT_ALLOW","args":null,"includes":{}}`),
		"Podman errno": strings.ReplaceAll(clean, `"defaultErrnoRet": 38`, `"defaultErrno": "ENOSYS"`),
		"config.json":  `{"ociVersion":"1.0.2","root":{},"linux":{"seccomp":` + clean + `}}`,
	} {
		if got := seccomptest.Policy(t, text, policy.ThisHost()).Encode(); !bytes.Equal(got, want) {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestPrecedence(t *testing.T) {
	const tested = `"args":[{"index":0,"value":0,"op":"SCMP_CMP_EQ"}]`
	entry := func(action, rest string) string {
		return fmt.Sprintf(`{"names":["read"],"action":"SCMP_ACT_%s",%s}`, action, rest)
	}
	const plain = `"comment":""`
	for entries, want := range map[string]filter.Action{
		entry("ERRNO", plain):                                         filter.EPERM,
		entry("ALLOW", plain) + "," + entry("KILL", plain):            filter.Allow,
		entry("KILL", tested) + "," + entry("LOG", plain):             filter.Log,
		entry("ERRNO", `"errnoRet":38`) + "," + entry("ALLOW", plain): filter.Allow,
		entry("ALLOW", `"includes":{"caps":["CAP_BPF","CAP_KILL"]}`):  filter.ENOSYS,
		entry("ALLOW", `"excludes":{"caps":["CAP_BPF","CAP_KILL"]}`):  filter.ENOSYS,
		entry("ALLOW", `"includes":{"caps":["CAP_BPF"]}`):             filter.Allow,
		entry("ALLOW", `"includes":{"arches":["arm64"]}`):             filter.ENOSYS,
		entry("ALLOW", `"includes":{"minKernel":"5.15"}`):             filter.Allow,
		entry("ALLOW", `"includes":{"minKernel":"6.1"}`):              filter.ENOSYS,
	} {
		p := seccomptest.Policy(t, withEntries(entries), seccomptest.Host(policy.Runc, "CAP_BPF"))
		if got, _ := p.Evaluate(filter.Numbered(abi.X86_64, 0)); got != want {
			t.Errorf("%s: got %v, want %v", entries, got, want)
		}
	}
}

func TestSelectsEntriesAsDockerDoes(t *testing.T) {
	for _, set := range []string{"none", "docker", "all", "sys_admin"} {
		host := policy.ThisHost()
		host.Caps, _ = policy.ParseCaps([]string{set})
		spec := &specs.Spec{Process: &specs.Process{Capabilities: &specs.LinuxCapabilities{Bounding: host.Caps}}}
		oci, err := docker.GetDefaultProfile(spec)
		if err != nil {
			t.Fatal(err)
		}
		text, _ := json.Marshal(oci)
		space := meaning.NewSpace()
		if space.OfPolicy(seccomptest.Policy(t, string(text), host)) != space.OfPolicy(seccomptest.Policy(t, string(seccomptest.Docker()), host)) {
			t.Errorf("with --cap %s, Docker makes something else of its profile", set)
		}
	}
}

func TestTooManyRules(t *testing.T) {
	tests := slices.Repeat([]string{`{"index":0,"value":1,"op":"SCMP_CMP_EQ"}`}, 100)
	names, _ := json.Marshal(abi.Names(abi.X86_64))
	file, _ := policy.Parse([]byte(withEntries(fmt.Sprintf(`{"names":%s,"action":"SCMP_ACT_LOG","args":[%s]}`, names, strings.Join(tests, ",")))))
	if _, err := file.Resolve(policy.ThisHost()); err == nil || !strings.Contains(err.Error(), "8,192") {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(withEntries(`{"names":["read"],"action":"SCMP_ACT_ERRNO","errno":"EIO","includes":{"minKernel":"4.8"}}`)))
	f.Add(seccomptest.NewRandom(1).File(3, seccomptest.Actions...).Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := policy.Parse(data)
		if err != nil {
			return
		}
		if again, err := policy.Parse(file.Encode()); err != nil || !bytes.Equal(again.Encode(), file.Encode()) {
			t.Errorf("the file does not survive being written and read: %v", err)
		}
	})
}

func TestExtendedKeepsTheRestOfTheFile(t *testing.T) {
	const head, spec = `{"defaultAction":"SCMP_ACT_ERRNO"`, "# kept\nkind: SeccompProfile\nspec:\n  defaultAction: SCMP_ACT_ERRNO\n"
	gated := `{"names":["bpf"],"action":"SCMP_ACT_ALLOW","includes":{"caps":["CAP_BPF"]}}`
	for text, kept := range map[string]string{
		head + "}": head, head + `,"syscalls":null}`: head, head + `,"syscalls":[ ]}`: head, head + `,"syscalls":[` + gated + "]}": gated,
		`{"ociVersion":"1","linux":{"seccomp":` + head + `}},"hostname":"h"}`: `"hostname":"h"`,
		spec: "# kept", spec + "  syscalls:\n": "# kept", spec + "  syscalls: []\n---\nkind: Pod\n": "kind: Pod",
	} {
		before, err := policy.Parse([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		extended, _ := before.Extended([]policy.Entry{{Action: filter.Allow, Names: []policy.Name{{Text: "read"}}}})
		after, err := policy.Parse(extended)
		if err != nil || len(after.Entries) != len(before.Entries)+1 || after.Entries[len(before.Entries)].Names[0].Text != "read" ||
			!strings.Contains(string(extended), kept) {
			t.Errorf("%s became %s: %v", text, extended, err)
		}
	}
}

// Whatever parses can be extended, and then parses with one more entry.
func FuzzExtend(f *testing.F) {
	f.Add("kind: SeccompProfile\nspec: {defaultAction: SCMP_ACT_LOG, syscalls: [{names: &n [a], action: SCMP_ACT_KILL}, {names: *n, action: SCMP_ACT_TRAP}]}")
	f.Add("kind: List\nitems:\n- kind: SeccompProfile\n  spec:\n    defaultAction: SCMP_ACT_LOG\n---\n")
	f.Add("kind: &a [*a]")
	f.Add(`{"defaultAction":"SCMP_ACT_LOG","syscalls":null}`)
	f.Fuzz(func(t *testing.T, text string) {
		before, err := policy.Parse([]byte(text))
		if err != nil {
			return
		}
		extended, err := before.Extended([]policy.Entry{{Action: filter.Allow, Names: []policy.Name{{Text: "read"}}}})
		if err != nil {
			return
		}
		if after, err := policy.Parse(extended); err != nil || len(after.Entries) != len(before.Entries)+1 {
			t.Errorf("%q became %q: %v", text, extended, err)
		}
	})
}
