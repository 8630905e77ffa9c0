// Command goservice sends a request to the address in its argument and awaits the reply in a goroutine.
package main

import (
	"io"
	"log"
	"net"
	"os"
)

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		upstream, err := net.Dial("tcp", os.Args[1])
		if err != nil {
			log.Fatal(err)
		}
		io.WriteString(upstream, "PING\r\n")
		io.Copy(io.Discard, upstream)
	}()
	listener.Accept()
}
