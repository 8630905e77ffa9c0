package profile

// A Hotspot is one stack at which the target's own code was found running.
type Hotspot struct {
	// NS is estimated from samples.
	NS int64 `json:"ns"`
	Place
	Language   string           `json:"language,omitempty"`
	Background bool             `json:"background,omitempty"`
	Threads    map[string]int64 `json:"threads,omitempty"` // NS, by thread name
}

// An Area is a part of the kernel, with the CPU time that a site spent there.
type Area struct {
	Area string `json:"area"`
	NS   int64  `json:"ns"`
}

// The areas.
const (
	AreaFile      = "file"
	AreaNetwork   = "network"
	AreaMemory    = "memory"
	AreaScheduler = "scheduler"
	AreaLock      = "lock"
	AreaSecurity  = "security"
	AreaPoll      = "poll"
	AreaProcess   = "process"
	AreaOther     = "other"
)

// A KernelStack is where in the kernel some of a site's CPU time went, innermost function first.
type KernelStack struct {
	Functions []string `json:"functions"`
	NS        int64    `json:"ns"`
}

// What can end a wait.
const (
	ByThread    = "thread"
	ByTimer     = "timer"
	ByInterrupt = "interrupt"
)

// A Waker is what ended some waits. Only a thread of the target has a place.
type Waker struct {
	By     string `json:"by"`
	Thread string `json:"thread"`
	Count  int64  `json:"count"`
	WaitNS int64  `json:"wait_ns"`
	Place
}

// The causes of a stall, and the states of a slice.
const (
	CauseCPU      = "cpu"
	CauseKernel   = "kernel"
	CauseBlocked  = "blocked"
	CauseRunnable = "runnable"
)

// What a stall's cause can come down to.
const (
	ReasonGarbage = "garbage collection"
	ReasonQuota   = "CPU quota"
	ReasonFork    = "fork"
	ReasonLock    = "lock"
	ReasonReply   = "reply"
	ReasonChild   = "child process"
	ReasonDisk    = "disk"
	ReasonSleep   = "sleep"
	ReasonGIL     = "GIL"
	ReasonBuffer  = "full buffer"
)

// MaxStalls is how many a profile keeps.
const MaxStalls = 20

// A Stall is a long turn of work, from the end of an idle wait to the next, or one held-up wait.
type Stall struct {
	AtNS   int64  `json:"at_ns"` // since the start of the profile
	NS     int64  `json:"ns"`
	PID    int    `json:"pid"`
	TID    int    `json:"tid"`
	Thread string `json:"thread"`
	// Cause is its largest part, and Place, Call and WokenBy are that part's. Reason may be empty.
	Cause  string `json:"cause"`
	Reason string `json:"reason,omitempty"`
	Call   string `json:"call,omitempty"`
	Place
	Language string `json:"language,omitempty"`
	WokenBy  *Waker `json:"woken_by"`
	// Parts splits NS by cause.
	Parts map[string]int64 `json:"parts"`
	// Loop says that the thread runs an event loop, so that all else on it had to wait.
	Loop bool `json:"event_loop,omitempty"`
	// Slices are what this thread and the others were seen to do meanwhile, by time.
	Slices []Slice `json:"slices"`
}

// A Slice is a stretch of one thread's time. Those of a thread do not overlap.
type Slice struct {
	AtNS   int64  `json:"at_ns"`
	NS     int64  `json:"ns"`
	PID    int    `json:"pid"`
	TID    int    `json:"tid"`
	Thread string `json:"thread"`
	State  string `json:"state"`
	Call   string `json:"call,omitempty"`
	Place
}

// A StallCount counts the stalls that were no longer than UpToNS and longer than half of that.
type StallCount struct {
	UpToNS int64 `json:"up_to_ns"`
	Count  int64 `json:"count"`
	NS     int64 `json:"ns"`
}
