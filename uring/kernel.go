package uring

import (
	"errors"
	"fmt"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/hot"
)

// open keeps every unclosed ring reachable, and with it the buffers that the
// kernel may still write to, even if the caller has dropped its Ring.
var open sync.Map

// spinTime is how long a polled Wait watches the queue before it sleeps.
const spinTime = 200 * time.Microsecond

// spinsPerClockRead makes a short wait read no clock at all.
const spinsPerClockRead = 1024

// feedEvery is how many entries are queued before the polling thread is shown
// them. It reports results only at the end of what it found, so if it found the
// whole queue each time, it and the caller would take turns to be idle.
const feedEvery = 8

// gatherTime bounds a wait for several completions. The kernel does not wake us for
// fewer, though one of them may be an operation that it gave up and the rest depend on.
const gatherTime = 10 * time.Millisecond

// cancelBit marks the user data of a cancellation; the rest is its target's id.
const cancelBit = 1 << 32

// kernel is the engine that uses io_uring.
//
// An operation's id is not reused until its cancellation has been answered too.
// So each id has at most two entries in either queue, and neither can overflow.
type kernel struct {
	ring   *Ring
	fd     int
	polled bool
	maps   [][]byte

	sqHead, sqTail, sqFlags *atomic.Uint32
	cqHead, cqTail          *atomic.Uint32
	sqes                    []sqe
	cqes                    []cqe
	tail                    uint32 // runs ahead of sqTail
	submitted               uint32 // tail at the last submit, if polled

	running int            // operations that have not come back
	stalled bool           // a wait has timed out, and nothing has completed since
	cancels []cancellation // by id

	buffers []unix.Iovec // the registered ones, by address
	files   []int32      // by descriptor: one more than its index if it is registered

	// The kernel is given these by address, so they cannot live on a stack.
	arg     getEventsArg
	timeout unix.Timespec
	noFile  int32
}

type cancellation struct {
	asked      bool
	unanswered bool
	again      bool // asked for once more while unanswered
	ended      bool // the operation itself has
	result     int32
}

func openKernel(r *Ring, polled bool, idle time.Duration) (*kernel, error) {
	var p setupParams
	if polled {
		p.flags = setupSQPoll
		p.idleMillis = uint32(min(max(idle.Milliseconds(), 1), math.MaxInt32))
	}
	fd, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, uintptr(2*len(r.ops)), uintptr(unsafe.Pointer(&p)), 0)
	if errno != 0 {
		return nil, os.NewSyscallError("io_uring_setup", errno)
	}
	k := &kernel{ring: r, fd: int(fd), polled: polled, cancels: make([]cancellation, len(r.ops))}
	err := k.mapQueues(&p)
	if err == nil {
		err = k.enter(0, 0, -1) // a filter may allow the setup and block this
	}
	if err != nil {
		return nil, errors.Join(err, k.close())
	}
	open.Store(k, nil)
	return k, nil
}

func (k *kernel) mapQueues(p *setupParams) error {
	const needed = featSingleMmap | featExtArg
	if p.features&needed != needed {
		return fmt.Errorf("io_uring lacks features of Linux 5.11: %w", errors.ErrUnsupported)
	}
	rings, err := k.mmap(offsetRings, max(p.sq.array+4*p.sqEntries, p.cq.cqes+uint32(unsafe.Sizeof(cqe{}))*p.cqEntries))
	if err != nil {
		return err
	}
	sqes, err := k.mmap(offsetSQEs, uint32(unsafe.Sizeof(sqe{}))*p.sqEntries)
	if err != nil {
		return err
	}
	word := func(offset uint32) *atomic.Uint32 { return (*atomic.Uint32)(unsafe.Add(rings, offset)) }
	k.sqHead, k.sqTail, k.sqFlags = word(p.sq.head), word(p.sq.tail), word(p.sq.flags)
	k.cqHead, k.cqTail = word(p.cq.head), word(p.cq.tail)
	k.sqes = unsafe.Slice((*sqe)(sqes), p.sqEntries)
	k.cqes = unsafe.Slice((*cqe)(unsafe.Add(rings, p.cq.cqes)), p.cqEntries)
	for i := range p.sqEntries {
		word(p.sq.array + 4*i).Store(i)
	}
	return nil
}

func (k *kernel) mmap(offset int64, size uint32) (unsafe.Pointer, error) {
	b, err := unix.Mmap(k.fd, offset, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_POPULATE)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	k.maps = append(k.maps, b)
	return unsafe.Pointer(&b[0]), nil
}

func (k *kernel) nextEntry() *sqe {
	e := &k.sqes[k.tail&uint32(len(k.sqes)-1)]
	k.tail++
	return e
}

// start queues an operation, and as much of its chain as the kernel can run.
func (k *kernel) start(id int32) {
	for {
		o := &k.ring.ops[id]
		e := k.nextEntry()
		k.describe(e, o, id)
		k.running++
		if o.next == none || !k.canLink(o, &k.ring.ops[o.next]) {
			break
		}
		e.flags |= sqeLink
		id = o.next
		k.ring.ops[id].state = stateStarted
	}
	if k.polled && k.tail%feedEvery == 0 {
		k.sqTail.Store(k.tail)
	}
}

// canLink reports whether the kernel may be left to start next after o.
func (k *kernel) canLink(o, next *op) bool {
	switch {
	case o.code == opFsync:
		return false // the kernel goes on after a sync that failed
	case o.code == opClose:
		return false // older kernels look up the next one's descriptor before this has closed it
	case next.state != stateHeld || next.stopped || next.writes > 0 || next.code == opSleep:
		return false
	case next.expiry != 0:
		return false // the kernel cannot cancel a link that it has not reached
	}
	return next.code != opClose || !k.isRegistered(next.fd)
}

