package bench

import "github.com/ringtoll/ringtoll/datagram"

// A row is one line of the price list.
type row struct {
	name    string
	per     string // the unit of work
	about   string
	against string // the row that this one is an alternative to
	twoCPUs bool
	run     func(*rig)
}

// rows is the price list, in the order in which it is shown.
var rows = []row{
	{name: "base/call", per: "call", about: "a Go function call that is not inlined", run: functionCall},
	{name: "base/atomic", per: "add", about: "an uncontended atomic add", run: atomicAdd},
	{name: "base/mutex", per: "lock and unlock", about: "an uncontended sync.Mutex", run: mutex},
	{name: "base/alloc", per: "allocation", about: "64 bytes from the Go heap, without the collection", run: allocation},
	{name: "base/copy", per: "KiB", about: "copying memory that is in the cache", run: copyKiB},

	{name: "syscall/getppid", per: "call", about: "an empty call, made with RawSyscall", run: rawGetppid},
	{name: "syscall/go", per: "call", about: "the same through Syscall, which tells the Go scheduler", against: "syscall/getppid", run: goGetppid},
	{name: "syscall/seccomp-cached", per: "call", about: "the same under a filter that allows it whatever its arguments", against: "syscall/getppid", run: seccompCached},
	{name: "syscall/seccomp-args", per: "call", about: "the same under a filter that tests an argument", against: "syscall/getppid", run: seccompArgs},

	{name: "clock/vdso", per: "reading", about: "CLOCK_MONOTONIC through the vDSO, as time.Since reads it", run: vdsoClock},
	{name: "clock/syscall", per: "reading", about: "CLOCK_MONOTONIC through a real syscall", against: "clock/vdso", run: syscallClock},
	{name: "clock/cputime", per: "reading", about: "the thread's CPU-time clock, which always enters the kernel", against: "clock/vdso", run: cpuClock},
	{name: "clock/cycles", per: "reading", about: "the cycle counter, without a fence", against: "clock/vdso", run: cycleCounter},

	{name: "fault/anon", per: "fault", about: "the first write to an anonymous page", run: anonFault},
	{name: "fault/file", per: "fault", about: "the first read of a cached file; one fault maps several pages", run: fileFault},
	{name: "fault/cow", per: "fault", about: "the first write to a private page of a file", run: cowFault},
	{name: "fault/huge", per: "fault", about: "the first write to a transparent huge page", run: hugeFault},
	{name: "fault/major", per: "fault", about: "a page that must be read from the disk", run: majorFault},
	{name: "fault/populate", per: "page", about: "prefaulting with MAP_POPULATE", against: "fault/anon", run: populate},
	{name: "fault/prefaulted", per: "page", about: "the first write to a prefaulted page", against: "fault/anon", run: prefaulted},
	{name: "fault/munmap", per: "call", about: "unmapping one page", run: munmapAlone},
	{name: "fault/munmap-shootdown", per: "call", about: "the same while a thread runs on another CPU", against: "fault/munmap", twoCPUs: true, run: munmapShootdown},

	{name: "switch/pipe-no-switch", per: "write and read", about: "one byte through a pipe within a thread", run: pipeAlone},
	{name: "switch/pipe-same-cpu", per: "round trip", about: "two processes on one CPU: four calls and two switches", run: pipeSameCPU},
	{name: "switch/pipe-threads", per: "round trip", about: "two threads on one CPU", against: "switch/pipe-same-cpu", run: pipeThreads},
	{name: "switch/pipe-cross-cpu", per: "round trip", about: "two processes on two CPUs", against: "switch/pipe-same-cpu", twoCPUs: true, run: pipeCrossCPU},
	{name: "switch/futex", per: "round trip", about: "two threads on two CPUs that sleep and wake each other", twoCPUs: true, run: futexRoundTrip},
	{name: "switch/spin", per: "round trip", about: "the same threads spinning on a shared word", against: "switch/futex", twoCPUs: true, run: spinRoundTrip},
	{name: "switch/read-cached", per: "4 KiB read", about: "pread from the page cache", run: cachedRead},
	{name: "switch/read-blocking", per: "4 KiB read", about: "pread that waits for the disk", against: "switch/read-cached", run: blockingRead},
	{name: "switch/signal", per: "round trip", about: "tgkill to oneself, an empty handler and rt_sigreturn", run: signalRoundTrip},

	{name: "indirect/syscall", per: "call at 32 KiB", about: "what an empty call costs the code after it, by working set", run: indirectSyscall},
	{name: "indirect/read", per: "call at 32 KiB", about: "the same for a cached read of 64 KiB", run: indirectRead},
	{name: "indirect/switch", per: "switch at 32 KiB", about: "the same for a switch to a process with an equal working set", run: indirectSwitch},
	{name: "indirect/line-refill", per: "cache line", about: "a dependent load that misses the first-level cache, less one that hits", run: lineRefill},
	{name: "indirect/tlb-walk", per: "page", about: "a dependent load that misses the TLB, less one that hits", run: tlbWalk},

	{name: "remedy/write", per: "64 B record", about: "one write to a file for each record", run: writeEach},
	{name: "remedy/writev", per: "64 B record", about: "64 records in one writev", against: "remedy/write", run: writeGathered},
	{name: "remedy/write-buffered", per: "64 B record", about: "records through a 4 KiB bufio.Writer", against: "remedy/write", run: writeBuffered},
	{name: "remedy/read-write", per: "64 KiB", about: "a cached file to a loopback TCP socket, through a buffer", run: copyReadWrite},
	{name: "remedy/sendfile", per: "64 KiB", about: "the same with sendfile", against: "remedy/read-write", run: copySendfile},
	{name: "remedy/splice", per: "64 KiB", about: "the same with splice through a pipe", against: "remedy/read-write", run: copySplice},
	{name: "remedy/mmap", per: "64 KiB", about: "the same with write from a standing mapping", against: "remedy/read-write", run: copyMapped},
	{name: "remedy/sendto", per: "1 KiB datagram", about: "one sendto for each loopback UDP datagram", run: sendEach},
	{name: "remedy/sendmmsg", per: "1 KiB datagram", about: "32 datagrams in one sendmmsg", against: "remedy/sendto", run: sendMany},
	{name: "remedy/gso", per: "1 KiB datagram", about: "32 datagrams as one, cut up by the kernel with UDP_SEGMENT", against: "remedy/sendto", run: sendSegmented},
	{name: "remedy/xdp", per: "1 KiB datagram", about: "32 frames through AF_XDP, over a private veth pair", against: "remedy/sendto", run: sendBypassed},
	{name: "remedy/zerocopy", per: "1 KiB datagram", about: "sendto with MSG_ZEROCOPY, and its completions", against: "remedy/sendto", run: sendZeroCopy},
	{name: "remedy/recvfrom", per: "1 KiB datagram", about: "one recvfrom for each UDP datagram that has arrived", run: receiveEach},
	{name: "remedy/recvmmsg", per: "1 KiB datagram", about: "32 datagrams in one recvmmsg", against: "remedy/recvfrom", run: receiveBatches(datagram.Batched)},
	{name: "remedy/gro", per: "1 KiB datagram", about: "32 datagrams that arrived as one, with UDP_GRO", against: "remedy/recvfrom", run: receiveBatches(datagram.Segmented)},
	{name: "remedy/xdp-receive", per: "1 KiB datagram", about: "32 frames from an AF_XDP ring, with their checksums verified", against: "remedy/recvfrom", run: receiveBypassed},
	{name: "remedy/pread", per: "512 B read", about: "one pread for each block of a cached file", run: preadEach},
	{name: "remedy/uring-1", per: "512 B read", about: "the same through io_uring, one read a submission", against: "remedy/pread", run: ringReads(1, false)},
	{name: "remedy/uring-8", per: "512 B read", about: "8 reads a submission", against: "remedy/pread", run: ringReads(8, false)},
	{name: "remedy/uring-64", per: "512 B read", about: "64 reads a submission", against: "remedy/pread", run: ringReads(64, false)},
	{name: "remedy/uring-sqpoll", per: "512 B read", about: "64 reads at a time, taken up by a kernel thread on another CPU", against: "remedy/pread", twoCPUs: true, run: ringReads(64, true)},
}
