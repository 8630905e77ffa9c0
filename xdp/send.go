package xdp

import (
	"cmp"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// ErrFull means that the device has not caught up. Send the rest again in a moment.
var ErrFull = errors.New("xdp: the device is behind")

// Send copies whole Ethernet frames to the Socket's memory and hands them to the
// device. It never waits, and allocates nothing. It returns how many it took, which
// must not be sent again even after an error. If that is all of them and the error
// is ErrFull, some have not left yet: the next Send, even of none, passes them on.
func (s *Socket) Send(frames [][]byte) (int, error) {
	if s.fd < 0 {
		return 0, errClosed
	}
	for i, frame := range frames {
		if len(frame) < ethernetSize || len(frame) > s.maxSend {
			return i, errors.Join(s.flush(), fmt.Errorf("xdp: a frame has %d bytes, and %s takes %d to %d: %w",
				len(frame), s.filter.device.Name, ethernetSize, s.maxSend, unix.EMSGSIZE))
		}
		if len(s.free) == 0 {
			if err := s.flush(); len(s.free) == 0 {
				return i, cmp.Or(err, ErrFull)
			}
		}
		last := len(s.free) - 1
		copy(s.memory[s.free[last]:], frame)
		*s.tx.advance() = unix.XDPDesc{Addr: s.free[last], Len: uint32(len(frame))}
		s.free = s.free[:last]
	}
	return len(frames), s.flush()
}

// flush hands over what is queued, and takes back the frames that have been sent.
func (s *Socket) flush() error {
	s.tx.producer.Store(s.tx.next)
	err := s.wake()
	if n := s.completion.waiting(); n > 0 {
		for range n {
			s.free = append(s.free, *s.completion.advance())
		}
		s.completion.consumer.Store(s.completion.next)
	}
	return err
}

// framesPerCall is the most that the kernel sends in one call, without zero-copy.
const framesPerCall = 32

// wake makes the calls that get the queued frames sent. A zero-copy driver needs at most
// one. Otherwise the call itself does the sending.
func (s *Socket) wake() error {
	stalls := 0
	for queued := s.tx.untaken(); queued > 0 && (!s.zeroCopy || s.tx.needsWakeup()); {
		_, _, errno := unix.Syscall6(unix.SYS_SENDTO, uintptr(s.fd), 0, 0, unix.MSG_DONTWAIT, 0, 0)
		switch errno {
		case 0, unix.EAGAIN, unix.EINTR, unix.ENOBUFS:
		case unix.EBUSY:
			if !s.zeroCopy {
				s.refused.Add(1) // the kernel stops at a frame that the device has dropped
			}
		default:
			return fmt.Errorf("xdp: send on %s: %w", s.filter.device.Name, errno)
		}
		left := s.tx.untaken()
		switch {
		case s.zeroCopy:
			return nil
		case left == queued && errno != unix.EBUSY:
			// Older kernels show their progress only once they have taken all that was queued.
			if stalls++; stalls > queued/framesPerCall {
				return ErrFull
			}
		}
		queued = left
	}
	return nil
}
