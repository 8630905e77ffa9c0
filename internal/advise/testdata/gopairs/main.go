// Gopairs does one thing, named by its argument, that findings must get right in a Go program.
package main

import (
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
	case "workers":
		feedWorkers()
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
