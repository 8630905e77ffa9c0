package stacks

import (
	"encoding/binary"
	"io"

	"github.com/ringtoll/ringtoll/internal/stacks/cfi"
	"github.com/ringtoll/ringtoll/internal/stacks/managed"
)

// A Sample is a thread's state at one crossing.
type Sample struct {
	Regs   Regs
	Compat bool // the thread runs 32-bit code
	// InSyscall says that the pc is after the instruction that crossed, not at it.
	InSyscall bool
	// Stack is a copy of the memory from the stack pointer upward.
	Stack []byte
	// Memory, if not nil, reads the process's memory by address where Stack does not reach.
	Memory io.ReaderAt
	// Goroutine is optional, and takes the place of Memory in a Go program.
	Goroutine Goroutine
	// TID is the thread, in ringtoll's PID namespace. With Memory, it lets a managed runtime read
	// the frames that it keeps off the stack.
	TID int
	// RuntimeFrames is the hook's copy of those frames, in the runtime's own format.
	RuntimeFrames []byte
}

// A Goroutine is the one that a thread has left, to work for it on the thread's own stack. Without
// PC and SP, it is the stack that a signal's handler has left for an alternate one.
type Goroutine struct {
	PC, SP uint64 // where it stopped
	Start  uint64 // the address of Stack, a little below SP
	Stack  []byte
}

// A Trace is the outcome of unwinding a Sample.
type Trace struct {
	ID ID
	// Truncated says that outer frames are missing.
	Truncated bool
	// Used is how many bytes above the stack pointer the walk needed. Where it is more than
	// len(Stack), a longer copy would have led further.
	Used int
	// Unmapped says that the walk ended at an address outside the known code, so Refresh may help.
	Unmapped bool
	// Guessed says that neither a table nor the code vouched for a step, or that a managed
	// runtime was unsure, so a frame may be missing.
	Guessed bool
}

// Unwind walks a stack. For one that it has seen before, it allocates nothing and reads no file.
func (s *Space) Unwind(sample *Sample) Trace {
	w := &s.resolver.walker
	w.start(s, sample)
	for _, h := range s.runtimes {
		h.Begin(managedWalk{w})
	}
	t := w.walk()
	for _, h := range s.runtimes {
		h.End(managedWalk{w}, t.Truncated)
	}
	t.Truncated = t.Truncated || w.full()
	if w.hint != "" {
		w.stack = binary.LittleEndian.AppendUint32(w.stack, s.resolver.hintLocation(w.hint).index)
	}
	id, cut := s.resolver.intern(w.stack)
	t.ID, t.Truncated, t.Used, t.Guessed = id, t.Truncated || cut, int(w.used), w.guessed
	w.space, w.copied, w.memory, w.goroutine.Stack, w.runtimeFrames = nil, nil, nil, nil, nil
	t.ID = s.withHTTPCaller(t.ID, sample.Stack)
	return t
}

// registers are those of one frame, by DWARF number.
type registers struct {
	values [cfi.Columns]uint64
	valid  uint64
}

func (r *registers) set(number uint8, value uint64) {
	r.values[number] = value
	r.valid |= 1 << number
}

func (r *registers) has(number uint8) bool { return r.valid&(1<<number) != 0 }

// Register implements cfi.Machine.
func (r *registers) Register(number int) (uint64, bool) {
	if number >= cfi.Columns || !r.has(uint8(number)) {
		return 0, false
	}
	return r.values[number], true
}

// A walker is the state of one walk. The Resolver keeps it for the sake of its buffers.
type walker struct {
	registers
	stackReader
	space *Space
	arch  *arch
	// exact says that the pc is at an instruction, not after a call. innermost says that the
	// frame has not called anything, so it may not have stored its return address.
	exact, innermost bool
	guessed          bool
	stack            []byte
	restored         [cfi.Columns]uint64
	arguments        [goRoles]uint64

	// These serve the managed runtimes.
	tid           int
	still         bool
	runtimeFrames []byte
	reads         int
	hint          string
}

func (w *walker) full() bool { return len(w.stack) >= indexBytes*maxDepth }

func (w *walker) push(s *location) {
	if !w.full() {
		w.stack = binary.LittleEndian.AppendUint32(w.stack, s.index)
	}
}

// instruction returns an address within the instruction at which the frame stands.
func (w *walker) instruction() uint64 {
	if w.exact {
		return w.values[w.arch.pc]
	}
	return w.values[w.arch.pc] - 1
}

// resumeAt moves to a caller of which only the return address and stack pointer are known.
func (w *walker) resumeAt(pc, sp uint64) {
	w.valid = 0
	w.set(w.arch.sp, sp)
	w.set(w.arch.pc, pc)
	w.exact, w.innermost = false, false
}

