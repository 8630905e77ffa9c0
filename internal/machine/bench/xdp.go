package bench

import (
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/xdp"
)

const bypassPort = 9000

func (r *rig) xdpSocket(link string) *xdp.Socket {
	if r.err != nil {
		return nil
	}
	filter, err := xdp.Attach(link, xdp.UDPPort(bypassPort))
	if !r.ok("AF_XDP is not available", err) {
		return nil
	}
	r.atEnd(func() { filter.Close() })
	socket, err := filter.Open(0, xdp.Frames(4*batchDatagrams))
	if r.ok("AF_XDP is not available", err) {
		r.atEnd(func() { socket.Close() })
	}
	return socket
}

// bypassSender returns a function that sends a batch from the near end of a new veth pair.
// It writes each frame anew, since that is work which the kernel does in the other rows.
func (r *rig) bypassSender() (send func()) {
	r.enterVethPair()
	socket, payload, frames := r.xdpSocket(nearLink), make([]byte, datagramSize), make([][]byte, batchDatagrams)
	header := xdp.UDPHeader{FromMAC: [6]byte{2}, ToMAC: farMAC, From: netip.AddrPortFrom(nearIP, bypassPort), To: netip.AddrPortFrom(farIP, bypassPort)}
	return func() {
		for i := range frames {
			var err error
			frames[i], err = xdp.AppendUDP(frames[i][:0], header, payload)
			r.ok("write a frame", err)
		}
		_, err := socket.Send(frames)
		r.ok("send through AF_XDP", err)
	}
}

// sendBypassed delivers to an ordinary socket, as the rows that it is compared with do.
func sendBypassed(r *rig) {
	send := r.bypassSender()
	if r.err != nil {
		return
	}
	in := r.socket(unix.SOCK_DGRAM)
	r.ok("size the receive buffer", unix.SetsockoptInt(in, unix.SOL_SOCKET, unix.SO_RCVBUF, socketBuffer))
	r.ok("bind to veth", unix.Bind(in, &unix.SockaddrInet4{Addr: farIP.As4(), Port: bypassPort}))
	sendBatches(r, in, send)
	r.warn("veth has no zero-copy, so a card that has it costs less")
}

func receiveBypassed(r *rig) {
	send := r.bypassSender()
	socket := r.xdpSocket(farLink)
	var header xdp.UDPHeader
	r.batches(batchDatagrams, send, func() {
		for got := 0; got < batchDatagrams && r.ok("a frame was lost", socket.Wait(socketTimeout)); {
			for _, frame := range socket.Receive() {
				if _, ok := xdp.ParseUDP(frame, &header); !ok {
					r.skip("a frame arrived damaged")
				}
				got++
			}
		}
	})
	r.warn("without zero-copy the kernel copies each frame as it arrives, which is not in this price")
}
