// Marketdata is a hot loop that never enters the kernel. It reads quotes from a
// ring that it shares with a feed process, keeps a book, and logs each new high.
//
//	go build -o marketdata ./examples/marketdata
//	ringtoll check --thread hot --after 500ms --max syscalls=0 --max faults=0 -- ./marketdata
//
// With -naive it leaves the Go runtime's preemption on, and the check fails.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/hot"
)

var (
	duration = flag.Duration("d", 2*time.Second, "how long the feed runs")
	cpu      = flag.Int("cpu", lastCPU(), "the CPU of the hot thread")
	naive    = flag.Bool("naive", false, "let the runtime preempt the hot thread")
	isFeed   = flag.Bool("feed", false, "be the feed process, with the ring on descriptor 3")
)

// The main thread's name is the process's, so keep the hot goroutine off it.
func init() { runtime.LockOSThread() }

func main() {
	flag.Parse()
	log.SetFlags(0)
	run := trade
	if *isFeed {
		run = feed
	}
	if err := run(); err != nil {
		log.Fatal("marketdata: ", err)
	}
}

func trade() error {
	// Nothing may stop the world while the hot thread runs.
	debug.SetGCPercent(-1)
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), 2) + 1)

	shared, quotes, err := createRing()
	if err != nil {
		return err
	}
	b, err := newBook()
	if err != nil {
		return err
	}
	journal := hot.NewWriter(1 << 20)
	stopLogging := journal.DrainEvery(&printer{out: os.Stdout}, 10*time.Millisecond)

	pinned := make(chan error)
	go func() {
		thread, err := hot.Pin(*cpu, "hot")
		if err == nil && !*naive {
			err = thread.BlockPreemption()
		}
		pinned <- err
		if err == nil {
			consume(quotes, b, journal)
		}
	}()
	if err := <-pinned; err != nil {
		return err
	}

	cmd := exec.Command("/proc/self/exe", "-feed", "-d", duration.String())
	cmd.ExtraFiles, cmd.Stderr = []*os.File{shared}, os.Stderr
	cmd.SysProcAttr = &unix.SysProcAttr{Pdeathsig: unix.SIGKILL}
	err = cmd.Run()
	for quotes.read.Load() < quotes.written.Load() {
		time.Sleep(time.Millisecond)
	}
	if err := errors.Join(err, stopLogging()); err != nil {
		return err
	}
	// The hot thread is still spinning, and ends with the process.
	_, err = fmt.Printf("%d quotes, %d log records dropped\n", quotes.read.Load(), journal.Dropped())
	return err
}

func lastCPU() (last int) {
	var allowed unix.CPUSet
	_ = unix.SchedGetaffinity(0, &allowed) // if this fails, CPU 0 is as good a guess as any
	for cpu := range 1024 {
		if allowed.IsSet(cpu) {
			last = cpu
		}
	}
	return last
}
