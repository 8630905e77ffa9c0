package export

import (
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/live"
	"github.com/ringtoll/ringtoll/internal/profile/toll"
)

// family is a metric, whatever the values of its labels.
type family struct {
	desc   *prometheus.Desc
	labels int
	// unit is how many of what a profile holds make one of the metric's.
	unit float64
}

func define(name, help string, labels ...string) *family {
	f := &family{prometheus.NewDesc("ringtoll_"+name, help, labels, nil), len(labels), 1}
	if strings.Contains(name, "_seconds") {
		f.unit = 1e9
	}
	return f
}

var (
	syscalls        = define("syscalls_total", "Syscalls made.", "syscall")
	syscallErrors   = define("syscall_errors_total", "Syscalls that failed.", "syscall", "errno")
	syscallRestarts = define("syscall_restarts_total", "Syscalls that a signal cut short for the kernel to start again.", "syscall")
	syscallCPU      = define("syscall_cpu_seconds_total", "Time on a CPU inside syscalls.", "syscall")
	syscallWait     = define("syscall_wait_seconds_total", "Time off the CPU inside syscalls.", "syscall")
	syscallDuration = define("syscall_duration_seconds", "How long finished syscalls took, waiting included.", "syscall")
	faults          = define("page_faults_total", "Page faults.", "type")
	switches        = define("context_switches_total", "Times that a thread left its CPU.", "type")
	migrations      = define("migrations_total", "Times that a thread moved to another CPU.")
	interrupts      = define("interrupts_total", "Interrupts that landed on the threads.", "interrupt")
	interruptTime   = define("interrupt_seconds_total", "Time in those interrupts.", "interrupt")
	signals         = define("signals_total", "Signals delivered.", "signal")
	ringOperations  = define("io_uring_operations_total", "Operations submitted through io_uring.", "operation")
	threadTime      = define("thread_seconds_total", "Time of all threads, by what they were doing.", "state")
	throttledTime   = define("throttled_seconds_total", "Time that the cgroup's CPU quota held the target back.")
	estimatedToll   = define("estimated_toll_seconds_total", "CPU time spent on crossings, estimated from this machine's prices.", "kind")

	heldTime         = define("held_seconds_total", "The part of the blocked time in which a thread was owed something, and so not idle.")
	replies          = define("replies_total", "Writes that answered a request on an accepted connection.")
	exchangeDuration = define("peer_exchange_duration_seconds", "How long a peer took from a request to the first byte of its reply.", "peer")
	stallDuration    = define("stall_duration_seconds", "How long the turns of work and the held-up waits were that count as stalls.")

	liveThreads = define("threads", "Threads alive now.")
	complete    = define("complete", "1 while the totals are exact, and 0 once one may be short.")
	targetInfo  = define("target_info", "What is observed, and how.", "target", "backend")
)

const (
	other = "other"
	// These bound the labels whose values are not from a fixed list.
	mostDeviceInterrupts = 32
	mostPeers            = 32
)

type series struct {
	*family
	labels [2]string
}

// collector turns snapshots into metrics. No label names a thread, so the series neither grow
// with churn nor lose anything when a thread ends.
type collector struct {
	session live.Session

	mu sync.Mutex
	// highest is what each counter was last said to be. Times have an estimate of the hooks' cost
	// taken off and can slip back a little, which Prometheus would take for a restart.
	highest map[series]float64
	devices map[string]bool
	peers   map[string]bool
	host    hostMetrics
}

func newCollector(session live.Session) *collector {
	return &collector{session: session, highest: map[series]float64{}, devices: map[string]bool{}, peers: map[string]bool{}}
}

