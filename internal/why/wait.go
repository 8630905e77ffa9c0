package why

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/linux/proc"
)

// describe says what a thread waited for at the first look.
func (q *investigation) describe(t *Thread) Wait {
	t.Syscall = ""
	if t.first.callErr == nil && t.first.call.Number >= 0 {
		t.Syscall = abi.Name(t.process.image.abi(), t.first.call.Number)
	}
	if errors.Is(t.first.callErr, fs.ErrPermission) {
		q.noteDenied(t.process)
	}
	if wait, ok := q.halt(t); ok {
		return wait
	}
	switch {
	case t.first.stat.State == 'R' || errors.Is(t.first.callErr, proc.ErrRunning):
		return Wait{Kind: kindCPU, Text: "is running", state: Running}
	case t.first.stat.State == 'D':
		return q.uninterruptible(t)
	case t.first.stat.Kernel:
		t.WaitPoint = t.dir(q.fs).WaitPoint()
		return Wait{Kind: kindKernel, Object: t.WaitPoint, Text: "waits for work" + prefixed(" in ", t.WaitPoint), state: Idle}
	case t.first.callErr != nil:
		return q.guess(t)
	}
	return q.inCall(t)
}

// inCall decodes the thread's syscall.
func (q *investigation) inCall(t *Thread) Wait {
	name, args := q.plainCall(t)
	p, fd := t.files, int(int32(args[0]))
	if wait, ok := q.onDatabaseLock(t); ok {
		return wait
	}
	switch name {
	case "":
		return Wait{Kind: kindKernel, Text: "waits for a page fault to be served", state: Blocked, urgency: pressing}
	case "read", "readv", "pread64", "preadv", "preadv2", "recv", "recvfrom", "recvmsg", "recvmmsg", "accept", "accept4",
		"mq_timedreceive":
		return q.onDescriptor(p, fd, reading)
	case "write", "writev", "pwrite64", "pwritev", "pwritev2", "send", "sendto", "sendmsg", "sendmmsg", "sendfile",
		"sendfile64", "vmsplice", "mq_timedsend":
		return q.onDescriptor(p, fd, writing)
	case "splice":
		return q.onSplice(t, fd, int(args[2]))
	case "tee":
		return q.onSplice(t, fd, int(args[1]))
	case "connect":
		return q.onConnect(p, fd, args[1], args[2])
	case "poll":
		return timed(q.onSet(p, kindPoll, p.image.pollSet(args[0], args[1])), int32(args[2]) >= 0)
	case "ppoll":
		return timed(q.onSet(p, kindPoll, p.image.pollSet(args[0], args[1])), args[2] != 0)
	case "select", "_newselect", "pselect6":
		return timed(q.onSet(p, kindPoll, p.image.selectSet(args[0], args[1], args[2])), args[4] != 0)
	case "epoll_wait", "epoll_pwait":
		return timed(q.onEpoll(p, fd), int32(args[3]) >= 0)
	case "epoll_pwait2":
		return timed(q.onEpoll(p, fd), args[3] != 0)
	case "futex":
		if wait, ok := q.inJVM(t, args[3] != 0); ok {
			return wait
		}
		return timed(q.onFutex(t, futexCall{args[0], uint32(args[1]), uint32(args[2])}), args[3] != 0)
	case "flock":
		return q.onFileLock(p, fd, proc.Flock, args[1]&unix.LOCK_EX != 0)
	case "fcntl", "fcntl64":
		return q.onRecordLock(p, fd, args[1], args[2])
	case "wait4", "waitpid":
		return q.onChild(p, fd)
	case "waitid":
		return q.onWaitID(p, args[0], int(args[1]))
	case "nanosleep":
		return asleep(t, args[0])
	case "clock_nanosleep":
		if args[1]&unix.TIMER_ABSTIME != 0 {
			return asleep(t, 0)
		}
		return asleep(t, args[2])
	case "pause", "sigsuspend", "rt_sigsuspend", "rt_sigtimedwait":
		return Wait{Kind: kindSignal, Text: "waits for a signal", state: Idle}
	case "futex_wait", "futex_waitv":
		return Wait{Kind: kindFutex, Text: "waits to be woken", state: Idle}
	case "io_uring_enter", "io_getevents", "io_pgetevents":
		return Wait{Kind: kindKernel, Text: "waits for asynchronous I/O to complete", state: Idle}
	case "msgrcv":
		return Wait{Kind: kindKernel, Text: fmt.Sprintf("waits for a message on System V queue %d", fd), state: Idle}
	case "semop", "semtimedop":
		return Wait{Kind: kindLock, Text: fmt.Sprintf("waits on System V semaphore set %d", fd), state: Blocked, urgency: patient}
	}
	return q.inOtherCall(t, name, args)
}