func (w *walker) start(s *Space, sample *Sample) {
	regs := &sample.Regs
	w.space, w.arch, w.stack = s, s.archOf(sample), w.stack[:0]
	w.exact, w.innermost, w.guessed = !sample.InSyscall, true, false
	w.tid, w.still, w.runtimeFrames, w.reads, w.hint = sample.TID, sample.Memory != nil, sample.RuntimeFrames, 0, ""
	w.reset(sample, w.arch.word)
	clear(w.arguments[:])
	if w.arch == arch386 {
		w.valid = 0
		for number, wide := range wideRegisters {
			if regs.Valid&(1<<wide) != 0 {
				w.set(uint8(number), uint64(uint32(regs.General[wide])))
			}
		}
	} else {
		copy(w.values[:], regs.General[:])
		w.valid = uint64(regs.Valid)
	}
	w.set(w.arch.sp, regs.SP)
	w.set(w.arch.pc, regs.PC)
}

func (w *walker) walk() (t Trace) {
	var callee *location
	for steps := 0; steps < maxDepth && !w.full(); steps++ {
		addr := w.instruction()
		reg, outcome := w.space.find(addr), managed.Native
		if reg != nil {
			outcome = w.offer(reg)
		}
		switch outcome {
		case managed.Returned:
			callee = nil
			continue
		case managed.Outermost, managed.Lost:
			t.Truncated = outcome == managed.Lost
			return t
		}
		here := w.space.locationIn(reg, addr)
		if here == nil {
			t.Unmapped = true
			if !w.innermost {
				break
			}
			here = w.space.resolver.unknown // a jump into the void still has its caller
		}
		if outcome == managed.Native {
			w.push(here)
		}
		moved := false
		switch here.way {
		case outermost:
			return t
		case byRow:
			if here.row.CFA.From == w.arch.fp && !w.has(w.arch.fp) {
				w.recoverFramePointer(here)
			}
			if moved = w.step(&here.row); !moved && w.arch == archARM64 && w.innermost && !w.has(w.arch.link) {
				w.guessed = true
				moved = w.skipLeaf(here)
			}
			w.exact = w.exact || here.injected
			if moved && here.role != noRole && callee != nil {
				w.noteArgument(here.role)
			}
		case toGoroutine:
			moved = w.resumeGoroutine()
		case byGuess:
			moved = w.guess(here, callee)
		}
		if here.startsThreads && (!moved || !w.callBefore(w.values[w.arch.pc]).found) {
			return t
		}
		if !moved {
			break
		}
		if w.values[w.arch.pc] == 0 && !w.exact {
			// A null return address is how some threads begin, and how an unreadable page looks.
			t.Truncated, w.guessed = here.way != byRow, true
			return t
		}
		callee = here
	}
	t.Truncated = true
	return t
}

// step turns the registers into the caller's. If it cannot, it leaves them alone.
func (w *walker) step(row *cfi.Row) bool {
	a := w.arch
	cfa, ok := w.values[row.CFA.From]+uint64(row.CFA.Offset), w.has(row.CFA.From)
	if row.CFA.Kind == cfi.IsExpr {
		cfa, ok = cfi.Eval(row.CFA.Expr, w, int(a.word), 0)
	}
	if !ok {
		return false
	}
	var ruled, known uint64
	for i := range row.Saved {
		rule := &row.Saved[i]
		ruled |= 1 << rule.Reg
		if w.restored[rule.Reg], ok = w.restore(rule, cfa); ok {
			known |= 1 << rule.Reg
		}
	}
	pc := w.restored[row.Return]
	if bit := uint64(1) << row.Return; known&bit == 0 {
		if ruled&bit != 0 || !w.innermost || row.Return == a.pc || !w.has(row.Return) {
			return false
		}
		pc = w.values[row.Return]
	}
	if a == archARM64 {
		pc &= addressMask
	}
	if cfa == w.values[a.sp] && pc == w.values[a.pc] {
		return false
	}
	w.values[a.sp] = cfa
	for i := range row.Saved {
		reg := row.Saved[i].Reg
		w.values[reg] = w.restored[reg]
	}
	w.valid = w.valid&^ruled | known
	w.set(a.pc, pc)
	w.exact, w.innermost = row.Signal, row.Signal
	return true
}

func (w *walker) restore(rule *cfi.Rule, cfa uint64) (uint64, bool) {
	switch rule.Kind {
	case cfi.AtCFA:
		addr := cfa + uint64(rule.Offset)
		// Compilers leave the rule in force after an epilogue has popped the register.
		v, ok := w.Word(addr)
		if !ok && w.innermost && addr < w.values[w.arch.sp] && rule.Reg != w.arch.pc {
			return w.Register(int(rule.Reg))
		}
		return v, ok
	case cfi.IsCFA:
		return cfa + uint64(rule.Offset), true
	case cfi.IsReg:
		return w.Register(int(rule.From))
	case cfi.AtExpr, cfi.IsExpr:
		v, ok := cfi.Eval(rule.Expr, w, int(w.arch.word), cfa)
		if ok && rule.Kind == cfi.AtExpr {
			return w.Word(v)
		}
		return v, ok
	}
	return 0, false
}
