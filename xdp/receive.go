package xdp

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// maxBatch is the most frames that one Receive returns.
const maxBatch = 64

// Receive returns up to 64 frames that have arrived, or none: it never waits. They are
// valid until the next Receive or Wait, and may be changed and passed to Send.
//
// It allocates nothing and can be called from a loop of package hot. Its only syscall
// is to wake a zero-copy driver that has run out of frames.
//
//go:nosplit
func (s *Socket) Receive() [][]byte {
	if s.fd < 0 {
		return nil
	}
	s.giveBack()
	n := min(s.rx.waiting(), maxBatch)
	if n == 0 {
		if s.fill.needsWakeup() {
			_, _, _ = syscall.RawSyscall6(unix.SYS_RECVFROM, uintptr(s.fd), 0, 0, unix.MSG_DONTWAIT, 0, 0) // Wait reports a dead device
		}
		return nil
	}
	s.lent = s.lent[:n]
	for i := range n {
		frame := *s.rx.advance()
		end := frame.Addr + uint64(frame.Len)
		s.batch[i], s.lent[i] = s.memory[frame.Addr:end:end], frame.Addr&^(s.frameSize-1)
	}
	s.rx.consumer.Store(s.rx.next)
	return s.batch[:n]
}

//go:nosplit
func (s *Socket) giveBack() {
	if len(s.lent) == 0 {
		return
	}
	for _, frame := range s.lent {
		*s.fill.advance() = frame
	}
	s.fill.producer.Store(s.fill.next)
	s.lent = s.lent[:0]
}

// deviceCheck is how often Wait looks for a device that is gone, which wakes no one.
const deviceCheck = time.Second

// Wait sleeps until Receive has a frame, or gives os.ErrDeadlineExceeded after timeout.
// It gives another error once the interface has been removed.
func (s *Socket) Wait(timeout time.Duration) error {
	if s.fd < 0 {
		return errClosed
	}
	s.giveBack()
	for began := time.Now(); s.rx.waiting() == 0; {
		left := max(timeout-time.Since(began), 0)
		limit := unix.NsecToTimespec(int64(min(left, deviceCheck)))
		polls := [1]unix.PollFd{{Fd: int32(s.fd), Events: unix.POLLIN}}
		if _, err := unix.Ppoll(polls[:], &limit, nil); err != nil && !errors.Is(err, unix.EINTR) {
			return fmt.Errorf("xdp: %w", os.NewSyscallError("ppoll", err))
		}
		if s.rx.waiting() > 0 {
			break
		}
		// Only a removed device unbinds the socket.
		if _, _, errno := unix.Syscall6(unix.SYS_RECVFROM, uintptr(s.fd), 0, 0, unix.MSG_DONTWAIT, 0, 0); errno == unix.ENXIO {
			return fmt.Errorf("xdp: %s is gone: %w", s.filter.device.Name, errno)
		}
		if left == 0 {
			return os.ErrDeadlineExceeded
		}
	}
	return nil
}
