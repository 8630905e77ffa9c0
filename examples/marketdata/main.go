// Marketdata is a hot loop that never enters the kernel. It reads quotes from a
// feed process, keeps a book, and logs each new high.
//
//	go build -o marketdata ./examples/marketdata
//	ringtoll check --thread hot --after 500ms --max syscalls=0 --max faults=0 -- ./marketdata
//
// With -naive it leaves the Go runtime's preemption on, and the check fails.
//
// The quotes come through shared memory. With -via they come as UDP datagrams, on
// one rung of the ladder: net, mmsg, gso or xdp. Only the last passes the check.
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

	"github.com/ringtoll/ringtoll/datagram"
	"github.com/ringtoll/ringtoll/hot"
)

var (
	duration = flag.Duration("d", 2*time.Second, "how long the feed runs")
	cpu      = flag.Int("cpu", lastCPU(), "the CPU of the hot thread")
	naive    = flag.Bool("naive", false, "let the runtime preempt the hot thread")
	via      = flag.String("via", "ring", "how quotes travel: net, mmsg, gso, xdp or ring")
	isFeed   = flag.Bool("feed", false, "be the feed process, with its end on descriptor 3")
)

const feedDescriptor = 3

type (
	// A loop takes quotes until it fails.
	loop   func(*trader) error
	sender func([]quote) error
)

// A rung is one way for quotes to travel.
type rung struct {
	// subscribe also returns the feed's end, which publish finds on feedDescriptor.
	subscribe func() (loop, *os.File, error)
	publish   func() (sender, error)
}

var rungs = map[string]rung{
	"net":  {subscribeNet, publishNet},
	"mmsg": inBatches(datagram.Batched),
	"gso":  inBatches(datagram.Segmented),
	// Loopback would hand a run of segments to the Filter uncut, as no wire does.
	"xdp":  {subscribeBypass, inBatches(datagram.Batched).publish},
	"ring": {subscribeRing, publishRing},
}

// The main thread's name is the process's, so keep the hot goroutine off it.
func init() { runtime.LockOSThread() }

func main() {
	flag.Parse()
	log.SetFlags(0)
	log.SetPrefix("marketdata: ")
	r, ok := rungs[*via]
	if !ok {
		log.Fatalf("-via takes net, mmsg, gso, xdp or ring, not %q", *via)
	}
	run := trade
	if *isFeed {
		run = feed
	}
	if err := run(r); err != nil {
		log.Fatal(err)
	}
}

func trade(r rung) error {
	// Nothing may stop the world while the hot thread runs.
	debug.SetGCPercent(-1)
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), 2) + 1)

	consume, feedEnd, err := r.subscribe()
	if err != nil {
		return err
	}
	t, err := newTrader()
	if err != nil {
		return err
	}
	stopLogging := t.journal.DrainEvery(os.Stdout, 10*time.Millisecond)

	pinned := make(chan error)
	go func() {
		thread, err := hot.Pin(*cpu, "hot")
		if err == nil && !*naive {
			err = thread.BlockPreemption()
		}
		if pinned <- err; err == nil {
			log.Fatal(consume(t))
		}
	}()
	if err := <-pinned; err != nil {
		return err
	}

	sent, err := runFeed(feedEnd)
	// What has not come a while after the feed's end was lost.
	const patience = 500 * time.Millisecond
	for ended := time.Now(); t.seen.Load() < sent && time.Since(ended) < patience; {
		time.Sleep(time.Millisecond)
	}
	if err := errors.Join(err, stopLogging()); err != nil {
		return err
	}
	// The hot thread is still running, and ends with the process.
	seen := t.seen.Load()
	_, err = fmt.Printf("%d quotes, %d lost, %d log records dropped\n", seen, sent-seen, t.journal.Dropped())
	return err
}

func runFeed(end *os.File) (sent uint64, err error) {
	cmd := exec.Command("/proc/self/exe", "-feed", "-via", *via, "-d", duration.String())
	cmd.ExtraFiles, cmd.Stderr = []*os.File{end}, os.Stderr
	cmd.SysProcAttr = &unix.SysProcAttr{Pdeathsig: unix.SIGKILL}
	out, err := cmd.Output()
	if err == nil {
		_, err = fmt.Sscan(string(out), &sent)
	}
	return sent, err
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
