package seccomp_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

// onEach runs `ringtoll seccomp` as an ordinary user, on ptrace, and as root, on eBPF.
func onEach(t *testing.T, files map[string]string, test func(d desk, run func(line string, more ...string) testenv.Result)) {
	for _, backend := range []string{"ptrace", "ebpf"} {
		t.Run(backend, func(t *testing.T) {
			d := newDesk(t, files)
			test(d, func(line string, more ...string) testenv.Result {
				cmd := d.command(append(strings.Fields("seccomp "+line), more...)...)
				if backend == "ptrace" {
					return testenv.Run(t, testenv.AsUser(cmd))
				}
				testenv.Root(t)
				return testenv.Run(t, cmd)
			})
		})
	}
}

const deniedSource = "testdata/denied.c"

// Of the fixture's calls, it denies each getppid, and getpgid(1) but not getpgid(0).
const denyTwo = `{"defaultAction":"SCMP_ACT_ALLOW","syscalls":[{"action":"SCMP_ACT_ERRNO","names":["getppid"]},
	{"action":"SCMP_ACT_ERRNO","errnoRet":38,"names":["getpgid"],"args":[{"index":0,"value":1,"op":"SCMP_CMP_EQ"}]}]}`

func (d desk) listsDenied(stderr, verdict, warning string) {
	d.Helper()
	place := func(function, marker string) string {
		return fmt.Sprintf(`from %s \(.*denied.c:%d\)\n`, function, testenv.Line(d, deniedSource, marker))
	}
	want := `two.json ` + verdict + ` 1,001 calls:\n` +
		`  getppid +1,000 calls +ERRNO\(EPERM\) +` + place("often", "// often") +
		`  getpgid\(1\) +1 call +ERRNO\(ENOSYS\) +` + place("once", "// once") + warning + `To allow`
	if !regexp.MustCompile(want).MatchString(stderr) {
		d.Errorf("%s does not match:\n%s", want, stderr)
	}
}

func TestAuditDeniesNothingAndListsEachCall(t *testing.T) {
	files := map[string]string{"two.json": denyTwo, "none.json": denying("KILL", "swapon")}
	onEach(t, files, func(d desk, run func(string, ...string) testenv.Result) {
		program := testenv.C(d, deniedSource)
		// As a daemon, the fixture makes its calls after the command has ended.
		for _, mode := range []string{"plain", "daemon"} {
			result := run("exec --audit two.json --", program, mode)
			if d.listsDenied(result.Stderr, "would have denied", `warning: the command ended with status 3, so it may not have taken the paths that you meant to audit\n`); result.Status != 3 || result.Stdout != "0 failed\n" {
				d.Errorf("got %+v", result)
			}
		}
		d.contains(run("exec --audit none.json --", "true").Stderr, "none.json would have denied no call\n")
		d.contains(run("exec --audit none.json --", program, "plain").Stderr, "none of the calls that were seen\nwarning: the command ended with status 3")
		for file, want := range map[string]int{"none.json": 0, "two.json": 1} {
			if result := run("exec --audit --fail "+file+" --", "sh", "-c", `"$0" plain; true`, program); result.Status != want {
				d.Errorf("%s: got %+v", file, result)
			}
		}
	})
}

func TestExecNamesWhatItDenied(t *testing.T) {
	files := map[string]string{"two.json": denyTwo, "kill.json": denying("KILL_PROCESS", "getppid")}
	onEach(t, files, func(d desk, run func(string, ...string) testenv.Result) {
		program := testenv.C(d, deniedSource)
		result, killed := run("exec two.json --", program, "plain"), run("exec kill.json --", program, "plain")
		if result.Status != 3 || result.Stdout != "1001 failed\n" || killed.Status != 159 {
			d.Errorf("got %+v and %+v", result, killed)
		}
		if strings.HasSuffix(d.Name(), "ptrace") {
			d.contains(result.Stderr, "exec --audit")
			return
		}
		d.listsDenied(result.Stderr, "denied", "")
		d.contains(killed.Stderr, "getppid  1 call  KILL_PROCESS  from often")
	})
}

