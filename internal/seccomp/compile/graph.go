package compile

import (
	"math"
	"slices"

	"golang.org/x/net/bpf"

	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
)

// A node is an instruction with its successors: none for a return, both for a jump, else yes alone.
type node struct {
	instruction
	likely bool // a jump more often goes to yes
}

type instruction struct {
	op      uint16
	k       uint32
	yes, no *node
}

// A graph makes nodes, and never two that are the same.
type graph map[instruction]*node

func (g graph) node(in instruction, likely bool) *node {
	if g[in] == nil {
		g[in] = &node{in, likely}
	}
	return g[in]
}

func (g graph) ret(action filter.Action) *node {
	return g.node(instruction{op: filter.Return, k: uint32(action)}, false)
}

func (g graph) load(word filter.Word, next *node) *node {
	if next.op == filter.Return || next.op == filter.LoadWord {
		return next
	}
	return g.node(instruction{op: filter.LoadWord, k: 4 * uint32(word), yes: next}, false)
}

func (g graph) and(mask uint32, next *node) *node {
	return g.node(instruction{op: filter.AndConstant, k: mask, yes: next}, false)
}

func (g graph) jump(op uint16, k uint32, yes, no *node, likely bool) *node {
	if yes == no {
		return yes
	}
	return g.node(instruction{op, k, yes, no}, likely)
}

// holding returns n for a path on which the accumulator already holds a word.
func (n *node) holding(word filter.Word) *node {
	if n.op == filter.LoadWord && n.k == 4*uint32(word) {
		return n.yes
	}
	return n
}

// size counts the nodes that n reaches.
func (n *node) size() int {
	seen := map[*node]bool{}
	var visit func(*node)
	visit = func(n *node) {
		if n != nil && !seen[n] {
			seen[n] = true
			visit(n.yes)
			visit(n.no)
		}
	}
	visit(n)
	return len(seen)
}

// An assembler writes a program from its last instruction to its first, because jumps go only forwards.
type assembler struct {
	reversed filter.Program
	// nearest is the index of the latest instruction that does what a node does.
	nearest map[*node]int
}

func assemble(root *node) filter.Program {
	a := assembler{nearest: map[*node]int{}}
	a.place(root)
	slices.Reverse(a.reversed)
	return a.reversed
}

func (a *assembler) place(n *node) {
	if _, placed := a.nearest[n]; placed {
		return
	}
	in := bpf.RawInstruction{Op: n.op, K: n.k}
	switch {
	case n.no != nil:
		// What is placed last comes next in the program, within reach of the jump. A return can
		// always be brought within reach for free, since it is copied rather than jumped to.
		far, near := n.yes, n.no
		if n.likely {
			far, near = near, far
		}
		if far.op == filter.Return {
			far, near = near, far
		}
		a.place(far)
		a.place(near)
		for a.distance(far) > math.MaxUint8 || a.distance(near) > math.MaxUint8 {
			a.bringWithin(far, math.MaxUint8)
			a.bringWithin(near, math.MaxUint8)
		}
		in.Jt, in.Jf = uint8(a.distance(n.yes)), uint8(a.distance(n.no))
	case n.yes != nil:
		a.place(n.yes)
		a.bringWithin(n.yes, 0)
	}
	a.emit(n, in)
}

// distance returns how many instructions the next one to be written must skip to reach n.
func (a *assembler) distance(n *node) int { return len(a.reversed) - 1 - a.nearest[n] }

func (a *assembler) bringWithin(n *node, reach int) {
	switch {
	case a.distance(n) <= reach:
	case n.op == filter.Return:
		a.emit(n, bpf.RawInstruction{Op: n.op, K: n.k})
	case reach == 0:
		// A second copy of one instruction is no longer than a jump to it, and is not an extra step.
		delete(a.nearest, n)
		a.place(n)
	default:
		a.emit(n, bpf.RawInstruction{Op: filter.Jump, K: uint32(a.distance(n))})
	}
}

func (a *assembler) emit(n *node, in bpf.RawInstruction) {
	a.nearest[n] = len(a.reversed)
	a.reversed = append(a.reversed, in)
}
