package cfi

import "unsafe"

// A Machine is the state of a thread that an expression reads.
type Machine interface {
	Register(number int) (uint64, bool)
	Word(addr uint64) (uint64, bool)
}

const maxSteps = 256 // an expression can loop

type operands struct {
	values [16]uint64
	n      int
	bad    bool
}

func (s *operands) push(v uint64) {
	if s.n == len(s.values) {
		s.bad = true
		return
	}
	s.values[s.n] = v
	s.n++
}

func (s *operands) pushKnown(v uint64, ok bool) {
	s.bad = s.bad || !ok
	s.push(v)
}

func (s *operands) peek(depth int) uint64 {
	if depth >= s.n {
		s.bad = true
		return 0
	}
	return s.values[s.n-1-depth]
}

func (s *operands) pop() uint64 {
	v := s.peek(0)
	s.n = max(s.n-1, 0)
	return v
}

// Eval computes a DWARF expression, with cfa as the first operand on its stack.
func Eval(expr string, m Machine, word int, cfa uint64) (uint64, bool) {
	r := reader{data: unsafe.Slice(unsafe.StringData(expr), len(expr)), word: word} // only read
	var s operands
	s.push(cfa)
	for steps := 0; r.more() && !s.bad; steps++ {
		if steps == maxSteps {
			return 0, false
		}
		switch op := r.byte(); {
		case op >= 0x30 && op <= 0x4f: // lit
			s.push(uint64(op - 0x30))
		case op >= 0x70 && op <= 0x8f: // breg
			v, ok := m.Register(int(op - 0x70))
			s.pushKnown(v+uint64(r.sleb()), ok)
		case op == 0x92: // bregx
			v, ok := m.Register(int(min(r.uleb(), Columns)))
			s.pushKnown(v+uint64(r.sleb()), ok)
		case op == 0x06: // deref
			s.pushKnown(m.Word(truncate(s.pop(), word)))
		case op >= 0x08 && op <= 0x0f && op&1 == 0: // const1u to const8u
			s.push(r.unsigned(1 << ((op - 0x08) / 2)))
		case op >= 0x08 && op <= 0x0f: // const1s to const8s
			s.push(uint64(r.signed(1 << ((op - 0x08) / 2))))
		case op == 0x10: // constu
			s.push(r.uleb())
		case op == 0x11: // consts
			s.push(uint64(r.sleb()))
		case op == 0x12: // dup
			s.push(s.peek(0))
		case op == 0x13: // drop
			s.pop()
		case op == 0x14: // over
			s.push(s.peek(1))
		case op == 0x15: // pick
			s.push(s.peek(int(r.byte())))
		case op == 0x16: // swap
			b, a := s.pop(), s.pop()
			s.push(b)
			s.push(a)
		case op == 0x1f: // neg
			s.push(-s.pop())
		case op == 0x20: // not
			s.push(^s.pop())
		case op == 0x23: // plus_uconst
			s.push(s.pop() + r.uleb())
		case op == 0x28, op == 0x2f: // bra, skip
			distance := int(r.signed(2))
			if op == 0x2f || s.pop() != 0 {
				if r.pos += distance; r.pos < 0 || r.pos > len(r.data) {
					return 0, false
				}
			}
		case op == 0x96: // nop
		default:
			b, a := s.pop(), s.pop()
			s.pushKnown(arithmetic(op, a, b))
		}
	}
	v := truncate(s.pop(), word)
	return v, !s.bad && !r.bad
}

func arithmetic(op byte, a, b uint64) (uint64, bool) {
	truth := func(holds bool) (uint64, bool) {
		if holds {
			return 1, true
		}
		return 0, true
	}
	switch op {
	case 0x1a:
		return a & b, true
	case 0x1c:
		return a - b, true
	case 0x1e:
		return a * b, true
	case 0x21:
		return a | b, true
	case 0x22:
		return a + b, true
	case 0x24:
		return a << b, true
	case 0x25:
		return a >> b, true
	case 0x26:
		return uint64(int64(a) >> b), true
	case 0x27:
		return a ^ b, true
	case 0x29:
		return truth(a == b)
	case 0x2a:
		return truth(int64(a) >= int64(b))
	case 0x2b:
		return truth(int64(a) > int64(b))
	case 0x2c:
		return truth(int64(a) <= int64(b))
	case 0x2d:
		return truth(int64(a) < int64(b))
	case 0x2e:
		return truth(a != b)
	}
	return 0, false
}
