package lint

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/seccomp"
	"github.com/ringtoll/ringtoll/internal/seccomp/needs"
	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
	"github.com/ringtoll/ringtoll/internal/seccomp/seccomptest"
)

func check(t testing.TB, text string, runtime policy.Runtime, options Options) *Report {
	t.Helper()
	source, err := seccomp.Decode("p.json", []byte(text), seccomptest.Host(runtime))
	if err != nil {
		t.Fatal(err)
	}
	report, err := Check(source, options)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// sound returns a profile without findings, less one name, and with more entries from line 2.
func sound(without string, entries ...string) string {
	start := needs.Runtimes[policy.Runc]
	names := slices.DeleteFunc(slices.Concat(start.Always, start.Sometimes, start.Privileged, []string{"exit_group"}),
		func(name string) bool { return name == without })
	first := `{"action":"SCMP_ACT_ALLOW","names":["` + strings.Join(names, `","`) + `"]}`
	return `{"defaultAction":"SCMP_ACT_ERRNO","defaultErrnoRet":38,"architectures":["SCMP_ARCH_X86"],"syscalls":[` +
		strings.Join(append([]string{first}, entries...), ",\n") + "]}"
}

// entry takes tests such as "0 GT 5".
func entry(name, action string, tests ...string) string {
	for i, test := range tests {
		part := append(strings.Fields(test), "0")
		tests[i] = fmt.Sprintf(`{"index":%s,"op":"SCMP_CMP_%s","value":%s,"valueTwo":%s}`, part[0], part[1], part[2], part[3])
	}
	action, errno, _ := strings.Cut(action, " ")
	if errno != "" {
		errno = `"errnoRet":` + errno + ","
	}
	return fmt.Sprintf(`{"names":[%q],"action":"SCMP_ACT_%s",%s"args":[%s]}`, name, action, errno, strings.Join(tests, ","))
}

func TestEachFindingAlone(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{sound(""), ""},
		{sound("fstatfs"), "1: error: runc cannot start a container: after loading the filter it calls fstatfs,"},
		{sound("getdents64"), "calls getdents64,"},
		{sound("openat2"), "call openat2,"},
		{sound("statx"), "call statx,"},
		{sound("capset"), "warning: runc starts this only with no_new_privs"},
		{sound("futex"), "warning: runc may fail on some starts"},
		{sound("", entry("mount", "NOTIFY")), `2: error: runc cannot start a container: SCMP_ACT_NOTIFY needs "listenerPath"`},
		{strings.Replace(sound(""), "X86", "S390X", 1), "big-endian SCMP_ARCH_S390X"},
		{strings.Replace(sound(""), "{", `{"flags":[],`, 1), "SPEC_ALLOW"},
		{sound("", entry("getrandmo", "ALLOW")), `2: warning: unknown syscall "getrandmo", which the runtimes skip; did you mean getrandom`},
		{sound("", entry("s390_runtime_instr", "ALLOW")), ""},
		{sound("", entry("personality", "ALLOW", "0 GT 5", "0 LT 10")), "a0 > 5 OR a0 < 10, so it also matches personality(0)"},
		{sound("", entry("clone3", "ERRNO 1")), "clone3 gets ERRNO(EPERM), but programs and glibc fall back to clone only on ENOSYS"},
		{sound("", entry("sync", "ERRNO")), "returns EPERM, not the default's ENOSYS"},
		{sound("", entry("brk", "ALLOW", "0 MASKED_EQ 1 3")), `"valueTwo" has bits outside it`},
		{sound("", entry("brk", "ALLOW", "0 LT 0")), "never applies"},
		{sound("", entry("read", "ALLOW", "0 EQ 0")), "2: warning: ALLOW for read with a0 == 0 is shadowed: line 1"},
		{sound("", entry("read", "KILL")), "KILL_THREAD for read is shadowed by the conflicting rule on line 1"},
		{sound("", entry("read", "ERRNO 38", "0 EQ 3")), "dropped because it equals the default action, so read(3) gets ALLOW"},
		{sound("", entry("brk", "ALLOW", "0 GT 1"), entry("brk", "KILL", "0 EQ 7")), "2: warning: ALLOW for brk with a0 > 1 conflicts with line 3 on brk(7)"},
		{sound("", entry("brk", "ALLOW", "0 EQ 1"), entry("brk", "LOG", "0 EQ 1")), "3: error: runc cannot start a container: LOG for brk"},
		{sound("", entry("brk", "ALLOW", "0 EQ 1"), entry("brk", "KILL", "0 EQ 2")), ""},
		{sound("", entry("ioctl", "ALLOW", "1 NE 21522")), "ioctl(0, 0x5412) is denied, but ioctl(0, 0x100005412) passes"},
		{sound("", entry("ioctl", "ALLOW", "1 EQ 21505")), ""},
		{sound("", entry("ioctl", "ALLOW", "1 MASKED_EQ 4294967295 21505")), ""},
		{sound("", entry("unlinkat", "ALLOW", "0 EQ 18446744073709551516")), ""},
		{sound("", entry("io_uring_setup", "ALLOW")), "io_uring is a way around the filter"},
		{sound("", entry("socket", "ALLOW", "0 EQ 1")), "i386's socketcall is a way around"},
		{sound("", entry("clone", "ALLOW", "0 MASKED_EQ 268435456"), entry("clone3", "ALLOW")), "clone(0x10000000) is denied, but clone3"},
		{sound("", entry("open", "KILL")), "but openat on x86_64 is a way around"},
		{sound("", entry("sync", "TRACE"), entry("ptrace", "ALLOW")), "can trace its own child"},
	} {
		report := check(t, c.text, policy.Runc, Options{})
		if len(report.Findings) != min(len(c.want), 1) || !strings.Contains(report.Text(), c.want) {
			t.Errorf("want only %q, got\n%s", c.want, report.Text())
		}
		if report.OK == strings.Contains(report.Text(), ": error:") {
			t.Errorf("OK is %v for\n%s", report.OK, report.Text())
		}
	}
}

