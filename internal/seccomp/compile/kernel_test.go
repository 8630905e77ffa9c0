package compile_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
	"github.com/ringtoll/ringtoll/internal/seccomp/seccomptest"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

// inKernel returns what the kernel does with each call under a program, or false if it refuses the program.
func inKernel(t *testing.T, program filter.Program, calls []filter.Call) ([]string, bool) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "filter")
	if err := os.WriteFile(path, program.Encode(), 0o600); err != nil {
		t.Fatal(err)
	}
	var input strings.Builder
	for _, c := range calls {
		i386 := 0
		if c.Arch == filter.Arch(abi.I386) {
			i386 = 1
		}
		fmt.Fprintln(&input, i386, c.Nr, strings.Trim(fmt.Sprint(c.Args), "[]"))
	}
	cmd := exec.Command(testenv.C(t, "testdata/calls.c", "-fno-omit-frame-pointer"), path)
	cmd.Stdin = strings.NewReader(input.String())
	result := testenv.Run(t, cmd)
	return strings.Fields(result.Stdout), result.Status == 0
}

func outcome(action filter.Action) string {
	switch {
	case action.Kind() == filter.Errno:
		return fmt.Sprint(action.Data())
	case action.Denies():
		return "killed"
	}
	return outcome(filter.ENOSYS)
}

func TestAgreesWithTheKernel(t *testing.T) {
	arches := []uint32{filter.Arch(abi.Native)}
	refuseAll := filter.Program{{Op: filter.Return, K: uint32(filter.EPERM)}}
	if got, _ := inKernel(t, refuseAll, []filter.Call{filter.Numbered(abi.I386, 20)}); abi.Native == abi.X86_64 && got[0] == "1" {
		arches = append(arches, filter.Arch(abi.I386))
	}
	host := policy.ThisHost()
	// The fixture shows ALLOW as ENOSYS, so the policies use other errnos, and mostly crun.
	actions := []filter.Action{filter.Allow, filter.Allow, filter.EPERM, filter.Errno | 22, filter.Errno | 99}
	for seed := range 40 {
		r := seccomptest.NewRandom(seed)
		host.Runtime = seccomptest.Pick(r, policy.Crun, policy.Crun, policy.Runc)
		file := r.File(seccomptest.Pick(r, 5, 300), actions...)
		p := seccomptest.Policy(t, string(file.Encode()), host)
		var calls []filter.Call
		for kills := 0; len(calls) < 500; {
			call := r.Call(p)
			// Recent kernels let uretprobe and uprobe past every filter.
			if !slices.Contains(arches, call.Arch) || call.Nr == 335 || call.Nr == 336 {
				continue
			}
			if action, _ := p.Evaluate(call); action == filter.KillThread {
				if kills++; kills > 2 { // each costs a fork and a line in the kernel's log
					continue
				}
			}
			calls = append(calls, call)
		}
		got, loaded := inKernel(t, mustCompile(t, p), calls)
		if !loaded || len(got) != len(calls) {
			t.Fatalf("seed %d: loaded is %v, with %d answers", seed, loaded, len(got))
		}
		for i, call := range calls {
			if want, _ := p.Evaluate(call); got[i] != outcome(want) {
				t.Fatalf("seed %d: the kernel gives %s for %v, want %v", seed, got[i], call, want)
			}
		}
	}
}

func TestInterpreterAgreesWithTheKernel(t *testing.T) {
	for seed := range 200 {
		r := seccomptest.NewRandom(seed)
		program := r.Program()
		var calls []filter.Call
		for range 20 {
			call := filter.Numbered(abi.Native, 1)
			call.Args[0] = r.Uint64()
			if program.Validate() == nil && program.Run(call).Action.Kind() == filter.Errno {
				calls = append(calls, call)
			}
		}
		got, loaded := inKernel(t, program, calls)
		if err := program.Validate(); loaded != (err == nil) {
			t.Fatalf("seed %d: loaded is %v, but Validate gives %v", seed, loaded, err)
		}
		for i, call := range calls {
			if want := program.Run(call).Action; got[i] != outcome(want) {
				t.Fatalf("seed %d: the kernel gives %s for %v, want %v\n%s", seed, got[i], call, want, program.Disassemble())
			}
		}
	}
}
