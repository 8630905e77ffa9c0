package xdp

import (
	"errors"
	"fmt"
	"math/bits"
	"net"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

var errClosed = fmt.Errorf("xdp: %w", net.ErrClosed)

const (
	// The kernel takes frames of these two sizes everywhere, and keeps headroom in each for itself.
	smallFrame, largeFrame = 2048, 4096
	headroom               = 256

	defaultFrames = 2048
	// Fewer would leave none to the kernel while the caller has a batch.
	minFrames, maxFrames = 2 * maxBatch, 1 << 20
	// maxSendFrames is more than a card's own ring holds.
	maxSendFrames = 1024
)

// An Option changes how Open sets up a Socket.
type Option func(*config)

type config struct {
	frames   int
	copyMode bool
}

// Frames sets how many received frames can wait: 2,048 by default. It is rounded up to a
// power of two between 128 and 2^20. Each takes 2 KiB of locked memory, or 4 KiB if the
// MTU is over 1,778, and up to 1,024 more are for sending.
func Frames(n int) Option {
	return func(c *config) { c.frames = 1 << bits.Len(uint(min(max(n, minFrames), maxFrames)-1)) }
}

// Copy keeps a Socket from trying zero-copy, for a driver that has it wrong.
func Copy() Option {
	return func(c *config) { c.copyMode = true }
}

// A Socket is an AF_XDP socket on one queue. One goroutine may receive while
// another sends. Close must not be called while either does.
type Socket struct {
	filter    *Filter
	fd        int // -1 once closed
	zeroCopy  bool
	degraded  error
	memory    []byte // the frames for receiving, and then those for sending
	frameSize uint64
	maxSend   int

	fill  ring[uint64]       // empty frames, to the kernel
	rx    ring[unix.XDPDesc] // full ones, from it
	batch [maxBatch][]byte
	lent  []uint64 // the frames of the last batch

	tx         ring[unix.XDPDesc] // full frames, to the kernel
	completion ring[uint64]       // sent ones, from it
	free       []uint64
	refused    atomic.Uint64
}

// Open returns a Socket that gets the matching packets of one queue, from 0 to Queues()-1.
// Its memory is in RAM already, and counts towards RLIMIT_MEMLOCK: 6 MiB by default.
func (f *Filter) Open(queue int, opts ...Option) (*Socket, error) {
	if queue < 0 || queue >= f.queues {
		return nil, fmt.Errorf("xdp: %s has no queue %d; it has %d, counted from 0", f.device.Name, queue, f.queues)
	}
	c := config{frames: defaultFrames}
	for _, opt := range opts {
		opt(&c)
	}
	s, err := f.open(queue, c)
	// The kernel frees the queue of a socket a moment after it was closed.
	const releaseTime, pause = time.Second, 20 * time.Millisecond
	for began := time.Now(); errors.Is(err, unix.EBUSY) && time.Since(began) < releaseTime; {
		time.Sleep(pause)
		s, err = f.open(queue, c)
	}
	where := fmt.Sprintf("queue %d of %s", queue, f.device.Name)
	switch {
	case err == nil:
		return s, nil
	case errors.Is(err, unix.EBUSY):
		return nil, fmt.Errorf("%w: %s has another socket", ErrBusy, where)
	case errors.Is(err, unix.EPERM):
		return nil, fmt.Errorf("xdp: open %s: %w; grant CAP_NET_RAW", where, err)
	case errors.Is(err, unix.ENOBUFS):
		return nil, fmt.Errorf("xdp: open %s: %w; ask for fewer Frames, raise the limit with ulimit -l, or grant CAP_IPC_LOCK", where, err)
	}
	return nil, fmt.Errorf("xdp: open %s: %w", where, err)
}

func (f *Filter) open(queue int, c config) (*Socket, error) {
	fd, err := unix.Socket(unix.AF_XDP, unix.SOCK_RAW|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	s := &Socket{filter: f, fd: fd, frameSize: smallFrame, lent: make([]uint64, 0, maxBatch)}
	if headroom+ethernetSize+f.device.MTU > smallFrame {
		s.frameSize = largeFrame
	}
	s.maxSend = min(ethernetSize+f.device.MTU, int(s.frameSize))
	err = s.setUp(c.frames, min(c.frames, maxSendFrames))
	if err == nil {
		err = s.bind(queue, c.copyMode)
	}
	if err == nil {
		err = f.steer(queue, fd)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// setUp makes each ring as long as it has frames, so that none can overflow.
func (s *Socket) setUp(receiving, sending int) (err error) {
	size := (receiving + sending) * int(s.frameSize)
	if s.memory, err = unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_POPULATE); err != nil {
		return os.NewSyscallError("mmap", err)
	}
	_ = unix.Madvise(s.memory, unix.MADV_DONTFORK) // this only makes a fork cheaper
	region := unix.XDPUmemReg{Addr: uint64(uintptr(unsafe.Pointer(&s.memory[0]))), Len: uint64(size), Size: uint32(s.frameSize)}
	if _, _, errno := unix.Syscall6(unix.SYS_SETSOCKOPT, uintptr(s.fd), unix.SOL_XDP, unix.XDP_UMEM_REG,
		uintptr(unsafe.Pointer(&region)), unsafe.Sizeof(region), 0); errno != 0 {
		return fmt.Errorf("lock %d bytes: %w", size, errno)
	}
	for option, length := range map[int]int{
		unix.XDP_UMEM_FILL_RING: receiving, unix.XDP_RX_RING: receiving,
		unix.XDP_TX_RING: sending, unix.XDP_UMEM_COMPLETION_RING: sending,
	} {
		if err := unix.SetsockoptInt(s.fd, unix.SOL_XDP, option, length); err != nil {
			return fmt.Errorf("make a ring: %w", err)
		}
	}
	offsets, err := getOption[unix.XDPMmapOffsets](s.fd, unix.XDP_MMAP_OFFSETS)
	if err != nil {
		return err
	}
	if err := errors.Join(
		s.fill.mmap(s.fd, unix.XDP_UMEM_PGOFF_FILL_RING, offsets.Fr, receiving),
		s.rx.mmap(s.fd, unix.XDP_PGOFF_RX_RING, offsets.Rx, receiving),
		s.tx.mmap(s.fd, unix.XDP_PGOFF_TX_RING, offsets.Tx, sending),
		s.completion.mmap(s.fd, unix.XDP_UMEM_PGOFF_COMPLETION_RING, offsets.Cr, sending),
	); err != nil {
		return err
	}
	for frame := range receiving {
		*s.fill.advance() = uint64(frame) * s.frameSize
	}
	s.fill.producer.Store(s.fill.next)
	for frame := range sending {
		s.free = append(s.free, uint64(receiving+frame)*s.frameSize)
	}
	return nil
}

// bind leaves it to the kernel to try zero-copy, and to fall back to copying.
func (s *Socket) bind(queue int, copyMode bool) error {
	address := unix.SockaddrXDP{Flags: unix.XDP_USE_NEED_WAKEUP, Ifindex: uint32(s.filter.device.Index), QueueID: uint32(queue)}
	if copyMode || s.filter.degraded != nil {
		address.Flags |= unix.XDP_COPY
	}
	if err := unix.Bind(s.fd, &address); err != nil {
		return os.NewSyscallError("bind", err)
	}
	options, err := getOption[uint32](s.fd, unix.XDP_OPTIONS)
	s.zeroCopy, s.degraded = options&unix.XDP_OPTIONS_ZEROCOPY != 0, s.filter.degraded
	if !s.zeroCopy && !copyMode && s.degraded == nil {
		s.degraded = fmt.Errorf("xdp: the driver of %s gives no zero-copy, so the kernel copies each frame", s.filter.device.Name)
	}
	return err
}

func getOption[T any](fd, option int) (value T, err error) {
	size := uint32(unsafe.Sizeof(value))
	if _, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.SOL_XDP, uintptr(option),
		uintptr(unsafe.Pointer(&value)), uintptr(unsafe.Pointer(&size)), 0); errno != 0 {
		err = os.NewSyscallError("getsockopt", errno)
	}
	return value, err
}

// ZeroCopy reports whether the card reads and writes the Socket's memory itself.
func (s *Socket) ZeroCopy() bool { return s.zeroCopy }

// Degraded returns why the Socket is slower than it could be, or nil.
func (s *Socket) Degraded() error { return s.degraded }

// Drops counts the frames that a Socket has lost since Open.
// See also [Filter.Missed], and `ethtool -S` for what the card itself drops.
type Drops struct {
	// Receive counts those that found no empty frame, or did not fit in one.
	Receive uint64
	// Send counts those that the device refused, as it does without a carrier.
	Send uint64
	// Starved counts the times that the kernel found no empty frame. With zero-copy,
	// the card then drops packets that Receive cannot count.
	Starved uint64
}

// Drops returns the counts so far. It takes a syscall, and any goroutine may call it.
func (s *Socket) Drops() (Drops, error) {
	if s.fd < 0 {
		return Drops{}, errClosed
	}
	k, err := getOption[unix.XDPStatistics](s.fd, unix.XDP_STATISTICS)
	if err != nil {
		return Drops{}, fmt.Errorf("xdp: %w", err)
	}
	return Drops{
		Receive: k.Rx_dropped + k.Rx_ring_full + k.Rx_invalid_descs,
		Send:    k.Tx_invalid_descs + s.refused.Load(),
		Starved: k.Rx_fill_ring_empty_descs,
	}, nil
}

// Close frees the Socket, and with it the frames of the last Receive. The queue's
// packets go to the kernel again.
func (s *Socket) Close() error {
	if s.fd < 0 {
		return errClosed
	}
	// A mapped ring keeps the socket open.
	for _, mapping := range [][]byte{s.fill.mapping, s.rx.mapping, s.tx.mapping, s.completion.mapping, s.memory} {
		if mapping != nil {
			unix.Munmap(mapping)
		}
	}
	err := unix.Close(s.fd)
	s.fd = -1
	return os.NewSyscallError("close", err)
}
