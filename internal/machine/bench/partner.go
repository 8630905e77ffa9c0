package bench

import (
	"context"
	"io"
	"os"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/machine/pin"
)

// thread runs f on a thread of its own, pinned to cpu, and waits for it when
// the row ends. Register whatever makes f return after calling thread:
// cleanups run last to first.
func (r *rig) thread(cpu int, f func()) {
	started, done := make(chan error), make(chan struct{})
	go func() {
		defer close(done)
		release, err := pin.Borrow(cpu)
		started <- err
		if err == nil {
			f()
			release()
		}
	}()
	r.ok("start a second thread", <-started)
	r.atEnd(func() { <-done })
}

// A line is one end of a pair of pipes that carry one byte at a time.
type line struct {
	in, out int
	call    func(trap, a1, a2, a3 uintptr) (uintptr, uintptr, unix.Errno)
	word    *byte // on the heap, which does not move under a raw call
}

func (l line) transfer(trap uintptr, fd int) error {
	for {
		n, _, errno := l.call(trap, uintptr(fd), uintptr(unsafe.Pointer(l.word)), 1)
		switch {
		case n == 1:
			return nil
		case errno == 0:
			return io.EOF
		case errno != unix.EINTR:
			return errno
		}
	}
}

func (l line) roundTrip(word byte) error {
	*l.word = word
	if err := l.transfer(unix.SYS_WRITE, l.out); err != nil {
		return err
	}
	return l.transfer(unix.SYS_READ, l.in)
}

// echo answers each byte until the other end closes. A byte n above zero
// asks it first to walk the n'th working set.
func (l line) echo() {
	sets := make([]*chain, len(switchSets))
	for l.transfer(unix.SYS_READ, l.in) == nil {
		if n := int(*l.word); n > 0 {
			if sets[n-1] == nil {
				sets[n-1] = packedChain(make([]byte, switchSets[n-1]))
			}
			sets[n-1].walk()
		}
		if l.transfer(unix.SYS_WRITE, l.out) != nil {
			return
		}
	}
}

// lines makes two pipes, and leaves closing them to the caller.
func (r *rig) lines() (near, far line, ok bool) {
	var there, back [2]int
	if !r.ok("pipe", unix.Pipe2(there[:], unix.O_CLOEXEC)) {
		return near, far, false
	}
	if !r.ok("pipe", unix.Pipe2(back[:], unix.O_CLOEXEC)) {
		unix.Close(there[0])
		unix.Close(there[1])
		return near, far, false
	}
	return line{back[0], there[1], r.blocking, new(byte)}, line{there[0], back[1], r.blocking, new(byte)}, true
}

// echoThread starts a thread that echoes on cpu until the row ends.
func (r *rig) echoThread(cpu int) line {
	near, far, ok := r.lines()
	if ok {
		r.closeAtEnd(far.in, far.out, near.in)
		r.thread(cpu, far.echo)
		r.closeAtEnd(near.out)
	}
	return near
}

// echoProcess starts a process that echoes on cpu until the row ends.
func (r *rig) echoProcess(cpu int) line {
	near, far, ok := r.lines()
	if !ok {
		return near
	}
	in, out := os.NewFile(uintptr(far.in), "pipe"), os.NewFile(uintptr(far.out), "pipe")
	cmd := pin.Child(context.Background(), ChildCommand, roleEcho, strconv.Itoa(cpu))
	cmd.Stdin, cmd.Stdout, cmd.Stderr = in, out, os.Stderr
	// A child inherits this thread's one CPU, and would find no other for its runtime's threads.
	started := make(chan error)
	go func() { started <- cmd.Start() }()
	if r.ok("start a second process", <-started) {
		r.atEnd(func() { r.ok("the second process", cmd.Wait()) })
	}
	in.Close()
	out.Close()
	r.closeAtEnd(near.in, near.out)
	if r.err == nil {
		r.ok("wait for the second process", near.roundTrip(0))
	}
	return near
}
