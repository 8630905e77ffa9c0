package filter

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
)

var (
	allow  = Program{{Op: Return, K: uint32(Allow)}}
	sample = Program{
		{Op: LoadWord, K: 4},
		{Op: JumpEqual, K: unix.AUDIT_ARCH_X86_64, Jf: 6},
		{Op: LoadWord},
		{Op: JumpEqual, K: 41, Jf: 2},
		{Op: LoadWord, K: 16},
		{Op: JumpAbove, K: 2, Jt: 1},
		{Op: Return, K: uint32(Allow)},
		{Op: Return, K: uint32(EPERM)},
		{Op: Return, K: uint32(KillThread)},
	}
)

func TestValidate(t *testing.T) {
	for want, p := range map[string]Program{
		"no instructions":    {},
		"at most 4,096":      slices.Repeat(allow, MaxInstructions+1),
		"does not allow":     {{Op: unix.BPF_ALU | unix.BPF_MOD, K: 3}, allow[0]},
		"jumps past the end": {{Op: JumpEqual, Jt: 1}, allow[0]},
		"offset 64":          {{Op: LoadWord, K: 64}, allow[0]},
		"offset 2":           {{Op: LoadWord, K: 2}, allow[0]},
		"divides by zero":    {{Op: unix.BPF_ALU | unix.BPF_DIV}, allow[0]},
		"end in a return":    {{Op: LoadWord}},
		"may not be set":     {{Op: JumpEqual, Jt: 1}, {Op: unix.BPF_ST}, {Op: unix.BPF_LD | unix.BPF_MEM}, allow[0]},
	} {
		if _, err := Decode(p.Encode()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCache(t *testing.T) {
	shifted := Program{{Op: LoadWord}, {Op: unix.BPF_ALU | unix.BPF_RSH, K: 1}, allow[0]}
	for name, c := range map[string]struct {
		program Program
		call    Call
		want    Result
	}{
		"allowed outright": {sample, Numbered(abi.X86_64, 0), Result{Allow, 5, true}},
		"argument tested":  {sample, Numbered(abi.X86_64, 41), Result{Allow, 7, false}},
		"x32":              {sample, Numbered(abi.X32, 0), Result{Allow, 5, false}},
		"denied":           {sample, Numbered(abi.I386, 0), Result{KillThread, 3, false}},
		"shifted":          {shifted, Numbered(abi.X86_64, 0), Result{Allow, 3, false}},
		"allow with data":  {Program{{Op: Return, K: uint32(Allow | 1)}}, Numbered(abi.X86_64, 0), Result{Allow, 1, false}},
	} {
		if got := c.program.Run(c.call); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestDisassemble(t *testing.T) {
	const want = "0 ld arch 1 jeq x86_64 then 2 else 8 2 ld nr 3 jeq 41 (socket) then 4 else 6 4 ld a0.low " +
		"5 jgt 2 then 7 else 6 6 ret ALLOW 7 ret ERRNO(EPERM) 8 ret KILL_THREAD"
	if got := strings.Join(strings.Fields(sample.Disassemble()), " "); got != want {
		t.Errorf("got %s", got)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(sample.Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := Decode(data)
		if err != nil {
			return
		}
		if p.Run(Call{}).Steps > len(p) || strings.Count(p.Disassemble(), "\n") != len(p) || !bytes.Equal(p.Encode(), data) {
			t.Error("a valid program does not run, list and encode as it should")
		}
	})
}
