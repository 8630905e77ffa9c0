package stacks

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"slices"
	"strings"

	"golang.org/x/arch/x86/x86asm"
)

// A function that ends by jumping to another leaves no frame. That it ran can still be read from
// the code: its caller's call, and the jumps that lead on from there.

// A routine is a function, by its file and its first instruction.
type routine struct {
	image *image
	start uint64
}

// A jump leaves one routine for another. from is the last byte of the instruction.
type jump struct {
	from     uint64
	to       []routine // empty if the code does not say
	computed bool
}

type tailVerdict struct {
	answer Answer
	jump   *location
}

// leftByTailCall judges whether the function ran between a caller and the callee that is on the stack.
func (f *Function) leftByTailCall(caller, callee *location) tailVerdict {
	if caller.image == nil || callee.image == nil || caller.isGo || callee.isGo || callee.row.Signal || caller.row.Signal {
		return tailVerdict{}
	}
	key := [2]*location{caller, callee}
	verdict, known := f.tails[key]
	if !known && caller.image.usable() && callee.image.usable() {
		verdict.answer = Unsure // in case a file is corrupt
		caller.image.guard(func() { verdict = f.judgeTailCall(caller, callee) })
		f.tails[key] = verdict
	}
	return verdict
}

func (f *Function) judgeTailCall(caller, callee *location) tailVerdict {
	goal := callee.image.routineAt(callee.addr)
	called := caller.image.calledAt(caller)
	if slices.Contains(called, goal) {
		return tailVerdict{}
	}
	p := tailPaths{function: f, goal: goal}
	for _, from := range called {
		p.follow(from, nil)
	}
	if (called == nil || p.unknown) && p.through == nil && !callee.isMain() && f.mayLeadTo(goal) {
		return tailVerdict{answer: Unsure} // a pointer was followed, and it may have been to the function
	}
	switch {
	case p.through != nil && !p.around:
		return tailVerdict{Yes, p.through}
	case p.through != nil:
		return tailVerdict{answer: Unsure}
	case p.around || p.astray == nil:
		return tailVerdict{}
	case slices.ContainsFunc(called, func(r routine) bool { return f.homeIn(r.image).holds(r.start) }):
		return tailVerdict{Yes, p.astray} // it was called, wherever it went then
	}
	return tailVerdict{answer: Unsure}
}

// mayLeadTo reports whether the function can end in a jump that leads to a routine.
func (f *Function) mayLeadTo(goal routine) bool {
	p := tailPaths{function: f, goal: goal}
	for im, h := range f.allHomes() {
		for _, s := range slices.Concat(h.bodies, h.inlined) {
			if from := im.routineAt(s.start); from != goal && !from.isOnlyCalled() {
				p.follow(from, nil)
			}
		}
	}
	return p.through != nil || p.lost
}

// isOnlyCalled reports that nothing in a routine's file refers to it but calls, so that no pointer
// can lead there. It errs toward no: any bytes that could be its address count.
func (r routine) isOnlyCalled() bool {
	im := r.image
	if only, known := im.onlyCalled[r.start]; known || im.arch != archAMD64 {
		return only
	}
	const operandBytes = 4
	only, absolute := true, binary.LittleEndian.AppendUint64(nil, r.start)
	if im.file.Type == elf.ET_EXEC {
		absolute = absolute[:operandBytes]
	}
	for _, p := range im.file.Progs {
		if p.Type != elf.PT_LOAD {
			continue
		}
		// Data, relocations and exported symbols hold it whole, and code as a distance.
		data := im.file.Segment(p)
		only = only && !bytes.Contains(data, absolute)
		for at := 1; only && p.Flags&elf.PF_X != 0 && at+operandBytes <= len(data); at++ {
			end := p.Vaddr + uint64(at+operandBytes)
			only = end+uint64(int32(binary.LittleEndian.Uint32(data[at:]))) != r.start || data[at-1] == directCallOpcode || end == r.start
		}
	}
	// A jump from nearby has a distance of one byte.
	const shortReach = 128
	for addr := r.start - shortReach; only && addr < r.start+shortReach; addr++ {
		if other := im.routineAt(addr); other != r {
			only = !slices.ContainsFunc(other.jumps(), func(j jump) bool { return slices.Contains(j.to, r) })
		}
	}
	if im.onlyCalled == nil {
		im.onlyCalled = map[uint64]bool{}
	}
	im.onlyCalled[r.start] = only
	return only
}