// Describe sends nothing, since the metrics depend on what the backend sees.
func (c *collector) Describe(chan<- *prometheus.Desc) {}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p, err := c.session.Snapshot()
	if err != nil {
		out <- prometheus.NewInvalidMetric(complete.desc, err)
		return
	}
	for s, value := range c.counters(p) {
		c.highest[s] = max(c.highest[s], value/s.unit)
	}
	for s, value := range c.highest {
		if s.family != syscallDuration {
			out <- prometheus.MustNewConstMetric(s.desc, prometheus.CounterValue, value, s.labels[:s.family.labels]...)
		}
	}
	for name, h := range callHistograms(p) {
		h.seconds = c.highest[series{syscallDuration, [2]string{name}}]
		out <- h.metric(syscallDuration, shortestCall, name)
	}
	// A host's peers and stalls are seen only in the few processes that have stacks, and only then.
	if p.Target.Host {
		c.host.collect(p, out)
	} else {
		c.collectWaits(p, out)
	}

	gauge := func(f *family, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(f.desc, prometheus.GaugeValue, float64(value), labels...)
	}
	alive, exact := 0, 0
	for i := range p.Threads {
		if !p.Threads[i].Exited {
			alive++
		}
	}
	if p.Complete {
		exact = 1
	}
	gauge(liveThreads, alive)
	gauge(complete, exact)
	gauge(targetInfo, 1, labelText(p.Target.Name), p.Backend)
}

// counters leaves out what the backend could not see.
func (c *collector) counters(p *profile.Profile) map[series]float64 {
	values := map[series]float64{}
	add := func(f *family, value int64, labels ...string) {
		s := series{family: f}
		copy(s.labels[:], labels)
		values[s] += float64(value)
	}
	totals := &p.Totals
	for _, call := range totals.Syscalls {
		name := known(call.Name)
		add(syscalls, call.Count, name)
		if call.Restarts > 0 {
			add(syscallRestarts, call.Restarts, name)
		}
		for errno, count := range call.Errnos {
			add(syscallErrors, count, name, known(errno))
		}
		if call.CPUNS != nil && call.WaitNS != nil {
			add(syscallCPU, *call.CPUNS, name)
			add(syscallWait, *call.WaitNS, name)
			add(syscallDuration, *call.CPUNS+*call.WaitNS, name)
		}
	}
	for _, interrupt := range totals.Interrupts {
		name := c.interruptLabel(interrupt.Name)
		add(interrupts, interrupt.Count, name)
		add(interruptTime, interrupt.NS, name)
	}
	for _, signal := range totals.Signals {
		add(signals, signal.Count, signal.Name)
	}
	for _, operation := range totals.RingOps {
		add(ringOperations, operation.Count, operation.Name)
	}
	if f := totals.Faults; f != nil {
		add(faults, f.Minor, "minor")
		add(faults, f.Major, "major")
	}
	if s := totals.Switches; s != nil {
		add(switches, s.Voluntary, "voluntary")
		add(switches, s.Involuntary, "involuntary")
		add(migrations, s.Migrations)
	}
	if t := totals.Time; t != nil {
		add(threadTime, t.OnCPUNS, "running")
		add(threadTime, t.RunnableNS, "runnable")
		add(threadTime, t.BlockedNS, "blocked")
		add(heldTime, t.HeldNS)
	}
	if totals.Replies != nil {
		add(replies, *totals.Replies)
	}
	if p.ThrottledNS != nil {
		add(throttledTime, *p.ThrottledNS)
	}
	if paid := toll.Of(totals, p.Prices); !paid.Partial {
		add(estimatedToll, int64(paid.SyscallNS), string(profile.KindSyscall))
		add(estimatedToll, int64(paid.FaultNS), string(profile.KindFault))
		add(estimatedToll, int64(paid.InterruptNS), string(profile.KindInterrupt))
	}
	return values
}

// known folds the numbers that have no name into one label, since a target can make up any.
func known(name string) string {
	if strings.HasPrefix(name, "syscall_") || strings.HasPrefix(name, "errno_") || strings.HasPrefix(name, "(") {
		return other
	}
	return name
}

// interruptLabel lets the first devices to appear keep their names, so that none changes series.
func (c *collector) interruptLabel(name string) string {
	if strings.HasPrefix(name, profile.IRQPrefix) && !c.devices[name] {
		if len(c.devices) == mostDeviceInterrupts {
			return profile.IRQPrefix + other
		}
		c.devices[name] = true
	}
	return labelText(name)
}

func labelText(untrusted string) string { return strings.ToValidUTF8(termtext.Text(untrusted), "?") }
