package meaning

import (
	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
)

// Registers are numbered with the scratch words first.
const (
	registerA = filter.ScratchWords + iota
	registerX
	registers
)

// stateSteps is what one state counts against the limit, for the memory that it takes.
const stateSteps = 128

// A state is a point in the program, with each register as an index into the machine's vectors.
type state struct {
	pc        int
	registers [registers]int32
}

// A machine runs a program on all calls at once. Paths that reach an instruction with the same
// live registers share their result, so the work grows with the program and not with its paths.
type machine struct {
	*Space
	program filter.Program
	live    []uint32 // for each instruction, a bit for each register that may yet be read
	vectors []vector
	indexOf map[vector]int32
	done    map[state]Node
}

// OfProgram returns the function that a valid program computes.
func (s *Space) OfProgram(p filter.Program) Node {
	m := machine{s, p, liveRegisters(p), []vector{{}}, map[vector]int32{{}: 0}, map[state]Node{}}
	return m.from(state{})
}

func (m *machine) from(at state) Node {
	for r := range at.registers {
		if m.live[at.pc]>>r&1 == 0 {
			at.registers[r] = 0
		}
	}
	f, ok := m.done[at]
	if !ok && m.spend(stateSteps) {
		f = m.step(at)
		m.done[at] = f
	}
	return f
}

func (m *machine) step(at state) Node {
	in := m.program[at.pc]
	get := func(r uint32) vector { return m.vectors[at.registers[r]] }
	goTo := func(pc int) Node { return m.from(state{pc, at.registers}) }
	set := func(r uint32, v vector) Node {
		if _, ok := m.indexOf[v]; !ok {
			m.indexOf[v] = int32(len(m.vectors))
			m.vectors = append(m.vectors, v)
		}
		at.registers[r] = m.indexOf[v]
		return goTo(at.pc + 1)
	}
	operand := constant(in.K)
	if in.Op&unix.BPF_X != 0 {
		operand = get(registerX)
	}
	switch operation := in.Op & filter.OperationMask; in.Op & filter.ClassMask {
	case unix.BPF_RET:
		if in.Op == filter.Return {
			return m.Always(filter.Action(in.K))
		}
		return m.returned(get(registerA), 31, 0, All)
	case unix.BPF_JMP:
		targets := m.program.JumpTargets(at.pc)
		if in.Op == filter.Jump {
			return goTo(targets[0])
		}
		return m.If(m.holds(operation, get(registerA), operand), goTo(targets[0]), goTo(targets[1]))
	case unix.BPF_ALU:
		f := set(registerA, m.calculate(operation, get(registerA), operand))
		if operation == unix.BPF_DIV {
			f = m.If(m.holds(unix.BPF_JEQ, operand, vector{}), m.Always(filter.KillThread), f)
		}
		return f
	}
	from, to := moves(in.Op, in.K)
	switch {
	case from != noRegister:
		return set(to, get(from))
	case in.Op == filter.LoadWord:
		return set(to, m.load(filter.Word(in.K/4)))
	case in.Op&^filter.ClassMask == unix.BPF_LEN:
		return set(to, constant(4*filter.Words))
	}
	return set(to, constant(in.K))
}

// returned turns a computed return value into a function, one bit at a time from the top. It is
// right for the calls in among, which are those that give the bits already chosen.
func (m *machine) returned(v vector, bit int, chosen filter.Action, among Node) Node {
	if bit < 0 || !m.spend(stateSteps/8) {
		return m.Always(chosen)
	}
	set, clear := m.And(among, v[bit]), m.Without(among, v[bit])
	switch {
	case set == None:
		return m.returned(v, bit-1, chosen, clear)
	case clear == None:
		return m.returned(v, bit-1, chosen|1<<bit, set)
	}
	return m.If(v[bit], m.returned(v, bit-1, chosen|1<<bit, set), m.returned(v, bit-1, chosen, clear))
}

const noRegister = registers

// moves returns the registers that a load, a store or a transfer reads and writes.
func moves(op uint16, k uint32) (from, to uint32) {
	switch op {
	case unix.BPF_ST:
		return registerA, k
	case unix.BPF_STX:
		return registerX, k
	case unix.BPF_MISC | unix.BPF_TAX:
		return registerA, registerX
	case unix.BPF_MISC | unix.BPF_TXA:
		return registerX, registerA
	}
	from, to = noRegister, registerA
	if op&^filter.ClassMask == unix.BPF_MEM {
		from = k
	}
	if op&filter.ClassMask == unix.BPF_LDX {
		to = registerX
	}
	return from, to
}

func liveRegisters(p filter.Program) []uint32 {
	live := make([]uint32, len(p)+1)
	for pc := len(p) - 1; pc >= 0; pc-- {
		in := p[pc]
		for _, target := range p.JumpTargets(pc) {
			live[pc] |= live[target]
		}
		switch class := in.Op & filter.ClassMask; {
		case in.Op == filter.Return || in.Op == filter.Jump:
		case class == unix.BPF_RET || class == unix.BPF_JMP || class == unix.BPF_ALU:
			if class == unix.BPF_ALU {
				live[pc] = live[pc+1]
			}
			live[pc] |= 1 << registerA
			if in.Op&unix.BPF_X != 0 {
				live[pc] |= 1 << registerX
			}
		default:
			from, to := moves(in.Op, in.K)
			live[pc] = live[pc+1]&^(1<<to) | 1<<from
		}
	}
	return live
}
