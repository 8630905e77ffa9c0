package bench

import (
	"encoding/binary"
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	datagramSize   = 1024
	batchDatagrams = 32
)

// sendBatches prices send, which sends one batch. Receiving is not timed, but
// every datagram must arrive: a dropped one would be cheaper.
func sendBatches(r *rig, receiver int, send func()) {
	queued := 0
	receive := func() {
		for buf := make([]byte, datagramSize); queued > 0 && r.err == nil; {
			if _, err := unix.Read(receiver, buf); !errors.Is(err, unix.EINTR) {
				r.ok("a datagram was lost", err)
				queued--
			}
		}
	}
	r.batches(batchDatagrams, receive, func() {
		send()
		queued = batchDatagrams
	})
	receive()
}

func (r *rig) sendSingly(socket int, payload []byte, flags uintptr) {
	for range batchDatagrams {
		_, _, errno := unix.Syscall6(unix.SYS_SENDTO, uintptr(socket),
			uintptr(unsafe.Pointer(&payload[0])), uintptr(len(payload)), flags, 0, 0)
		r.errno("sendto", errno)
	}
}

func sendEach(r *rig) {
	out, in := r.loopback(unix.SOCK_DGRAM)
	payload := make([]byte, datagramSize)
	sendBatches(r, in, func() { r.sendSingly(out, payload, 0) })
}

type mmsghdr struct {
	unix.Msghdr
	sent uint32
}

func sendMany(r *rig) {
	out, in := r.loopback(unix.SOCK_DGRAM)
	payload := &unix.Iovec{Base: &make([]byte, datagramSize)[0], Len: datagramSize}
	messages := make([]mmsghdr, batchDatagrams)
	for i := range messages {
		messages[i].Msghdr = unix.Msghdr{Iov: payload, Iovlen: 1}
	}
	sendBatches(r, in, func() {
		_, _, errno := unix.Syscall6(unix.SYS_SENDMMSG, uintptr(out), uintptr(unsafe.Pointer(&messages[0])), batchDatagrams, 0, 0, 0)
		r.errno("sendmmsg", errno)
	})
}

func sendZeroCopy(r *rig) {
	out, in := r.loopback(unix.SOCK_DGRAM)
	r.ok("turn SO_ZEROCOPY on", unix.SetsockoptInt(out, unix.SOL_SOCKET, unix.SO_ZEROCOPY, 1))
	payload, control := r.smallPages(datagramSize), make([]byte, 128)
	copied := false
	sendBatches(r, in, func() {
		r.sendSingly(out, payload, unix.MSG_ZEROCOPY)
		for { // the buffer may not be reused until the kernel says so
			_, n, _, _, err := unix.Recvmsg(out, nil, control, unix.MSG_ERRQUEUE|unix.MSG_DONTWAIT)
			if err != nil {
				break
			}
			var notice unix.SockExtendedErr
			if n > unix.CmsgLen(0) {
				_, err = binary.Decode(control[unix.CmsgLen(0):n], binary.NativeEndian, &notice)
				r.ok("read a completion", err)
			}
			copied = copied || notice.Code&unix.SO_EE_CODE_ZEROCOPY_COPIED != 0
		}
	})
	if copied {
		r.warn("loopback copies anyway, so this is the cost of MSG_ZEROCOPY without its saving")
	}
}
