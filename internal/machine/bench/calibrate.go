package bench

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/machine/pin"
	"github.com/ringtoll/ringtoll/internal/profile"
)

// Calibrate takes one short sample of the prices that a profile needs, in this process and in a
// few milliseconds. Call it before attaching, as any syscall tracepoint slows every process.
// A price that cannot be measured is zero. It must not be called concurrently.
func Calibrate() profile.Prices {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	price := func(run func(*rig)) float64 {
		// The collector runs here, so it must be told of calls that block.
		r := &rig{job: job{Time: 400 * time.Microsecond}, blocking: unix.Syscall}
		return rounded(r.measure(run).NS)
	}
	prices := profile.Prices{
		SyscallNS: price(rawGetppid),
		FaultNS:   price(anonFault),
		SignalNS:  price(signalRoundTrip),
		ClockNS:   price(readNow),
		CopyKiBNS: price(copyKiB),
	}
	if trip, calls := price(pipeThreadsHere), price(pipeAlone); trip > 0 && calls > 0 {
		prices.SwitchNS = rounded(max(0, DirectSwitch(trip, calls)))
	}
	return prices
}

// DirectSwitch derives the price of one switch from that of a pipe round trip, which is two
// switches and two writes and reads, and that of a write and read without a switch.
func DirectSwitch(roundTrip, writeAndRead float64) float64 { return roundTrip/2 - writeAndRead }

// pipeThreadsHere is pipeThreads for a thread that is not yet pinned.
func pipeThreadsHere(r *rig) {
	allowed, err := pin.Allowed()
	if !r.ok("pin", err) {
		return
	}
	r.CPU = allowed[len(allowed)-1]
	release, err := pin.Borrow(r.CPU)
	if r.ok("pin", err) {
		r.atEnd(release)
		pipeThreads(r)
	}
}