// isMain tells the function that libc calls through a pointer, which is never to another.
func (s *location) isMain() bool {
	s.name()
	name := s.frames[len(s.frames)-1].Function
	return name == "main" || name == "__libc_start_main"
}

// tailPaths explores the jumps that lead to a goal.
type tailPaths struct {
	function *Function
	goal     routine
	visited  map[tailVisit]bool

	through *location // a jump out of the function, on a path to the goal
	around  bool      // some path reaches the goal without such a jump
	astray  *location // a jump out of the function, on any path
	// Some path ends in a jump through a pointer: lost after it has left the function, or unknown before.
	lost, unknown bool
}

type tailVisit struct {
	routine
	left bool
}

// follow goes on from a routine. left is the jump by which the path has left the function, or nil.
func (p *tailPaths) follow(r routine, left *location) {
	const maxVisits = 256
	if r == p.goal {
		if p.around = p.around || left == nil; left != nil {
			p.through = left
		}
		return
	}
	visit := tailVisit{r, left != nil}
	if p.visited[visit] || len(p.visited) == maxVisits {
		return
	}
	if p.visited == nil {
		p.visited = map[tailVisit]bool{}
	}
	p.visited[visit] = true
	for _, j := range r.jumps() {
		via := left
		if via == nil && p.function.homeIn(r.image).holds(j.from) {
			via = r.image.locationAtAddr(j.from)
			p.astray = via
		}
		if j.computed {
			p.lost, p.unknown = p.lost || via != nil && !r.image.isRuntime(), p.unknown || via == nil && !r.image.isRuntime()
		}
		for _, next := range j.to {
			p.follow(next, via)
		}
	}
}

// extent returns the function around addr, by its unwind table or its symbol.
func (im *image) extent(addr uint64) span {
	im.lend() // paths lead from one file into others, all within the first one's guard
	if row, ok := im.row(addr); ok {
		return span{row.Start, row.End}
	}
	if symbol, ok := im.symbolAt(addr); ok {
		return span{symbol.Start, symbol.Start + symbol.Size}
	}
	return span{addr, addr}
}

func (im *image) routineAt(addr uint64) routine { return routine{im, im.extent(addr).start} }

func (im *image) locationAtAddr(addr uint64) *location {
	offset := uint64(cap(im.data) - cap(im.file.At(addr)))
	if known := im.locations[offset]; known != nil {
		return known
	}
	return im.newLocation(offset)
}

// calledAt returns what the call that ends at a location leads to, or nil if the code does not say.
func (im *image) calledAt(s *location) []routine {
	if c := s.call.get(s.decodeCall); c.direct {
		return im.destinations(s.addr + 1 + uint64(c.distance))
	}
	if code := im.file.At(s.addr - 5); im.arch == archAMD64 && len(code) >= 6 && string(code[:2]) == "\xff\x15" {
		return im.imported(s.addr + 1 + uint64(int32(binary.LittleEndian.Uint32(code[2:])))) // call *slot(%rip)
	}
	return nil
}

// destinations looks through the linker's stub, if addr is one.
func (im *image) destinations(addr uint64) []routine {
	if im.stubName(addr) == "" {
		return []routine{im.routineAt(addr)}
	}
	code, le := im.file.At(addr), binary.LittleEndian
	if len(code) < 12 {
		return nil
	}
	if im.arch == archARM64 {
		if le.Uint32(code) == 0xd503245f { // bti c
			code, addr = code[4:], addr+4
		}
		adrp, ldr := le.Uint32(code), le.Uint32(code[4:])
		pages := int64(int32(adrp>>5<<13)>>11) | int64(adrp>>29&3)
		return im.imported(addr&^0xfff + uint64(pages<<12) + 8*uint64(ldr>>10&0xfff))
	}
	if at := strings.Index(string(code[:7]), "\xff\x25"); at >= 0 && im.arch == archAMD64 { // jmp *slot(%rip)
		return im.imported(addr + uint64(at) + 6 + uint64(int32(le.Uint32(code[at+2:]))))
	}
	return nil
}

