package datagram_test

import (
	"fmt"
	"log"
	"net"

	"github.com/ringtoll/ringtoll/datagram"
)

func Example() {
	udp, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		log.Fatal(err)
	}
	defer udp.Close()
	conn, err := datagram.New(udp)
	if err != nil {
		log.Fatal(err)
	}

	self := udp.LocalAddr().(*net.UDPAddr).AddrPort()
	if _, err := conn.Send([]datagram.Message{{Data: []byte("ring"), Addr: self}, {Data: []byte("toll"), Addr: self}}); err != nil {
		log.Fatal(err)
	}
	for seen := 0; seen < 2; {
		messages, err := conn.Receive()
		if err != nil {
			log.Fatal(err)
		}
		for _, m := range messages {
			fmt.Printf("%s\n", m.Data)
		}
		seen += len(messages)
	}
	// Output:
	// ring
	// toll
}
