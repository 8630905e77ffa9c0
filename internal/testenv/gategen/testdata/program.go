// Usage: program HOST INSIDE OUTSIDE.
package main

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

var sink int

//go:noinline
func cross(calls int) {
	for range calls {
		sink += syscall.Getppid()
	}
}

func hot(calls int) {
	sink++
	cross(calls)
}

func main() {
	inside, _ := strconv.Atoi(os.Args[2])
	outside, _ := strconv.Atoi(os.Args[3])
	done := make(chan bool, 1)
	work := func() {
		cross(outside)
		hot(inside)
		done <- true
	}
	child := exec.Command(os.Args[0], "main", os.Args[2], os.Args[3])
	switch os.Args[1] {
	case "fork":
		_ = child.Run()
	case "daemon":
		_ = child.Start()
	case "thread":
		go work()
		<-done
	default:
		work()
	}
}
