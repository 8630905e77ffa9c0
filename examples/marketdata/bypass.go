package main

import (
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/hot"
	"github.com/ringtoll/ringtoll/xdp"
)

// subscribeBypass takes the feed's datagrams from a private loopback. A real program names its card.
func subscribeBypass() (loop, *os.File, error) {
	if err := enterPrivateNetwork(); err != nil {
		return nil, nil, fmt.Errorf("-via xdp needs root, for a network namespace: %w", err)
	}
	in, out, err := listen() // in only reserves the port
	if err != nil {
		return nil, nil, err
	}
	filter, err := xdp.Attach("lo", xdp.UDPAddr(in.LocalAddr().(*net.UDPAddr).AddrPort()))
	if err != nil {
		return nil, nil, err
	}
	socket, err := filter.Open(0, xdp.Frames(8192))
	return func(t *trader) error {
		defer in.Close()
		for {
			for _, frame := range socket.Receive() {
				if payload, ok := xdp.ParseUDP(frame, nil); ok {
					t.take(parseQuote(payload))
				}
			}
			hot.Pause()
		}
	}, out, err
}

// enterPrivateNetwork moves only the calling thread, which is the main one.
func enterPrivateNetwork() error {
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return err
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	loopback, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	loopback.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, loopback)
}
