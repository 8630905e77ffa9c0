package main

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"
)

// serveHTTP takes the variable that holds its port, and the delay of each reply.
func serveHTTP() {
	delay := must(time.ParseDuration(os.Args[3]))
	panic(http.ListenAndServe(address(os.Args[2]), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(delay)
		io.WriteString(w, "ok")
	})))
}

// serveLines answers each line with "ok".
func serveLines() {
	listener := must(net.Listen("tcp", address("PEER")))
	for {
		go func(c net.Conn) {
			in, out := bufio.NewReader(c), bufio.NewWriter(c)
			for _, err := in.ReadString('\n'); err == nil; _, err = in.ReadString('\n') {
				if out.WriteString("ok\n"); in.Buffered() == 0 {
					out.Flush()
				}
			}
		}(must(listener.Accept()))
	}
}

func inParallel(n int, work func()) {
	var all sync.WaitGroup
	for range n {
		all.Go(work)
	}
	all.Wait()
}

// load takes the number of HTTP requests and of connections, the path, and the pause between requests.
func load() {
	pause := must(time.ParseDuration(os.Args[5]))
	inParallel(number(3), func() {
		var c net.Conn
		var in *bufio.Reader
		for range number(2) / number(3) {
			if c == nil {
				c = must(net.Dial("tcp", address("PORT")))
				in = bufio.NewReader(c)
			}
			must(io.WriteString(c, "GET "+os.Args[4]+" HTTP/1.1\r\nHost: x\r\n\r\n"))
			reply := must(http.ReadResponse(in, nil))
			for n, _ := reply.Body.Read(body); n > 0; n, _ = reply.Body.Read(body) {
			}
			if reply.Close {
				c.Close()
				c = nil
			}
			time.Sleep(pause)
		}
	})
}

var body = make([]byte, 1<<20)

func converse(rounds int, request string, replyBytes int) {
	c := must(net.Dial("tcp", address("PORT")))
	for range rounds {
		must(io.WriteString(c, request))
		must(io.ReadFull(c, body[:replyBytes]))
	}
}

func pipeline() { converse(2000, strings.Repeat("PING\n", 32), 32*len("+PONG\r\n")) }

func memcache() { inParallel(16, func() { converse(1500, "get key\r\n", len("END\r\n")) }) }
