// Parks runs a function that gives way to the scheduler in the manner that its argument names.
package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"time"
)

var (
	held sync.Mutex
	sink int
)

//go:noinline
func hot(manner string) {
	switch manner {
	case "mutex":
		held.Lock()
	case "sleep":
		time.Sleep(time.Millisecond)
	case "spin":
		for began := time.Now(); time.Since(began) < 200*time.Millisecond; {
			sink++
		}
	}
}

func main() {
	debug.SetGCPercent(-1)
	runtime.GOMAXPROCS(1)
	held.Lock()
	time.AfterFunc(100*time.Millisecond, held.Unlock)
	time.Sleep(time.Millisecond)
	hot(os.Args[1])
}
