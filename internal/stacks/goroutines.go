package stacks

import (
	"encoding/binary"
	"errors"
	"time"
)

const (
	maxGoroutines     = 1 << 18
	maxGoroutineStack = 64 << 10
)

// A GoroutineState says whether a goroutine has a thread, or wants one.
type GoroutineState uint8

// The states of a goroutine.
const (
	GoroutineParked GoroutineState = iota
	GoroutineRunnable
	GoroutineRunning
	GoroutineInCall // of the kernel or of C
)

// A LiveGoroutine is one goroutine of a running process.
type LiveGoroutine struct {
	// Parent is 0 before Go 1.21.
	ID, Parent uint64
	State      GoroutineState
	// Stack is empty if it ran while it was read. Creator is the go statement.
	Stack, Creator ID
	// Object is the address of the semaphore that it waits for, or of the channel that it sends on.
	Object uint64
	// FD is the descriptor that it reads, writes, connects or accepts on, or -1.
	FD int
	// Connection identifies the connection of net/http's client that it serves or waits for.
	Connection uint64

	runtime *goRuntime
	addr    uint64
	record  gRecord
}

// Moved reports whether g has run since it was read. It does not use the Resolver.
func (g *LiveGoroutine) Moved() bool {
	now, alive := g.runtime.read(g.addr)
	return !alive || now != g.record || now.state == GoroutineRunning
}

// A goRole marks a function with an argument that tells what a goroutine is dealing with.
type goRole uint8

const (
	noRole goRole = iota
	waitsOnObject
	usesFile
	awaitsResponse
	servesConnection
	dialsConnection
	goRoles
)

// Each of these needs its argument after its calls, and so has stored it in its caller's frame.
var goRoleOf = map[string]goRole{
	"runtime.semacquire1": waitsOnObject, "runtime.chansend": waitsOnObject,
	"internal/poll.(*FD).Read": usesFile, "internal/poll.(*FD).Write": usesFile, "internal/poll.(*FD).Writev": usesFile,
	"internal/poll.(*FD).Accept": usesFile, "net.(*netFD).connect": usesFile,
	"net/http.(*persistConn).roundTrip": awaitsResponse,
	"net/http.(*persistConn).readLoop":  servesConnection, "net/http.(*persistConn).writeLoop": servesConnection,
	"net/http.(*Transport).dialConnFor": dialsConnection,
}

// noteArgument reads the argument of the function that the walk has just stepped out of.
func (w *walker) noteArgument(role goRole) {
	at := w.values[w.arch.sp]
	if w.arch == archARM64 {
		at += wordSize // past the link register
	}
	if role == dialsConnection {
		at += wordSize // past the receiver
	}
	if w.arguments[role] == 0 && w.arch != arch386 {
		w.arguments[role], _ = w.Word(at)
	}
}

var errNoGoroutines = errors.New("the Go runtime's list of goroutines was not found")

// goProcess is what a Space knows of its Go runtime.
type goProcess struct {
	pid     int
	runtime *goRuntime
	// listing is set while the walks are those of Goroutines.
	listing bool
	// resumeAt is the index at which the last listing ran out of time.
	resumeAt int
	callers  httpCallers
}

func (s *Space) goState() *goProcess {
	if s.golang == nil || s.golang.pid != s.pid {
		s.golang = &goProcess{pid: s.pid}
	}
	return s.golang
}

func (s *Space) findGoRuntime() *goRuntime {
	im := s.main
	if im == nil || !im.usable() || im.goTable == nil || im.arch == arch386 {
		return nil
	}
	for reg := range s.regions.all() {
		if reg.image != im {
			continue
		}
		if bias, ok := reg.bias(); ok {
			return findGoRuntime(processMemory(s.pid), im.goReferences.get(im.findGoReferences), bias)
		}
	}
	return nil
}

// Goroutines reads those of a 64-bit Go program, which runs on meanwhile. It stops at a time,
// and then says that the list is not whole; the next call starts from there.
func (s *Space) Goroutines(until time.Time) (list []LiveGoroutine, whole bool, err error) {
	p := s.goState()
	if p.runtime == nil {
		if p.runtime = s.findGoRuntime(); p.runtime == nil {
			return nil, false, errNoGoroutines
		}
	}
	p.listing = true
	defer func() { p.listing = false }()
	addrs, total := p.runtime.addresses(maxGoroutines)
	buffer := make([]byte, maxGoroutineStack)
	for i := range addrs {
		at := (p.resumeAt + i) % len(addrs)
		if time.Now().After(until) {
			p.resumeAt = at
			return list, false, nil
		}
		if g, alive := s.readGoroutine(p.runtime, addrs[at], buffer); alive {
			list = append(list, g)
		}
	}
	return list, total > 0 && total == uint64(len(addrs)), nil
}

func (s *Space) readGoroutine(rt *goRuntime, addr uint64, buffer []byte) (LiveGoroutine, bool) {
	record, alive := rt.read(addr)
	g := LiveGoroutine{ID: record.id, Parent: record.parent, State: record.state, FD: -1, runtime: rt, addr: addr, record: record}
	if !alive {
		return g, false
	}
	if at := s.locationAt(record.creator - 1); at != nil && at.isGo && g.ID != 1 {
		g.Creator = s.resolver.with(0, 0, at)
	}
	if record.sp == 0 {
		return g, true
	}
	stack := buffer[:min(record.stackEnd-record.sp, uint64(len(buffer)))]
	if n, _ := rt.memory.ReadAt(stack, int64(record.sp)); n < len(stack) || g.Moved() {
		g.State = GoroutineRunning
		return g, true
	}
	// The saved pc is a return address, except in a goroutine that has yet to start.
	first := s.locationAt(record.pc)
	started := first == nil || first.addr != first.row.Start
	g.Stack = s.Unwind(&Sample{Regs: Regs{PC: record.pc, SP: record.sp}, InSyscall: started, Stack: stack}).ID

	arguments := &s.resolver.walker.arguments
	g.Object, g.Connection = arguments[waitsOnObject], max(arguments[awaitsResponse], arguments[servesConnection])
	const descriptorAt = 16 // in a poll.FD, with which a net.netFD begins
	if fd := bytesAt(rt.memory, arguments[usesFile]+descriptorAt, 4); fd != nil {
		g.FD = max(int(int32(binary.LittleEndian.Uint32(fd))), -1)
	}
	return g, true
}
