package tracer

import (
	"encoding/binary"
	"io"
	"math"
	"time"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/stacks"
	"golang.org/x/sys/unix"
)

// Some calls fail with EINTR where others are restarted. When only ptrace let an ignored signal
// wake one, it is made again. Starting its timeout afresh at each signal could put that off for
// ever, so the call gets what is left of it.

// timeoutArgument gives the place of each such call's timeout, and whether that is a number of
// milliseconds rather than a pointer.
var timeoutArgument = map[string]struct {
	index  int
	millis bool
}{
	"epoll_wait": {3, true}, "epoll_pwait": {3, true}, "epoll_pwait2": {3, false},
	"semtimedop": {3, false}, "rt_sigtimedwait": {2, false}, "io_getevents": {4, false},
}

func (c *Call) waitsForEver() bool {
	timeout, ok := timeoutArgument[c.Name]
	if timeout.millis {
		return int32(c.Args[timeout.index]) < 0
	}
	return ok && c.Args[timeout.index] == 0 || c.Name == "semop"
}

func (c *Call) canResume() bool {
	_, timed := timeoutArgument[c.Name]
	return c.waitsForEver() || timed && c.ABI == abi.Native
}

// shortenTimeout runs at the entry of a call that is being made again.
func (task *Task) shortenTimeout() {
	c := &task.call
	timeout, timed := timeoutArgument[c.Name]
	var regs registers
	if !timed || c.waitsForEver() || c.ABI != abi.Native || regs.read(task.TID) != nil {
		return
	}
	elapsed, argument := time.Duration(task.tracer.now()-c.StartNS), c.Args[timeout.index]
	if timeout.millis {
		argument = uint64(max(int64(int32(argument))-elapsed.Milliseconds(), 0))
	} else {
		var asked [2]int64
		if binary.Read(io.NewSectionReader(task, int64(argument), 16), binary.NativeEndian, &asked) != nil {
			return
		}
		// The program's own copy stays as it is. Nothing lives this far below the stack pointer.
		const belowRedZone = 256
		seconds := min(asked[0], math.MaxInt64/int64(time.Second)-1)
		left := unix.NsecToTimespec(max(seconds*int64(time.Second)+asked[1]-int64(elapsed), 0))
		argument = stacks.RegsFromWords(regs[:]).SP&^15 - belowRedZone
		data, _ := binary.Append(nil, binary.NativeEndian, left) // it has a fixed size
		if _, err := unix.PtracePokeData(task.TID, uintptr(argument), data); err != nil {
			return
		}
	}
	c.shortened = regs.setArgument(task.TID, timeout.index, argument) == nil
}

// restoreTimeout runs at a call's exit. Programs rely on the kernel leaving their registers alone.
func (task *Task) restoreTimeout() {
	var regs registers
	if c := &task.call; c.shortened && regs.read(task.TID) == nil {
		index := timeoutArgument[c.Name].index
		_ = regs.setArgument(task.TID, index, c.Args[index]) // it fails only for a task that was killed
		c.shortened = false
	}
}
