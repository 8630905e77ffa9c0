// Fileserver serves the files of one directory over HTTP/1.0, from one goroutine.
// Accepting, opening, reading, sending and closing all go through package uring,
// so the busier it is, the fewer syscalls a request takes.
//
//	go build -o fileserver ./examples/fileserver
//	ringtoll profile -d 10s -- ./fileserver -dir docs &
//	curl http://127.0.0.1:8080/packages.md
//
// Compare -mode calls, which makes a syscall for each step.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"os"

	"github.com/ringtoll/ringtoll/uring"
)

var modes = map[string][]uring.Option{"calls": {uring.OrdinaryCalls()}, "batched": nil, "polled": {uring.SQPoll(0)}}

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "the address to listen on")
	dir := flag.String("dir", ".", "the directory to serve; links and subdirectories are not")
	mode := flag.String("mode", "batched", "calls, batched or polled")
	flag.Parse()
	log.SetFlags(0)
	log.SetPrefix("fileserver: ")
	log.Fatal(run(*address, *dir, *mode))
}

func run(address, path, mode string) error {
	options, ok := modes[mode]
	if !ok {
		return fmt.Errorf("-mode takes calls, batched or polled, not %q", mode)
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	defer listener.Close()
	socket, err := listener.(*net.TCPListener).File()
	if err != nil {
		return err
	}
	defer socket.Close()
	listener.Close() // the copy goes on listening, and no longer wakes Go's poller

	ring, err := uring.New(maxClients*pendingPerClient+1, options...)
	if err != nil {
		return err
	}
	defer ring.Close()
	s := newServer(ring, int(socket.Fd()), int(dir.Fd()))
	// Neither of these keeps it from working.
	if err := errors.Join(ring.Degraded(), ring.RegisterBuffers(s.memory)); err != nil {
		log.Print(err)
	}
	fmt.Printf("listening on %v in mode %v\n", listener.Addr(), ring.Mode())
	return s.serve()
}
