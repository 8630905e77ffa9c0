package main

import (
	"net"
	"os"

	"github.com/ringtoll/ringtoll/datagram"
)

// listen returns a socket on loopback, and another that is connected to it, for the feed.
func listen() (*net.UDPConn, *os.File, error) {
	in, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, nil, err
	}
	if err := in.SetReadBuffer(4 << 20); err != nil {
		return nil, nil, err
	}
	out, err := net.DialUDP("udp", nil, in.LocalAddr().(*net.UDPAddr))
	if err != nil {
		return nil, nil, err
	}
	defer out.Close()
	file, err := out.File()
	return in, file, err
}

func feedSocket() (net.Conn, error) { return net.FileConn(os.NewFile(feedDescriptor, "socket")) }

func subscribeNet() (loop, *os.File, error) {
	in, out, err := listen()
	return func(t *trader) error {
		for buf := make([]byte, 1500); ; {
			n, err := in.Read(buf)
			if err != nil {
				return err
			}
			t.take(parseQuote(buf[:n]))
		}
	}, out, err
}

func publishNet() (sender, error) {
	out, err := feedSocket()
	buf := make([]byte, 0, quoteSize)
	return func(burst []quote) error {
		for _, q := range burst {
			if _, err := out.Write(appendQuote(buf, q)); err != nil {
				return err
			}
		}
		return nil
	}, err
}

// inBatches is the rung of one of package datagram's modes. A real program would leave the mode to it.
func inBatches(mode datagram.Mode) rung {
	return rung{
		subscribe: func() (loop, *os.File, error) { return subscribeBatches(mode) },
		publish:   func() (sender, error) { return publishBatches(mode) },
	}
}

func subscribeBatches(mode datagram.Mode) (loop, *os.File, error) {
	in, out, err := listen()
	if err != nil {
		return nil, nil, err
	}
	conn, err := datagram.New(in, datagram.AtMost(mode))
	return func(t *trader) error {
		for {
			messages, err := conn.Receive()
			if err != nil {
				return err
			}
			for _, m := range messages {
				t.take(parseQuote(m.Data))
			}
		}
	}, out, err
}

func publishBatches(mode datagram.Mode) (sender, error) {
	out, err := feedSocket()
	if err != nil {
		return nil, err
	}
	conn, err := datagram.New(out.(*net.UDPConn), datagram.AtMost(mode))
	messages := make([]datagram.Message, burstSize)
	return func(burst []quote) error {
		for i, q := range burst {
			messages[i].Data = appendQuote(messages[i].Data[:0], q)
		}
		_, err := conn.Send(messages[:len(burst)])
		return err
	}, err
}
