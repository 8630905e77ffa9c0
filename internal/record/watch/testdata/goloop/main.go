// Goloop polls in a function that is inlined, among calls and allocations that are outside it.
package main

import (
	"os"
	"syscall"
)

var (
	total int
	kept  []byte
)

func poll(sin string) {
	total++
	if sin == "allocate" {
		kept = make([]byte, 256<<20) // sin:allocate
	}
}

func main() {
	for round := range 2000 {
		total += syscall.Getppid()
		kept = make([]byte, 64<<10)
		sin := ""
		if round == 1000 {
			sin = os.Args[1]
		}
		poll(sin)
	}
}
