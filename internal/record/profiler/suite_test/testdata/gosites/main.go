// Gosites writes from known lines, and prints each as runtime.Caller names it, with its count.
package main

import (
	"fmt"
	"log"
	"os"
	"runtime"
	"sync"
)

var (
	null, _ = os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	counts  = map[string]int{}
)

//go:noinline
func here() string {
	pc, file, line, _ := runtime.Caller(1)
	counts[fmt.Sprintf("%s %s:%d", runtime.FuncForPC(pc).Name(), file, line)]++
	return "x"
}

//go:noinline
func write(text string) { null.WriteString(text); here() }

func inlined() { logger.Print(here()) }

var logger = log.New(null, "", 0)

type sink[T any] struct{}

//go:noinline
func (sink[T]) method() { null.WriteString(here()) }

func main() {
	for range 30 {
		write("x")
	}
	for range 70 {
		inlined()
	}
	var group sync.WaitGroup
	group.Go(func() {
		defer func() { null.WriteString(here()) }()
		sink[int]{}.method()
	})
	group.Wait()
	report := ""
	for place, count := range counts {
		report += fmt.Sprintf("%s\t%d\n", place, count)
	}
	os.Stdout.WriteString(report)
}
