package xdp_test

import (
	"log"
	"time"

	"github.com/ringtoll/ringtoll/xdp"
)

// An echo server for port 9000 of eth0's first queue.
func Example() {
	filter, err := xdp.Attach("eth0", xdp.UDPPort(9000))
	if err != nil {
		log.Fatal(err)
	}
	defer filter.Close()
	socket, err := filter.Open(0)
	if err != nil {
		log.Fatal(err)
	}
	defer socket.Close()

	var header xdp.UDPHeader
	reply := make([][]byte, 1)
	for socket.Wait(time.Minute) == nil {
		for _, frame := range socket.Receive() {
			payload, ok := xdp.ParseUDP(frame, &header)
			if !ok {
				continue
			}
			if reply[0], err = xdp.AppendUDP(reply[0][:0], header.Reply(), payload); err == nil {
				_, err = socket.Send(reply)
			}
			if err != nil {
				log.Print(err)
			}
		}
	}
}