func (k *kernel) describe(e *sqe, o *op, id int32) {
	*e = sqe{code: o.code, fd: o.fd, offset: uint64(o.offset), length: uint32(len(o.buf)), userData: uint64(id)}
	if len(o.buf) > 0 {
		e.addr = address(&o.buf[0])
	}
	switch o.code {
	case opRead, opWrite:
		k.useRegistered(e)
	case opReadv, opWritev:
		e.addr, e.length = address(unsafe.SliceData(o.vectors)), uint32(len(o.vectors))
		k.useRegistered(e)
	case opSend:
		if e.opFlags = unix.MSG_NOSIGNAL; o.chained {
			e.opFlags |= unix.MSG_WAITALL
		}
	case opAccept:
		e.opFlags = unix.SOCK_CLOEXEC
	case opConnect:
		e.offset, e.length = uint64(len(o.buf)), 0
	case opOpen:
		e.opFlags, e.length = o.flags, o.perm
	case opClose:
		if k.isRegistered(o.fd) {
			k.releaseFile(o.fd)
		}
	}
}

func (k *kernel) cancel(id int32) {
	c := &k.cancels[id]
	if c.again = c.unanswered; !c.unanswered {
		c.asked, c.unanswered = true, true
		*k.nextEntry() = sqe{code: opCancel, fd: -1, addr: uint64(id), userData: cancelBit | uint64(id)}
	}
}

func (k *kernel) submit() error {
	if k.polled {
		if k.submitted == k.tail {
			return nil
		}
		k.submitted = k.tail
		// The store must be visible before the flag is read; Go's atomics see to that.
		k.sqTail.Store(k.tail)
		if k.sqFlags.Load()&sqNeedWakeup == 0 {
			return nil
		}
		return k.enter(0, enterSQWakeup, -1)
	}
	// The kernel stops at an entry that it rejects, and leaves the rest queued.
	for k.sqHead.Load() != k.tail {
		if err := k.enter(0, 0, -1); err != nil {
			return err
		}
	}
	return nil
}

func (k *kernel) wait(n int, timeout time.Duration) error {
	if k.polled {
		if err := k.submit(); err != nil || k.spin(timeout) {
			return err
		}
	}
	if n = min(n, k.running); n <= 1 || k.stalled {
		n = 1
	} else if timeout < 0 || timeout > gatherTime {
		timeout = gatherTime
	}
	k.stalled = true // until collect finds something
	return k.enter(n, enterGetEvents, timeout)
}

// spin reports whether a completion came soon enough to spare a syscall.
func (k *kernel) spin(timeout time.Duration) bool {
	if timeout < 0 || timeout > spinTime {
		timeout = spinTime
	}
	head := k.cqHead.Load()
	var began time.Time
	for {
		for range spinsPerClockRead {
			if k.cqTail.Load() != head {
				return true
			}
			hot.Pause()
		}
		if began.IsZero() {
			began = time.Now()
		} else if time.Since(began) >= timeout {
			return false
		}
	}
}

// enter submits what is queued. An interruption or a timeout is not an error.
func (k *kernel) enter(want int, flags uintptr, timeout time.Duration) error {
	k.sqTail.Store(k.tail)
	var arg, argSize uintptr
	if timeout >= 0 {
		k.timeout = unix.NsecToTimespec(int64(timeout))
		k.arg.timespec = uint64(uintptr(unsafe.Pointer(&k.timeout)))
		arg, argSize = uintptr(unsafe.Pointer(&k.arg)), unsafe.Sizeof(k.arg)
		flags |= enterExtArg
	}
	queued := k.tail - k.sqHead.Load()
	_, _, errno := unix.Syscall6(unix.SYS_IO_URING_ENTER, uintptr(k.fd), uintptr(queued), uintptr(want), flags, arg, argSize)
	if errno == 0 || errno == unix.EINTR || errno == unix.ETIME {
		return nil
	}
	return os.NewSyscallError("io_uring_enter", errno)
}

func (k *kernel) collect() {
	head, tail := k.cqHead.Load(), k.cqTail.Load()
	if head == tail {
		return
	}
	k.stalled = false
	for ; head != tail; head++ {
		e := &k.cqes[head&uint32(len(k.cqes)-1)]
		id := int32(uint32(e.userData))
		if k.cancels[id].asked {
			k.collectCancelled(id, e)
		} else {
			k.running--
			k.ring.returned(id, e.result)
		}
	}
	k.cqHead.Store(head)
}

// collectCancelled takes one of the two completions of a cancelled operation.
func (k *kernel) collectCancelled(id int32, e *cqe) {
	c := &k.cancels[id]
	if e.userData&cancelBit == 0 {
		c.ended, c.result = true, e.result
	} else {
		c.unanswered = false
		// A socket operation is not found while it is between a wake-up and its
		// next wait, which may last for ever.
		if o := &k.ring.ops[id]; e.result < 0 && !c.ended && (c.again || o.mayWaitForPeer() && o.prev == none) {
			k.cancel(id)
		}
	}
	if !c.ended || c.unanswered {
		return
	}
	result := c.result
	if result == interrupted {
		result = cancelled // it had begun on one of the kernel's workers
	}
	*c = cancellation{}
	k.running--
	k.ring.returned(id, result)
}

func (k *kernel) close() error {
	open.Delete(k)
	for _, b := range k.maps {
		unix.Munmap(b)
	}
	return os.NewSyscallError("close", unix.Close(k.fd))
}
