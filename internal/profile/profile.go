// Package profile is the plain data that a collector produces, and its file format.
//
// Everything that reports, advises or compares is a pure function of a Profile. A nil pointer
// or a nil list means that the backend could not see the figure; zero and an empty list mean none.
package profile

import "time"

// The backends that can record a profile.
const (
	BackendEBPF   = "ebpf"
	BackendPtrace = "ptrace"
)

// A Profile is what one target did in the kernel over one stretch of time.
type Profile struct {
	Backend    string    `json:"backend"`
	Target     Target    `json:"target"`
	Host       Host      `json:"host"`
	Prices     Prices    `json:"prices"`
	Started    time.Time `json:"started"`
	DurationNS int64     `json:"duration_ns"`
	// Complete is false when a total may be short; Warnings then says why.
	Complete bool     `json:"complete"`
	Warnings []string `json:"warnings"`

	// Totals is the sum over Threads.
	Totals  Counts   `json:"totals"`
	Threads []Thread `json:"threads"`
	Sites   []Site   `json:"sites"`
	// CPU is the sampled user code, Peers are by their waits, and Stalls the longest; each has the largest first.
	CPU    []Hotspot `json:"cpu"`
	Peers  []Peer    `json:"peers"`
	Stalls []Stall   `json:"stalls"`
	// Unanswered has the longest silence first.
	Unanswered []Unanswered `json:"unanswered,omitempty"`
	// StallCounts covers all stalls of at least StallNS, the shortest first.
	StallCounts []StallCount `json:"stall_counts,omitempty"`
	StallNS     int64        `json:"stall_ns,omitempty"`
	// Containers names those of the threads' cgroups that are a container's.
	Containers map[string]string `json:"containers,omitempty"`
	// Timeline holds consecutive stretches of the run, at most MaxIntervals of them.
	Timeline []Interval `json:"timeline,omitempty"`
	// ThrottledNS is how long the target's cgroup was held back by its CPU quota.
	ThrottledNS *int64 `json:"throttled_ns,omitempty"`
	// QuotaCPUs is the size of that quota.
	QuotaCPUs float64 `json:"quota_cpus,omitempty"`
}

// Timed reports whether the run's length, and so a rate, means anything: ptrace stretches a run
// many times over.
func (p *Profile) Timed() bool { return p.Backend != BackendPtrace && p.DurationNS > 0 }

// A Target says what was observed. It holds no arguments, which often carry secrets.
type Target struct {
	// Name is the command, the process's name or the cgroup's path.
	Name string `json:"name"`
	PID  int    `json:"pid,omitempty"`
	// Host says that it is every process. Only those in Watched then have stacks and peers, and
	// only from when they were chosen.
	Host    bool  `json:"host,omitempty"`
	Watched []int `json:"watched,omitempty"`
	// Launched is true when the recording began at the command's first instruction.
	Launched bool `json:"launched"`
	// ExitStatus is set when a launched command ended within the recording.
	ExitStatus *int `json:"exit_status,omitempty"`
	// SeccompFilters is the most filters that one of the target's threads ran under.
	SeccompFilters int `json:"seccomp_filters,omitempty"`
}

// A Host describes the machine that a profile or a price list was made on.
type Host struct {
	Arch        string `json:"arch"` // as GOARCH spells it
	Kernel      string `json:"kernel"`
	CPU         string `json:"cpu"`
	CPUs        int    `json:"cpus"`
	Hypervisor  string `json:"hypervisor,omitempty"`
	Clocksource string `json:"clocksource,omitempty"`
}

// Prices are what single crossings cost on the host, measured before anything was attached.
// Zero means not measured.
type Prices struct {
	SyscallNS float64 `json:"syscall_ns"`            // an empty call
	FaultNS   float64 `json:"fault_ns"`              // the first touch of an anonymous page
	SwitchNS  float64 `json:"switch_ns,omitempty"`   // one switch between two threads
	SignalNS  float64 `json:"signal_ns,omitempty"`   // sending, delivering and returning from one
	ClockNS   float64 `json:"clock_ns,omitempty"`    // one clock read through the vDSO
	CopyKiBNS float64 `json:"copy_kib_ns,omitempty"` // copying 1,024 bytes
}

// A Thread is one task, under the last name that it had.
type Thread struct {
	PID  int    `json:"pid"`
	TID  int    `json:"tid"`
	Name string `json:"name"`
	// Process is the name of its process, and Cgroup the path of its cgroup of version 2.
	Process string `json:"process,omitempty"`
	Cgroup  string `json:"cgroup,omitempty"`
	// Merged is how many ended threads this row stands for, once there were too many to list.
	// Such a row has no pid or tid.
	Merged int  `json:"merged,omitempty"`
	Exited bool `json:"exited,omitempty"`
	Counts
}

// MaxIntervals bounds Profile.Timeline: a longer run gets longer intervals.
const MaxIntervals = 600

// An Interval counts the crossings between the end of the one before it and EndNS.
type Interval struct {
	EndNS      int64  `json:"end_ns"` // since the start of the profile
	Syscalls   int64  `json:"syscalls"`
	Faults     int64  `json:"faults"`
	Interrupts *int64 `json:"interrupts"`
	Switches   *int64 `json:"switches"`
	Signals    int64  `json:"signals"`
}
