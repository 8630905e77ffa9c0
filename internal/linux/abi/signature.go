package abi

import (
	"maps"
	"slices"
	"strings"
	"sync"
)

// A Signature says what a syscall takes and returns. See declarations for the words.
type Signature struct {
	Params []Param
	Result string
	// Classes are the families that the call belongs to, such as "network".
	Classes []string
	// Commands holds, for a call such as ioctl, the signatures that apply when the parameter
	// marked Command has the value of the named constant.
	Commands map[string]Signature
}

// A Param is one parameter of a syscall.
type Param struct {
	Type string
	// Arg is the index of its register. A Paired parameter has its high half in the next one.
	Arg    int
	Paired bool
	// Operand marks what the call acts on or waits for, and Command what chooses among Commands.
	Operand, Command bool
}

// Is32Bit reports whether pointers have 32 bits.
func (a ABI) Is32Bit() bool { return a != X86_64 && a != ARM64 }

// BaseName drops the suffix with which 32-bit ABIs mark a call that takes 64-bit times.
func BaseName(name string) string { return strings.TrimSuffix(name, "_time64") }

// Declared returns the names of the calls that have a signature, sorted.
func Declared() []string { return slices.Sorted(maps.Keys(signatures())) }

// SignatureOf returns a call's signature as an ABI passes it. The caller must not change it.
func SignatureOf(a ABI, name string) (Signature, bool) {
	s, ok := signatures()[BaseName(name)]
	// These two take their arguments in memory.
	if !ok || a == I386 && (name == "mmap" || name == "select") {
		return Signature{}, false
	}
	return s.on(a, name), true
}

func (s Signature) on(a ABI, name string) Signature {
	if a != I386 && a != ARM {
		return s
	}
	s.Params = slices.Clone(s.Params)
	pairRegisters(a, name, s.Params)
	// These calls have 16-bit ids, and their successors end in 32.
	if slices.Contains([]string{"getresuid", "getresgid", "getgroups", "setgroups"}, name) {
		for i := range s.Params {
			s.Params[i].Type = strings.Replace(s.Params[i].Type, "uint", "u16", 1)
		}
	}
	return s
}

// pairRegisters spreads each 64-bit parameter over two 32-bit registers.
func pairRegisters(a ABI, name string, params []Param) {
	next := 0
	for i := range params {
		p := &params[i]
		p.Paired = p.Type == "offset" || p.Type == "position" || p.Type == "mask64"
		// ARM starts a pair at an even register, unless the call splits the number itself.
		if p.Paired && a == ARM && p.Type != "position" {
			next += next % 2
		}
		p.Arg, next = next, next+1
		if p.Paired {
			next++
		}
		// This half has been counted with the position before it.
		if p.Type == "unused" && strings.HasSuffix(name, "v2") {
			p.Arg, next = p.Arg-1, p.Arg
		}
	}
}

// Operands says which arguments of a call name what it acts on.
type Operands struct {
	// FD, Path and Pointed are the indexes of the arguments that hold a descriptor, a path and a
	// pointer to a timeout or an address, or -1. A descriptor may be negative, as AT_FDCWD is,
	// and a pointer null or invalid.
	FD, Path, Pointed int
	// Reads and Writes say that a positive result is a number of bytes moved.
	Reads, Writes bool
}

// OperandsOf returns the operands of the named syscall, which are the same on every ABI.
func OperandsOf(name string) Operands {
	s := signatures()[BaseName(name)]
	operands := Operands{FD: -1, Path: -1, Pointed: -1, Reads: s.Result == "read", Writes: s.Result == "written"}
	for _, p := range s.Params {
		switch {
		case !p.Operand:
		case p.Type == "fd" || p.Type == "dirfd":
			operands.FD = p.Arg
		case p.Type == "path" || p.Type == "program":
			operands.Path = p.Arg
		default:
			operands.Pointed = p.Arg
		}
	}
	return operands
}

var signatures = sync.OnceValue(func() map[string]Signature {
	all := map[string]Signature{}
	for classes, text := range declarations {
		var calls []string // those of the last line that was no command's
		for line := range strings.Lines(strings.TrimSpace(text)) {
			line, isCommand := strings.CutPrefix(strings.TrimSpace(line), "| ")
			names, rest, _ := strings.Cut(line, ":")
			s := parseSignature(rest, classes)
			if !isCommand {
				calls, s.Commands = strings.Fields(names), map[string]Signature{}
				for _, name := range calls {
					all[name] = s
				}
				continue
			}
			for command := range strings.FieldsSeq(names) {
				all[calls[0]].Commands[command] = s
			}
		}
	}
	return all
})

func parseSignature(text, classes string) Signature {
	words, result, _ := strings.Cut(text, "= ")
	s := Signature{Result: strings.TrimSpace(result), Classes: strings.Fields(classes)}
	for i, word := range strings.Fields(words) {
		s.Params = append(s.Params, Param{Type: strings.TrimLeft(word, "*?"), Arg: i, Operand: word[0] == '*', Command: word[0] == '?'})
	}
	return s
}