func TestVerifyListsEveryDifference(t *testing.T) {
	names := abi.Names(abi.Native)[40:66]
	d := newDesk(t, map[string]string{"many.json": denying("ERRNO", names...), "open.json": denying("ERRNO"), "two.json": denyTwo})
	d.expect(1, "They differ on 26 calls; --all lists them", "verify many.json open.json")
	var verdict struct {
		Differences []struct{ Call struct{ Name string } }
	}
	if err := json.Unmarshal([]byte(d.expect(1, "", "verify --all --format json many.json open.json").Stdout), &verdict); err != nil {
		t.Fatal(err)
	}
	var listed []string
	for _, difference := range verdict.Differences {
		listed = append(listed, difference.Call.Name)
	}
	if !slices.Equal(listed, names) {
		t.Errorf("got %v, want %v", listed, names)
	}
	d.expect(1, "\ngetpgid, as in getpgid(1)  ERRNO(ENOSYS)  ALLOW", "verify --all two.json open.json")
}

func (d desk) record(path string, argv ...string) {
	d.Helper()
	testenv.Run(d, testenv.AsUser(d.command(append([]string{"profile", "--backend", "ptrace", "-o", path, "--"}, argv...)...)))
}

func (d desk) read(name string) string {
	text, err := os.ReadFile(filepath.Join(d.dir, name))
	if err != nil {
		d.Fatal(err)
	}
	return string(text)
}

func TestAddingARecording(t *testing.T) {
	program := testenv.C(t, deniedSource)
	d := newDesk(t, map[string]string{"two.json": strings.Replace(denyTwo, "ALLOW", "ERRNO", 1)})
	d.record("start.profile", program)
	d.record("work.profile", program, "plain")
	for _, file := range []string{"app.json", "app.yaml"} {
		d.expect(0, "The profile allows", "gen --no-new-privs start.profile -o "+file)
		d.expect(3, "1002 failed", "exec "+file+" --", program, "plain")
		before := d.read(file)
		d.expect(0, "Added 2 syscalls", "gen work.profile --add-to "+file+" -o "+file)
		d.expect(3, "0 failed", "exec "+file+" --", program, "plain")
		d.expect(0, "0 errors, 0 warnings", "lint --no-new-privs --profile work.profile "+file)
		d.contains(d.read(file), strings.TrimRight(before, "]} \n"))
		if again := d.expect(0, "Added 0 syscalls", "gen work.profile --add-to "+file); again.Stdout != d.read(file) {
			t.Errorf("adding nothing changed %s", file)
		}
	}
	d.contains(d.read("app.yaml"), "kind: SeccompProfile")
	d.expect(1, "both let the same calls through", "verify app.json app.yaml")
	d.expect(0, "getppid(0) was recorded, but the profile's own rules", "gen work.profile --add-to two.json")
	d.expect(125, "leave out --log", "gen work.profile --add-to app.json --log")

	d.expect(0, "denies nothing", "gen --log --no-new-privs start.profile -o log.json")
	d.expect(3, "0 failed", "exec log.json --", program, "plain")
	d.expect(3, "would have denied none of the calls that were seen and logged 1,002:", "exec --audit log.json --", program, "plain")
}

func TestSeveralSeccompProfilesInAFile(t *testing.T) {
	object := func(name, spec string) string {
		return "---\napiVersion: security-profiles-operator.x-k8s.io/v1\nkind: SeccompProfile\nmetadata:\n  name: " + name + "\nspec:\n" + spec
	}
	d := newDesk(t, map[string]string{
		"all.yaml": "kind: Namespace\n" + object("shut", "  defaultAction: SCMP_ACT_ERRNO\n") +
			object("base", "  defaultAction: SCMP_ACT_ALLOW\n  syscalls:\n  - {action: SCMP_ACT_ERRNO, names: [getppid]}\n") +
			object("more", "  defaultAction: SCMP_ACT_ALLOW\n  baseProfileName: base\n  syscalls:\n  - action: SCMP_ACT_ERRNO\n    errnoRet: 38\n"+
				"    names: [getpgid]\n    args: [{index: 0, value: 0x1, op: SCMP_CMP_EQ}]\n"),
		"two.json":  denyTwo,
		"typo.yaml": object("x", "  defaultAction: SCMP_ACT_ALOW\n"),
		"lone.yaml": object("x", "  defaultAction: SCMP_ACT_ALLOW\n  baseProfileName: runc-v1\n"),
	})
	d.expect(1, "all.yaml:8: error: shut: runc cannot start", "lint all.yaml")
	d.expect(0, "Equivalent", "verify all.yaml#more two.json")
	d.expect(125, `all.yaml#NAME to choose one of "shut", "base", "more"`, "verify all.yaml two.json")
	d.expect(125, `no SeccompProfile named "none"`, "lint all.yaml#none")
	d.expect(125, "line 7 (spec.defaultAction): unknown action", "lint typo.yaml")
	d.expect(125, `base profile "runc-v1" is not in this file`, "lint lone.yaml")
}
