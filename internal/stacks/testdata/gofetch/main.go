// Command gofetch makes requests, 32 at a time on the default Transport, to the URLs in its
// arguments: to the first from one line, and to any second from another.
package main

import (
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"sync"
)

func finish(reply *http.Response, err error) {
	if err != nil {
		log.Fatal(err)
	}
	io.Copy(io.Discard, reply.Body)
	reply.Body.Close()
}

func fetch(urls []string, turn int) {
	if turn%len(urls) == 0 {
		finish(http.Get(urls[0])) // line:first
	} else {
		finish(http.Get(urls[1])) // line:second
	}
}

func main() {
	rounds, _ := strconv.Atoi(os.Args[1])
	for ; rounds > 0; rounds-- {
		var round sync.WaitGroup
		for turn := 0; turn < 32; turn++ {
			round.Add(1)
			go func(turn int) {
				defer round.Done()
				fetch(os.Args[2:], turn)
			}(turn)
		}
		round.Wait()
	}
}
