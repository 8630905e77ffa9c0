package bench

import (
	"encoding/binary"
	"errors"
	"net"
	"os"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/datagram"
)

const (
	datagramSize   = 1024
	batchDatagrams = 32
)

// sendBatches prices send, which sends one batch. Receiving is not timed, but
// every datagram must arrive: a dropped one would be cheaper.
func sendBatches(r *rig, receiver int, send func()) {
	queued, buf := 0, make([]byte, datagramSize)
	receive := func() {
		for queued > 0 && r.err == nil {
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

func (r *rig) sendTo(socket int, payload []byte, flags uintptr) {
	_, _, errno := unix.Syscall6(unix.SYS_SENDTO, uintptr(socket),
		uintptr(unsafe.Pointer(&payload[0])), uintptr(len(payload)), flags, 0, 0)
	r.errno("sendto", errno)
}

func (r *rig) sendSingly(socket int, payload []byte, flags uintptr) {
	for range batchDatagrams {
		r.sendTo(socket, payload, flags)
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

func sendSegmented(r *rig) {
	out, in := r.loopback(unix.SOCK_DGRAM)
	r.ok("UDP segmentation is not available", unix.SetsockoptInt(out, unix.SOL_UDP, unix.UDP_SEGMENT, datagramSize))
	payload := make([]byte, batchDatagrams*datagramSize)
	sendBatches(r, in, func() { r.sendTo(out, payload, 0) })
}

// receiveEach, like the other receiving rows, leaves the sending and delivery untimed.
func receiveEach(r *rig) {
	out, in := r.loopback(unix.SOCK_DGRAM)
	payload := make([]byte, datagramSize)
	var from unix.RawSockaddrInet4
	r.batches(batchDatagrams, func() { r.sendSingly(out, payload, 0) }, func() {
		for i := 0; i < batchDatagrams && r.err == nil; {
			size := uint32(unix.SizeofSockaddrInet4)
			_, _, errno := unix.Syscall6(unix.SYS_RECVFROM, uintptr(in), uintptr(unsafe.Pointer(&payload[0])), datagramSize, 0,
				uintptr(unsafe.Pointer(&from)), uintptr(unsafe.Pointer(&size)))
			if errno != unix.EINTR {
				r.errno("a datagram was lost", errno)
				i++
			}
		}
	})
}

// receiveBatches prices package datagram's Receive, from a sender in the same mode.
func receiveBatches(mode datagram.Mode) func(*rig) {
	return func(r *rig) {
		out, in := r.loopback(unix.SOCK_DGRAM)
		sender, receiver := r.datagramConn(out, mode), r.datagramConn(in, mode)
		messages := slices.Repeat([]datagram.Message{{Data: make([]byte, datagramSize)}}, batchDatagrams)
		send := func() {
			_, err := sender.Send(messages)
			r.ok("send", err)
		}
		receive := func() {
			for got := 0; got < batchDatagrams && r.err == nil; {
				batch, err := receiver.Receive()
				r.ok("a datagram was lost", err)
				got += len(batch)
			}
		}
		const warmUps = 3 // the receiver's buffers grow with the traffic
		for i := 0; i < warmUps && r.err == nil; i++ {
			send()
			receive()
		}
		if r.batches(batchDatagrams, send, receive); r.err == nil {
			r.ok("UDP segmentation is not available", sender.Degraded())
		}
	}
}

func (r *rig) datagramConn(fd int, mode datagram.Mode) *datagram.Conn {
	own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if !r.ok("copy a socket", err) {
		return nil
	}
	file := os.NewFile(uintptr(own), "socket")
	defer file.Close()
	udp, err := net.FileConn(file)
	if !r.ok("copy a socket", err) {
		return nil
	}
	r.atEnd(func() { udp.Close() })
	r.ok("set a timeout", udp.SetDeadline(time.Now().Add(socketTimeout+10*r.Time)))
	conn, err := datagram.New(udp.(*net.UDPConn), datagram.AtMost(mode))
	if r.ok("use a socket", err) {
		r.ok("batching is not available", conn.Degraded())
	}
	return conn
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
