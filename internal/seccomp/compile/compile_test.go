package compile_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/seccomp/compile"
	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
	"github.com/ringtoll/ringtoll/internal/seccomp/seccomptest"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func mustCompile(t *testing.T, p *policy.Policy, workload ...compile.Sample) filter.Program {
	t.Helper()
	program, err := compile.Compile(p, workload)
	if err != nil {
		t.Fatalf("%v\n%s", err, p.Encode())
	}
	return program
}

func named(name string, args ...uint64) filter.Call {
	call, _ := filter.Named(abi.X86_64, name)
	copy(call.Args[:], args)
	return call
}

func TestAgreesWithDirectEvaluation(t *testing.T) {
	for seed := range 300 {
		r := seccomptest.NewRandom(seed)
		host := seccomptest.Host(seccomptest.Pick(r, policy.Runc, policy.Crun))
		host.Native = seccomptest.Pick(r, abi.X86_64, abi.X86_64, abi.ARM64)
		p := seccomptest.Policy(t, string(r.File(seccomptest.Pick(r, 3, 20, 20, 200), seccomptest.Actions...).Encode()), host)
		var workload []compile.Sample
		for range r.IntN(8) {
			workload = append(workload, compile.Sample{Call: r.Call(p), Count: float64(r.IntN(1000))})
		}
		program := mustCompile(t, p, workload...)
		for range 1000 {
			call := r.Call(p)
			want, entry := p.Evaluate(call)
			got := program.Run(call)
			if got.Action != want {
				t.Fatalf("seed %d: %v gives %v, want %v", seed, call, got.Action, want)
			}
			outright := len(p.Rules[call.Arch][call.Nr]) == 0 || entry != nil && len(entry.Conditions) == 0
			if want == filter.Allow && outright && call.Cacheable() && !got.Cached {
				t.Fatalf("seed %d: %v is not cached", seed, call)
			}
		}
	}
}

func TestFaultsOfOtherCompilers(t *testing.T) {
	allow := func(rest string) string {
		return `{"defaultAction":"SCMP_ACT_ERRNO","syscalls":[{"action":"SCMP_ACT_ALLOW",` + rest + `}]}`
	}
	readClose := allow(`"names":["read","close"]`)
	between := allow(`"names":["personality"],"args":[{"index":0,"op":"SCMP_CMP_GT","value":5},{"index":0,"op":"SCMP_CMP_LT","value":10}]`)
	wide := allow(`"names":["lseek"],"args":[{"index":0,"op":"SCMP_CMP_GT","value":4294967301}]`)
	for _, c := range []struct {
		profile string
		runtime policy.Runtime
		call    filter.Call
		want    filter.Action
	}{
		{readClose, policy.Runc, named("write"), filter.EPERM},
		{readClose, policy.Runc, named("faccessat2"), filter.ENOSYS},
		{readClose, policy.Crun, named("faccessat2"), filter.EPERM},
		{readClose, policy.Runc, filter.Numbered(abi.X32, 0), filter.KillThread},
		{readClose, policy.Runc, filter.Numbered(abi.I386, 3), filter.KillThread},
		{between, policy.Runc, named("personality", 100), filter.Allow},
		{wide, policy.Runc, named("lseek", 0x200000000), filter.Allow},
		{wide, policy.Runc, named("lseek", 0x100000005), filter.EPERM},
		{wide, policy.Runc, named("lseek", 6), filter.EPERM},
		{`{"defaultAction":"SCMP_ACT_ALLOW"}`, policy.Runc, named("mount"), filter.Allow},
	} {
		if got := mustCompile(t, seccomptest.Policy(t, c.profile, seccomptest.Host(c.runtime))).Run(c.call); got.Action != c.want {
			t.Errorf("%s under %s: %v gives %v, want %v", c.profile, c.runtime, c.call, got.Action, c.want)
		}
	}
}

func TestTestsThatCoverEveryCaseStayCached(t *testing.T) {
	p := seccomptest.Policy(t, `{"defaultAction":"SCMP_ACT_ERRNO","syscalls":[{"action":"SCMP_ACT_ALLOW","names":["read"],"args":[
		{"index":0,"op":"SCMP_CMP_MASKED_EQ","value":1},{"index":0,"op":"SCMP_CMP_MASKED_EQ","value":1,"valueTwo":1}]}]}`,
		seccomptest.Host(policy.Runc))
	if !mustCompile(t, p).Run(named("read")).Cached {
		t.Error("read is allowed whatever its arguments, but is not cached")
	}
}

func scatteredValues(n int) string {
	var tests []string
	for i := range n {
		tests = append(tests, fmt.Sprintf(`{"index":1,"op":"SCMP_CMP_EQ","value":%d}`, 7*i))
	}
	return `{"defaultAction":"SCMP_ACT_ERRNO","syscalls":[{"action":"SCMP_ACT_ALLOW","names":["ioctl"],"args":[` +
		strings.Join(tests, ",") + `]}]}`
}

func TestLongJumpsAndTheLimit(t *testing.T) {
	program := mustCompile(t, seccomptest.Policy(t, scatteredValues(1500), seccomptest.Host(policy.Runc)))
	for value := range uint64(7 * 1500) {
		if got := program.Run(named("ioctl", 0, value)); got.Action.Runs() != (value%7 == 0) {
			t.Fatalf("ioctl(0, %d) gives %v", value, got.Action)
		}
	}
	_, err := compile.Compile(seccomptest.Policy(t, scatteredValues(5000), seccomptest.Host(policy.Runc)), nil)
	if err == nil || !strings.Contains(err.Error(), "at most 4,096") {
		t.Errorf("5,000 values gave %v", err)
	}
}

func TestHotCallsComeFirst(t *testing.T) {
	p := seccomptest.Policy(t, string(seccomptest.Docker()), seccomptest.Host(policy.Runc))
	for _, hot := range []filter.Call{named("personality", 0xffffffff), named("clone", 17), named("mount")} {
		workload := []compile.Sample{{Call: hot, Count: 1000}, {Call: named("read"), Count: 1e6}, {Call: named("socket", 2), Count: 3}}
		program := mustCompile(t, p, workload...)
		if !slices.Equal(program, mustCompile(t, p, workload...)) {
			t.Error("the same input gave two programs")
		}
		// Two instructions for the architecture, two for the number, four for an argument, and the return.
		if with, without := program.Run(hot).Steps, mustCompile(t, p).Run(hot).Steps; with > 9 || with > without {
			t.Errorf("%v runs %d instructions when it is hot, and %d otherwise", hot, with, without)
		}
	}
}

func BenchmarkDocker(b *testing.B) {
	text := string(seccomptest.Docker())
	for b.Loop() {
		if _, err := compile.Compile(seccomptest.Policy(b, text, seccomptest.Host(policy.Runc)), nil); err != nil {
			b.Fatal(err)
		}
	}
}