func timed(wait Wait, hasTimeout bool) Wait {
	if hasTimeout {
		wait.Timed, wait.enders = true, anyone
	}
	return wait
}

// socketCalls are the operations of 32-bit x86's socketcall that can block.
var socketCalls = map[uint64]string{
	3: "connect", 5: "accept", 9: "send", 10: "recv", 11: "sendto", 12: "recvfrom", 16: "sendmsg", 17: "recvmsg", 18: "accept4",
}

// plainCall sees through the calls that stand for another.
func (q *investigation) plainCall(t *Thread) (name string, args [6]uint64) {
	name, args = abi.BaseName(t.Syscall), t.first.call.Args
	switch name {
	case "socketcall":
		if inner := t.process.image.integers(args[1], 3, 4); inner != nil && socketCalls[args[0]] != "" {
			return socketCalls[args[0]], [6]uint64{inner[0], inner[1], inner[2]}
		}
	case "restart_syscall":
		// A timed wait that was stopped and continued: the registers still hold its arguments.
		switch point := t.dir(q.fs).WaitPoint(); {
		case strings.Contains(point, "futex"):
			return "futex", args
		case strings.Contains(point, "poll"):
			return "poll", args
		}
		return "nanosleep", [6]uint64{}
	}
	return name, args
}

// asleep describes a sleep whose length is the timespec at address, if that can be read.
func asleep(t *Thread, address uint64) Wait {
	wait := Wait{Kind: kindSleep, Text: "is asleep", Timed: true, state: Sleeping}
	if t.process.image.isGo && t.hasFrame("runtime.usleep") {
		return parkedByGo
	}
	size := t.process.image.wordSize()
	if strings.HasSuffix(t.Syscall, "_time64") {
		size = 8
	}
	const year = 365 * 24 * 3600
	if length := t.process.image.integers(address, 2, size); length != nil && length[0] < year {
		wait.Object = units.Duration(time.Duration(length[0])*time.Second + time.Duration(uint32(length[1])))
		wait.Text = "is asleep (for " + wait.Object + " in all)"
	}
	return wait
}

func (q *investigation) inOtherCall(t *Thread, name string, args [6]uint64) Wait {
	wait := Wait{Kind: kindKernel, state: Blocked, urgency: patient}
	t.WaitPoint = t.dir(q.fs).WaitPoint()
	if at := abi.OperandsOf(name); at.Path >= 0 {
		wait.Object = t.process.image.path(args[at.Path])
	} else if at.FD >= 0 {
		wait.Object = q.descriptors(t.files.table)[int(int32(args[at.FD]))]
	}
	wait.Text = "waits in " + name + prefixed(" on ", wait.Object)
	if wait.Object != "" {
		wait.Kind, wait.urgency = descriptor.File, pressing
	}
	if isFIFOOpen(t.WaitPoint) {
		wait.Kind, wait.Text = descriptor.Pipe, "waits for someone to open the other end of the FIFO"+prefixed(" ", wait.Object)
	}
	return wait
}

func isFIFOOpen(waitPoint string) bool {
	return waitPoint == "wait_for_partner" || waitPoint == "fifo_open"
}

// prefixed returns prefix and text, or nothing if there is no text.
func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

func containsAny(text string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(text, part) {
			return true
		}
	}
	return false
}
