package advise

import (
	"fmt"

	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/profile"
)

const (
	// batchSize is how many operations one call is assumed to carry after the fix.
	batchSize = 32
	// bypassRate is the calls a second from which leaving the kernel's path altogether can pay.
	bypassRate = 500_000
)

// batchableIO finds runs of calls that do not depend on each other: datagrams, and file I/O that
// names its own offsets.
func batchableIO(a *analysis) {
	blocks := a.all.of(profile.KindSwitch).foreground()
	// A thread that waits between its calls has one operation at a time, and nothing to batch.
	inRuns := func(s *profile.Site) bool {
		return s.Count >= minPerObject && (mostly(s, profile.TraitRepeated) || a.Totals.Switches != nil) &&
			4*blocks.onThreadsOf(sites{s}) < float64(s.Count) && 2*failures(s) < s.Count
	}
	datagrams := append(a.open.calls(readCalls...), a.open.calls(writeCalls...)...).on(descriptor.UDP).where(inRuns)
	for _, calls := range datagrams.byLine() {
		reportBatchable(a, calls, "datagram", fix{
			general: "Move up to 1,024 datagrams a call with sendmmsg and recvmmsg, or queue them on an io_uring.",
			golang: "Move many datagrams a call with WriteBatch and ReadBatch of golang.org/x/net/ipv4, or queue them on a " +
				"uring.Ring (github.com/ringtoll/ringtoll/uring).",
		}, "AF_XDP or DPDK", "A datagram waits for its batch to fill, and a batch can be sent in part.")
	}
	positioned := a.open.calls("pread64", "pwrite64", "preadv", "pwritev", "preadv2", "pwritev2").where(inRuns)
	for _, calls := range positioned.byLine() {
		reportBatchable(a, calls, "block", fix{
			general: "Queue them on an io_uring and submit many at once, or none with SQPOLL. Adjacent blocks fit one preadv or pwritev.",
			golang: "Queue them on a uring.Ring (github.com/ringtoll/ringtoll/uring) and submit many at once, or none with " +
				"uring.SQPoll. For reads, mapped.Open needs no call at all.",
		}, "SPDK", "No call may need the result of the one before.")
	}
}

func reportBatchable(a *analysis, calls sites, unit string, f fix, bypass, catch string) {
	// Only the way in and out is saved: each operation's work remains.
	n := calls.count()
	saving := n * a.Prices.SyscallNS * (1 - 1.0/batchSize)
	if n < minEvents || !a.worth(saving) {
		return
	}
	if a.perSecond(n) >= bypassRate {
		further := " If the device is real and that is not enough, " + bypass + " takes it from the kernel."
		f.general += further
		f.golang += further
	}
	a.report(report{
		rule: "batchable-io", savingNS: saving, blamed: calls, fix: f,
		summary: fmt.Sprintf("%s on %s, each for one %s of %s", a.amount(n, calls[0].Name+" call", calls), calls.target(), unit, calls.meanSize()),
		catch: catch + " Docker's and containerd's default profiles block io_uring, its operations bypass seccomp rules, " +
			"and SQPOLL takes a core.",
	})
}
