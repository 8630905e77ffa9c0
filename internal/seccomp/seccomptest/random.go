package seccomptest

import (
	"math"
	"math/rand/v2"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
)

// A Random makes policies, and calls that lie on their edges.
type Random struct{ *rand.Rand }

// NewRandom returns the generator for a seed.
func NewRandom(seed int) Random { return Random{rand.New(rand.NewPCG(uint64(seed), 0))} }

// Pick returns one of items.
func Pick[T any](r Random, items ...T) T { return items[r.IntN(len(items))] }

// Actions has one action of each kind, and a few errnos.
var Actions = []filter.Action{
	filter.Allow, filter.Allow, filter.EPERM, filter.ENOSYS, filter.Errno | 22,
	filter.Log, filter.Trace | 1, filter.Trap, filter.KillThread, filter.KillProcess,
}

// Value returns a number near one of the places where 64-bit comparisons go wrong.
func (r Random) Value() uint64 {
	half := func() uint64 { return Pick[uint64](r, 0, 0, 0, 1, 5, 6, 0xf0, 1<<31, math.MaxUint32) }
	return Pick(r, 0, half())<<32 | half()
}

// Condition returns a test of one of the first few arguments, so that rules overlap.
func (r Random) Condition() policy.Condition {
	c := policy.Condition{Index: Pick(r, 0, 0, 1, 2, 5), Op: policy.Op(r.IntN(int(policy.MaskedEqual) + 1)), Value: r.Value()}
	if c.Op == policy.MaskedEqual {
		c.ValueTwo = r.Value() & c.Value
	}
	return c
}

// File returns a profile with up to most names in each of its unconditional entries.
func (r Random) File(most int, actions ...filter.Action) *policy.File {
	file := &policy.File{Default: Pick(r, actions...)}
	for a := abi.X86_64; a <= abi.ARM; a++ {
		if r.IntN(3) == 0 {
			file.Architectures = append(file.Architectures, policy.ArchName(a))
		}
	}
	names := abi.Names(Pick(r, abi.X86_64, abi.I386))
	for range r.IntN(4) {
		entry := policy.Entry{Action: Pick(r, actions...)}
		for range r.IntN(most + 1) {
			entry.Names = append(entry.Names, policy.Name{Text: Pick(r, names...)})
		}
		file.Entries = append(file.Entries, entry)
	}
	for range r.IntN(10) {
		entry := policy.Entry{Action: Pick(r, actions...), Names: []policy.Name{{Text: Pick(r, "socket", "ioctl", "read", "shmget")}}}
		for range 1 + r.IntN(3) {
			entry.Conditions = append(entry.Conditions, r.Condition())
		}
		file.Entries = append(file.Entries, entry)
	}
	return file
}

// Call returns a call that is likely to meet, or narrowly miss, a rule of p.
func (r Random) Call(p *policy.Policy) filter.Call {
	call := filter.Numbered(Pick(r, Pick(r, p.ABIs...), Pick(r, p.ABIs...), abi.ABI(r.IntN(5))), r.IntN(600))
	switch numbers := p.Numbers(call.Arch); r.IntN(8) {
	case 0:
		call.Nr = uint32(r.IntN(4))*abi.X32Bit - uint32(r.IntN(3))
	case 1, 2:
		if len(numbers) > 0 {
			call.Nr = Pick(r, numbers...) + uint32(r.IntN(3)) - 1
		}
	case 3, 4, 5:
		a, _ := call.ABI()
		call, _ = filter.Named(a, Pick(r, "socket", "ioctl", "read", "shmget", "socketcall"))
	}
	for i := range call.Args {
		call.Args[i] = r.Value() + Pick[uint64](r, 0, 0, 1, math.MaxUint64)
	}
	return call
}