func TestWhatIsKnownOfTheContainer(t *testing.T) {
	for i, c := range []struct {
		without string
		runtime policy.Runtime
		options Options
		want    bool
	}{
		{"fstatfs", policy.Crun, Options{}, true},
		{"capset", policy.Runc, Options{NoNewPrivileges: new(false)}, false},
		{"capset", policy.Runc, Options{NoNewPrivileges: new(true), Strict: true}, true},
		{"capset", policy.Runc, Options{Strict: true}, false},
	} {
		if report := check(t, sound(c.without), c.runtime, c.options); report.OK != c.want {
			t.Errorf("case %d: OK is %v\n%s", i, report.OK, report.Text())
		}
	}
}

func TestRecordedCalls(t *testing.T) {
	site := func(name string, line int, count int64, args ...profile.Args) profile.Site {
		return profile.Site{Kind: profile.KindSyscall, Name: name, Count: count, Function: "f\x1b", File: "app.c", Line: line, Args: args}
	}
	recording := seccomptest.Recording(map[string]int64{"read": 9, "mkdir": 5, "prlimit64": 6, "dup": 1, "clone3": 1},
		site("mkdir", 10, 2), site("mkdir", 10, 3),
		site("prlimit64", 20, 4, profile.Args{Values: [6]uint64{1: 7}, Count: 4}),
		site("prlimit64", 30, 2, profile.Args{Values: [6]uint64{1: 3}, Count: 2}))
	text := sound("", entry("prlimit64", "ALLOW", "1 EQ 7"), entry("dup", "ALLOW", "0 EQ 1"), entry("clone", "ALLOW"))
	const want = `p.json:1: error: prlimit64(0, 3) would be denied with ERRNO(ENOSYS) for its arguments [denied]
    2 calls from f\x1b (app.c:30)
p.json:1: error: mkdir would be denied with ERRNO(ENOSYS): 5 calls recorded [denied]
    5 calls from f\x1b (app.c:10)
p.json:3: warning: dup may be denied: that depends on arguments that the recording does not hold [denied]
p.json:1: note: clone3 would be denied with ERRNO(ENOSYS): 1 call recorded; programs then fall back to clone [denied]
p.json: 2 errors, 1 warning
`
	if got := check(t, text, policy.Runc, Options{Workload: seccomptest.Workload(t, recording)}).Text(); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestDockerStarts(t *testing.T) {
	if report := check(t, string(seccomptest.Docker()), policy.Runc, Options{NoNewPrivileges: new(false)}); !report.OK {
		t.Error(report.Text())
	}
}

func TestTablesNameRealCalls(t *testing.T) {
	for _, name := range slices.Concat(strings.Fields(strings.Join(slices.Concat(narrowArguments[:], alike), " ")), ringCalls) {
		if !abi.Exists(name) {
			t.Errorf("%s is no syscall", name)
		}
	}
}

func FuzzCheck(f *testing.F) {
	for seed := range 30 {
		f.Add(seccomptest.NewRandom(seed).File(3, seccomptest.Actions...).Encode())
	}
	f.Add(seccomptest.NewRandom(0).Program().Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		source, err := seccomp.Decode("p", data, seccomptest.Host(policy.Runc))
		if err != nil {
			return
		}
		if _, err := source.Filter(nil); err != nil && strings.Contains(err.Error(), "bug") {
			t.Fatal(err)
		}
		if report, err := Check(source, Options{}); err == nil && strings.ContainsAny(report.Text(), "\x1b\r") {
			t.Errorf("control characters in %q", report.Text())
		}
	})
}