// imported returns the functions that the loader may have put in a slot.
func (im *image) imported(slot uint64) (found []routine) {
	name, addr := im.file.Import(slot)
	if name == "" && addr != 0 {
		return []routine{im.routineAt(addr)}
	}
	for _, other := range im.resolver.images {
		if name != "" && other.usable() && other.lend() {
			for _, start := range other.exports.get(other.readExports)[name] {
				found = append(found, other.routineAt(start))
			}
		}
	}
	return found
}

func (im *image) readExports() map[string][]uint64 {
	exports := map[string][]uint64{}
	for symbol := range im.file.Functions(elf.SHT_DYNSYM).All() {
		exports[symbol.Name] = append(exports[symbol.Name], symbol.Start)
	}
	return exports
}

// jumps lists the branches that leave a routine.
func (r routine) jumps() []jump {
	im := r.image
	if jumps, known := im.jumps[r.start]; known {
		return jumps
	}
	var jumps []jump
	body, code := im.extent(r.start), im.file.At(r.start)
	code = code[:min(uint64(len(code)), body.end-body.start)]
	for at, afterSum := r.start, false; len(code) > 0; {
		length, b := im.arch.branch(code)
		at, code = at+length, code[min(length, uint64(len(code))):]
		switch target := at + uint64(b.distance); {
		case b.direct && (target < body.start || target >= body.end) && im.file.At(target) != nil:
			jumps = append(jumps, jump{from: at - 1, to: im.destinations(target)})
		case b.slot:
			// Outside the linker's table, a slot is a variable of the program's.
			jumps = append(jumps, jump{at - 1, im.imported(target), !im.isImportSlot(target)})
		case b.computed && !afterSum && !im.tableLeadsInto(b.table, body): // else it is a switch
			jumps = append(jumps, jump{from: at - 1, computed: true})
		}
		afterSum = b.sum
	}
	if im.jumps == nil {
		im.jumps = map[uint64][]jump{}
	}
	im.jumps[r.start] = jumps
	return jumps
}

func (im *image) isImportSlot(addr uint64) bool {
	return slices.ContainsFunc(im.file.Sections, func(s *elf.Section) bool { return strings.HasPrefix(s.Name, ".got") && addr-s.Addr < s.Size })
}

func (im *image) tableLeadsInto(table uint64, body span) bool {
	entries := im.file.At(table)
	return table != 0 && len(entries) >= im.file.Word && im.file.Pointer(entries)-body.start < body.end-body.start
}

// A branch goes a distance from its end, or to the address in a slot at that distance, or to one
// that it has computed. The zero branch is any other instruction.
type branch struct {
	direct, slot, computed bool
	distance               int64
	table                  uint64 // that a computed one indexes, if its address is fixed
	sum                    bool   // it is an addition instead, as comes before the jump of a switch
}

func (a *arch) branch(code []byte) (length uint64, b branch) {
	if a == archARM64 {
		if len(code) < 4 {
			return 4, b
		}
		switch op := binary.LittleEndian.Uint32(code); {
		case op>>26 == 0b000101: // b
			return 4, branch{direct: true, distance: branchDistance(op) - armInstruction}
		case op&0xfffffc1f == 0xd61f0000: // br
			return 4, branch{computed: true}
		case op>>24 == 0x8b: // add, of registers
			return 4, branch{sum: true}
		}
		return 4, b
	}
	inst, err := decode(code, a.word)
	if err != nil {
		return 1, b
	}
	distance, relative := inst.Args[0].(x86asm.Rel)
	memory, _ := inst.Args[0].(x86asm.Mem)
	switch {
	case relative && inst.Op != x86asm.CALL:
		b = branch{direct: true, distance: int64(distance)}
	case inst.Op == x86asm.JMP && memory.Base == x86asm.RIP:
		b = branch{slot: true, distance: int64(int32(memory.Disp))}
	case inst.Op == x86asm.JMP:
		if b.computed = true; memory.Base == 0 {
			b.table = uint64(memory.Disp)
		}
	case inst.Op == x86asm.ADD:
		_, b.sum = inst.Args[1].(x86asm.Reg)
	}
	return uint64(inst.Len), b
}
