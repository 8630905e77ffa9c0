package main

import (
	"errors"
	"net"
	"net/netip"
	"runtime"
	"time"

	"golang.org/x/net/ipv4"

	"github.com/ringtoll/ringtoll/datagram"
)

// sendTime is short, so that many rounds can cancel the drift of the machine.
const sendTime = 15 * time.Millisecond

// A traffic is one batch of datagrams. They go to its peers in turn.
type traffic struct {
	count, peers int
	size         func(i int) int
}

// A transport returns functions that send the batch, and that receive so many datagrams at one peer.
type transport func(out *net.UDPConn, in []*net.UDPConn, batch []datagram.Message) (send func() error, receive func(peer, n int) error, err error)

func datagramContests() []contest {
	all := func(size int) func(int) int { return func(int) int { return size } }
	race := func(job string, t traffic, joined bool) contest {
		ours := viaDatagram
		if !joined {
			ours = toPlainReceiver
		}
		return contest{"datagram", job, []runner{{"`datagram`", t.time(ours)}, {"x/net `WriteBatch`, `ReadBatch`", t.time(viaXNet)}, {"`net.UDPConn`", t.time(viaNet)}}}
	}
	return []contest{
		race("Send and receive a 64-byte datagram, 32 to one peer", traffic{32, 1, all(64)}, true),
		race("The same with 1,200 bytes", traffic{32, 1, all(1200)}, true),
		race("64 bytes, to a receiver without GRO", traffic{32, 1, all(64)}, false),
		race("Growing sizes, so that none can be joined", traffic{32, 1, func(i int) int { return 64 + 30*i }}, true),
		race("64 bytes, to four peers in turn", traffic{32, 4, all(64)}, true),
		race("64 bytes, one at a time", traffic{1, 1, all(64)}, true),
	}
}

// time has one goroutine do both ends, so that the time is all CPU and nothing is dropped.
func (t traffic) time(via transport) func() (float64, error) {
	return func() (float64, error) {
		var conns []*net.UDPConn
		for range t.peers + 1 {
			conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
			if err != nil {
				return 0, err
			}
			defer conn.Close()
			if err := conn.SetDeadline(time.Now().Add(10 * time.Second)); err != nil {
				return 0, err
			}
			conns = append(conns, conn)
		}
		batch := make([]datagram.Message, t.count)
		for i := range batch {
			batch[i] = datagram.Message{Data: make([]byte, t.size(i)), Addr: addressOf(conns[i%t.peers])}
		}
		send, receive, err := via(conns[t.peers], conns[:t.peers], batch)
		round := func() {
			err = send()
			for peer := range t.peers {
				err = errors.Join(err, receive(peer, t.count/t.peers))
			}
		}
		const warmUps = 20 // for buffers to grow
		for i := 0; i < warmUps && err == nil; i++ {
			round()
		}
		runtime.GC()
		total, began := 0, time.Now()
		for ; err == nil && time.Since(began) < sendTime; total += t.count {
			round()
		}
		return float64(time.Since(began)) / float64(total), err
	}
}

func addressOf(conn *net.UDPConn) netip.AddrPort { return conn.LocalAddr().(*net.UDPAddr).AddrPort() }

func viaDatagram(out *net.UDPConn, in []*net.UDPConn, batch []datagram.Message) (func() error, func(int, int) error, error) {
	return withReceivers(datagram.Segmented, out, in, batch)
}

func toPlainReceiver(out *net.UDPConn, in []*net.UDPConn, batch []datagram.Message) (func() error, func(int, int) error, error) {
	return withReceivers(datagram.Batched, out, in, batch)
}

func withReceivers(mode datagram.Mode, out *net.UDPConn, in []*net.UDPConn, batch []datagram.Message) (func() error, func(int, int) error, error) {
	sender, err := datagram.New(out)
	var receivers []*datagram.Conn
	for _, udp := range in {
		receiver, newErr := datagram.New(udp, datagram.AtMost(mode))
		receivers, err = append(receivers, receiver), errors.Join(err, newErr)
	}
	send := func() error {
		_, err := sender.Send(batch)
		return err
	}
	return send, func(peer, n int) error {
		for n > 0 {
			messages, err := receivers[peer].Receive()
			if err != nil {
				return err
			}
			n -= len(messages)
		}
		return nil
	}, err
}

func viaXNet(out *net.UDPConn, in []*net.UDPConn, batch []datagram.Message) (func() error, func(int, int) error, error) {
	var outgoing, incoming []ipv4.Message
	for _, m := range batch {
		outgoing = append(outgoing, ipv4.Message{Buffers: [][]byte{m.Data}, Addr: net.UDPAddrFromAddrPort(m.Addr)})
		incoming = append(incoming, ipv4.Message{Buffers: [][]byte{make([]byte, 1500)}})
	}
	sender := ipv4.NewPacketConn(out)
	var receivers []*ipv4.PacketConn
	for _, udp := range in {
		receivers = append(receivers, ipv4.NewPacketConn(udp))
	}
	send := func() error {
		_, err := sender.WriteBatch(outgoing, 0)
		return err
	}
	return send, func(peer, n int) error {
		for n > 0 {
			got, err := receivers[peer].ReadBatch(incoming, 0)
			if err != nil {
				return err
			}
			n -= got
		}
		return nil
	}, nil
}

func viaNet(out *net.UDPConn, in []*net.UDPConn, batch []datagram.Message) (func() error, func(int, int) error, error) {
	buf := make([]byte, 1500)
	send := func() error {
		for _, m := range batch {
			if _, err := out.WriteToUDPAddrPort(m.Data, m.Addr); err != nil {
				return err
			}
		}
		return nil
	}
	return send, func(peer, n int) error {
		for range n {
			if _, _, err := in[peer].ReadFromUDPAddrPort(buf); err != nil {
				return err
			}
		}
		return nil
	}, nil
}
