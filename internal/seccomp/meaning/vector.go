package meaning

import (
	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
)

// A vector is a register as a function of the call: for each bit, the calls that set it.
type vector [32]Node

func constant(k uint32) (v vector) {
	for bit := range v {
		v[bit] = Node(k >> bit & 1)
	}
	return v
}

func (s *Space) load(word filter.Word) (v vector) {
	for bit := range v {
		v[bit] = s.fork(levelOf(word, bit), None, All)
	}
	return v
}

func (s *Space) not(a Node) Node    { return s.If(a, None, All) }
func (s *Space) xor(a, b Node) Node { return s.If(a, s.not(b), b) }

func bitwise(a, b vector, combine func(a, b Node) Node) (v vector) {
	for bit := range v {
		v[bit] = combine(a[bit], b[bit])
	}
	return v
}

func (s *Space) choose(test Node, yes, no vector) vector {
	return bitwise(yes, no, func(a, b Node) Node { return s.If(test, a, b) })
}

// shifted moves v left by n bits, or right for a negative n.
func (v vector) shifted(n int) (moved vector) {
	if n >= 0 {
		copy(moved[n:], v[:])
	} else {
		copy(moved[:], v[-n:])
	}
	return moved
}

func (s *Space) add(a, b vector, carry Node) (sum vector) {
	for bit := range sum {
		differ := s.xor(a[bit], b[bit])
		sum[bit] = s.xor(differ, carry)
		carry = s.If(differ, carry, a[bit])
	}
	return sum
}

func (s *Space) subtract(a, b vector) vector {
	return s.add(a, bitwise(b, b, func(bit, _ Node) Node { return s.not(bit) }), All)
}

// calculate does one of classic BPF's arithmetic operations. The caller deals with division by zero.
func (s *Space) calculate(operation uint16, a, b vector) (result vector) {
	switch operation {
	case unix.BPF_AND:
		return bitwise(a, b, s.And)
	case unix.BPF_OR:
		return bitwise(a, b, s.Or)
	case unix.BPF_XOR:
		return bitwise(a, b, s.xor)
	case unix.BPF_ADD:
		return s.add(a, b, None)
	case unix.BPF_SUB:
		return s.subtract(a, b)
	case unix.BPF_NEG:
		return s.subtract(vector{}, a)
	case unix.BPF_MUL:
		for bit := range b {
			result = s.add(result, s.choose(b[bit], a.shifted(bit), vector{}), None)
		}
		return result
	case unix.BPF_DIV:
		var remainder vector
		for bit := 31; bit >= 0; bit-- {
			remainder = remainder.shifted(1)
			remainder[0] = a[bit]
			result[bit] = s.holds(unix.BPF_JGE, remainder, b)
			remainder = s.choose(result[bit], s.subtract(remainder, b), remainder)
		}
		return result
	}
	direction := 1
	if operation == unix.BPF_RSH {
		direction = -1
	}
	for bit := range 5 { // a shift uses the low five bits of its count
		a = s.choose(b[bit], a.shifted(direction<<bit), a)
	}
	return a
}

// holds returns the calls for which a conditional jump is taken.
func (s *Space) holds(operation uint16, a, b vector) Node {
	set := None
	if operation == unix.BPF_JEQ || operation == unix.BPF_JGE {
		set = All
	}
	for bit := range a {
		switch operation {
		case unix.BPF_JSET:
			set = s.Or(s.And(a[bit], b[bit]), set)
		case unix.BPF_JEQ:
			set = s.If(s.xor(a[bit], b[bit]), None, set)
		default:
			set = s.If(s.xor(a[bit], b[bit]), a[bit], set)
		}
	}
	return set
}
