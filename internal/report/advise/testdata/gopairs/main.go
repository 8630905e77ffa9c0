// Gopairs does one thing, named by its argument, that findings must get right in a Go program.
package main

import (
	"net"
	"os"
	"time"
)

func main() {
	switch os.Args[1] {
	case "idle":
		time.Sleep(500 * time.Millisecond)
	case "compute":
		for start := time.Now(); time.Since(start) < 500*time.Millisecond; {
		}
	case "ticker":
		ticks := time.Tick(time.Millisecond)
		for range 600 {
			<-ticks
		}
	case "refused", "dial":
		dial(os.Args[1] == "dial")
	case "workers":
		feedWorkers()
	}
}

func dial(served bool) {
	listener, err := net.Listen("tcp", "127.80.80.2:0")
	if err != nil {
		panic(err)
	}
	if !served {
		listener.Close()
	}
	for range 1000 {
		if client, err := net.Dial("tcp", listener.Addr().String()); err == nil && served {
			server, _ := listener.Accept()
			server.Close()
			client.Close()
		}
	}
}

func feedWorkers() {
	jobs, results := make(chan int), make(chan int)
	for range 4 {
		go func() {
			for job := range jobs {
				results <- spin(job)
			}
		}()
	}
	for range 20_000 {
		jobs <- 5000
		<-results
	}
}

//go:noinline
func spin(steps int) (state int) {
	for range steps {
		state = state*31 + 1
	}
	return state
}
