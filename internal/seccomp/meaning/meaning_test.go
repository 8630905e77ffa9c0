package meaning_test

import (
	"errors"
	"slices"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/seccomp/compile"
	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/meaning"
	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
	"github.com/ringtoll/ringtoll/internal/seccomp/seccomptest"
)

func TestAgreesWithTheInterpreter(t *testing.T) {
	for seed := range 400 {
		r := seccomptest.NewRandom(seed)
		program := r.Program()
		if program.Validate() != nil {
			continue
		}
		space := meaning.NewSpace()
		f := space.OfProgram(program)
		for low := range uint64(32) { // all the bits that such a program reads
			call := filter.Call{Args: [6]uint64{low&15 | low>>4<<31}}
			if got, want := space.At(f, call), program.Run(call).Action; got != want || space.Err() != nil {
				t.Fatalf("seed %d: %v gives %v, want %v (%v)\n%s", seed, call, got, want, space.Err(), program.Disassemble())
			}
		}
	}
}

func mutations(in bpf.RawInstruction) []bpf.RawInstruction {
	all := []bpf.RawInstruction{{Op: filter.Jump}, {Op: in.Op, Jt: in.Jf, Jf: in.Jt, K: in.K}}
	for _, k := range []uint32{in.K + 1, in.K - 1, in.K ^ 4, in.K ^ 1<<16, in.K ^ 1<<31} {
		all = append(all, bpf.RawInstruction{Op: in.Op, Jt: in.Jt, Jf: in.Jf, K: k})
	}
	for _, op := range []uint16{filter.JumpEqual, filter.JumpAbove, filter.JumpAtLeast, filter.JumpAnyBit} {
		all = append(all, bpf.RawInstruction{Op: op, Jt: in.Jt, Jf: in.Jf, K: in.K})
	}
	return append(all, bpf.RawInstruction{Op: in.Op, Jt: in.Jt + 1, Jf: in.Jf, K: in.K}, bpf.RawInstruction{Op: in.Op, Jt: in.Jt, Jf: in.Jf + 1, K: in.K})
}

// A difference must come with a call that shows it in the interpreter. A mutant that is called
// equivalent must survive calls aimed at every edge of the policy.
func TestCatchesEveryMutation(t *testing.T) {
	caught, harmless := 0, 0
	for seed := range 8 {
		r := seccomptest.NewRandom(seed)
		p := seccomptest.Policy(t, string(r.File(4, seccomptest.Actions...).Encode()), seccomptest.Host(policy.Runc))
		original, err := compile.Compile(p, nil)
		if err != nil {
			t.Fatal(err)
		}
		// Each call that exposes one mutant joins the calls that the others must survive.
		var calls []filter.Call
		var survivors []filter.Program
		for range 2000 {
			calls = append(calls, r.Call(p))
		}
		for pc, in := range original {
			space := meaning.NewSpace()
			want := space.OfProgram(original)
			for _, mutation := range mutations(in) {
				mutant := slices.Clone(original)
				if mutant[pc] = mutation; mutation == in || mutant.Validate() != nil {
					continue
				}
				result, err := space.Compare(want, space.OfProgram(mutant), abi.X86_64)
				if err != nil {
					t.Fatal(err)
				}
				if result.Relation == meaning.Equivalent {
					survivors = append(survivors, mutant)
					continue
				}
				caught++
				d := result.Differences[0]
				if calls = append(calls, d.Call); d.A == d.B || original.Run(d.Call).Action != d.A || mutant.Run(d.Call).Action != d.B {
					t.Fatalf("seed %d, instruction %d: %+v is no difference", seed, pc, d)
				}
			}
		}
		for _, mutant := range survivors {
			harmless++
			for _, call := range calls {
				if original.Run(call).Action != mutant.Run(call).Action {
					t.Fatalf("seed %d: missed a difference on %v", seed, call)
				}
			}
		}
	}
	if caught < 1000 || harmless == 0 {
		t.Errorf("only %d mutants were caught and %d harmless", caught, harmless)
	}
}

func TestRelations(t *testing.T) {
	space := meaning.NewSpace()
	allowing := func(otherwise filter.Action, numbers ...uint32) meaning.Node {
		f := space.Always(otherwise)
		for _, nr := range numbers {
			f = space.If(space.WordIs(filter.WordNr, nr), space.Always(filter.Allow), f)
		}
		return f
	}
	for i, c := range []struct {
		a, b meaning.Node
		want meaning.Relation
	}{
		{allowing(filter.EPERM, 1, 2), allowing(filter.EPERM, 2, 1), meaning.Equivalent},
		{space.Always(filter.Errno | 5000), space.Always(filter.Errno | 4095), meaning.Equivalent},
		{allowing(filter.ENOSYS, 1), allowing(filter.KillThread, 1, 2), meaning.ATighter},
		{allowing(filter.EPERM, 1), allowing(filter.KillThread, 1), meaning.BTighter},
		{allowing(filter.EPERM, 1), allowing(filter.ENOSYS, 1), meaning.SameCalls},
		{allowing(filter.EPERM, 1), allowing(filter.EPERM, 2), meaning.Incomparable},
	} {
		if got, _ := space.Compare(c.a, c.b, abi.X86_64); got.Relation != c.want || (len(got.Differences) == 0) != (c.want == meaning.Equivalent) {
			t.Errorf("case %d: got %+v, want %s", i, got, c.want)
		}
	}
}

func TestCannotTell(t *testing.T) {
	space := meaning.NewSpace()
	product := space.OfProgram(filter.Program{
		{Op: filter.LoadWord, K: 16}, {Op: unix.BPF_MISC | unix.BPF_TAX}, {Op: filter.LoadWord, K: 24},
		{Op: unix.BPF_ALU | unix.BPF_MUL | unix.BPF_X}, {Op: filter.JumpEqual, K: 77, Jt: 1},
		{Op: filter.Return}, {Op: filter.Return, K: uint32(filter.Allow)},
	})
	if _, err := space.Compare(product, space.Always(filter.KillThread), abi.X86_64); !errors.Is(err, meaning.ErrUndecided) {
		t.Errorf("got %v", err)
	}
}
