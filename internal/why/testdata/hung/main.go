// Command hung is a service with the fault that its argument names. It always has a goroutine in accept.
package main

import (
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"sync"
	"time"
)

var accounts, ledger sync.Mutex

func transfer(first, second *sync.Mutex, both *sync.WaitGroup) {
	first.Lock()
	both.Done()
	both.Wait()
	second.Lock() // line:second lock
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	never := make(chan int)
	switch os.Args[1] {
	case "deadlock":
		var both sync.WaitGroup
		both.Add(2)
		go transfer(&accounts, &ledger, &both)
		go transfer(&ledger, &accounts, &both)
	case "contended":
		for _, lock := range []*sync.Mutex{&accounts, &ledger, &accounts, &ledger, &accounts, &ledger} {
			go func(lock *sync.Mutex) {
				for {
					lock.Lock()
					time.Sleep(time.Millisecond)
					lock.Unlock()
				}
			}(lock)
		}
	case "workers":
		for i := 0; i < 100; i++ {
			go func() { <-never }() // line:worker
		}
	case "client":
		go func() {
			if reply, err := http.Get(os.Args[2]); err == nil { // line:request
				reply.Body.Close()
			}
		}()
	case "server":
		io.WriteString(os.Stdout, listener.Addr().String()+"\n")
	}
	log.Fatal(http.Serve(listener, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		<-never // line:handler
	})))
}
