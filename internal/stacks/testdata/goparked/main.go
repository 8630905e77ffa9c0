// Command goparked has three goroutines that wait to send, and one that sleeps.
package main

import "time"

func send(full chan int) { full <- 1 }

func main() {
	full := make(chan int)
	for range 3 {
		go send(full)
	}
	time.Sleep(time.Hour)
}
