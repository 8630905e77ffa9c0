package why

import (
	"time"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/stacks"
	"github.com/ringtoll/ringtoll/internal/stacks/managed"
)

// A Report says what one process is waiting for. All of its text may hold untrusted names.
type Report struct {
	PID  int    `json:"pid"`
	Name string `json:"name"`
	// Title is what the process has written over its command line.
	Title string `json:"title,omitempty"`
	// Summary is the verdict, in a sentence.
	Summary string `json:"summary"`
	// Threads are the process's own, the most telling first.
	Threads []*Thread `json:"threads"`
	// Others are the threads of other processes that some Chain leads through.
	Others []*Thread `json:"others"`
	// Deadlocks are cycles of thread ids, in which each waits for the next.
	Deadlocks [][]int `json:"deadlocks"`
	// Goroutines are those of a Go program, without the runtime's own, the most telling first.
	Goroutines []*GoroutineGroup `json:"goroutines,omitempty"`
	// Sockets are listed for a Go program.
	Sockets []Member `json:"sockets,omitempty"`
	// Notes say what to do next, and what could not be seen.
	Notes []string `json:"notes"`
}

// A GoroutineGroup is the goroutines that have one stack and one state. Wait is the first one's.
type GoroutineGroup struct {
	IDs       []uint64        `json:"ids"`
	State     State           `json:"state"`
	Stuck     bool            `json:"stuck"`
	Wait      Wait            `json:"wait"`
	Stack     []profile.Frame `json:"stack"`
	CreatedBy *profile.Frame  `json:"created_by,omitempty"`

	first *Thread
}

// A State sums up what a thread is doing.
type State string

// The states of a thread.
const (
	Idle            State = "idle"            // waiting for work to arrive
	Sleeping        State = "sleeping"        // waiting for time to pass
	Waiting         State = "waiting"         // for something that we may not see
	Running         State = "running"         // working, with pauses
	Blocked         State = "blocked"         // in the middle of its work
	Runnable        State = "runnable"        // ready, but given no CPU
	Spinning        State = "spinning"        // on a CPU without a pause
	Throttled       State = "throttled"       // held back by a CPU quota
	Uninterruptible State = "uninterruptible" // the kernel's state D
	Zombie          State = "zombie"
	Traced          State = "traced"
	Stopped         State = "stopped"
	Frozen          State = "frozen"
)

// A Thread is one task as two looks at it found it.
type Thread struct {
	PID  int    `json:"pid"`
	TID  int    `json:"tid"`
	Name string `json:"name"`
	// Goroutine is set where a chain leads to one. TID is then its process's id.
	Goroutine uint64 `json:"goroutine,omitempty"`
	State     State  `json:"state"`
	// Stuck is true for a thread that has work to do and is getting nowhere with it.
	Stuck   bool   `json:"stuck"`
	Syscall string `json:"syscall,omitempty"`
	// WaitingNS estimates the time since the thread last ran. It is nil if it ran between the
	// looks, or if the kernel does not say.
	WaitingNS *int64 `json:"waiting_ns"`
	// Wakeups and CPUShare cover the time between the looks. A share of 1 is a whole CPU.
	Wakeups  uint64  `json:"wakeups"`
	CPUShare float64 `json:"cpu_share"`
	Wait     Wait    `json:"wait"`
	// Chain lists the thread that this one waits for, the one which that waits for, and so on.
	Chain          []int           `json:"chain"`
	Stack          []profile.Frame `json:"stack"`
	WaitPoint      string          `json:"wchan,omitempty"`
	KernelStack    []string        `json:"kernel_stack,omitempty"`
	PendingSignals []string        `json:"pending_signals,omitempty"`

	process *process
	// files is the process, with the table of descriptors that this thread uses.
	files         *process
	first, second look
	language      string
	runtimeWait   managed.ThreadWait
	// live and creator are a goroutine's.
	live    *stacks.LiveGoroutine
	creator []profile.Frame
	// interrupted is the index in Stack of the frame that a running signal handler cut into, or 0.
	interrupted int
	stackID     stacks.ID
	next        *Thread
	// forever is set while nobody who could end the wait is known to be able to run.
	forever, deadlocked bool
}

// A Wait is the thing that a thread waits for.
type Wait struct {
	// Kind is one of descriptor's kinds or of those below.
	Kind   string `json:"kind"`
	Object string `json:"object,omitempty"`
	// Text completes a sentence whose subject is the thread.
	Text string `json:"text"`
	// Timed is true when the call has a timeout of its own.
	Timed   bool     `json:"timed"`
	Holders []Holder `json:"holders,omitempty"`
	Socket  *Socket  `json:"socket,omitempty"`
	// Members are the most telling of the MemberCount descriptors in a poll or epoll set.
	Members     []Member `json:"members,omitempty"`
	MemberCount int      `json:"member_count,omitempty"`

	state State
	// link joins Text to the name of a holder, as ", held by" does.
	link    string
	urgency urgency
	enders  enders
	// unowned is the address of a lock that does not record its holder.
	unowned uint64
	// unanswered is how long ago the request was sent whose reply is awaited.
	unanswered time.Duration
	// owes is set when it is the waiter that has yet to answer on Socket.
	owes bool
}

// The kinds of Wait that are not a descriptor's.
const (
	kindMutex    = "mutex"
	kindLock     = "lock"
	kindFutex    = "futex"
	kindFileLock = "file-lock"
	kindThread   = "thread"
	kindChild    = "child"
	kindSleep    = "sleep"
	kindSignal   = "signal"
	kindPoll     = "poll"
	kindEpoll    = "epoll"
	kindCPU      = "cpu"
	kindKernel   = "kernel"
	kindHalt     = "halt"
	kindUnknown  = "unknown"
)

// urgency says how bad a sign it is that a blocked thread stays blocked.
type urgency int

const (
	// idleWithHolder marks a wait that is mere idleness if its holder is idle, such as a join.
	idleWithHolder urgency = iota
	// patient marks a wait that is often long, and is a problem only if its holder has one.
	patient
	// pressing marks a wait that should be brief, such as one for a lock.
	pressing
)

// enders says who can end a wait, short of a signal.
type enders int

const (
	anyone enders = iota
	onlyHolders
	onlySiblings // the other threads of the process
)

// A Holder is who can end a wait: a thread if TID is set, and otherwise any thread of a process.
type Holder struct {
	PID  int    `json:"pid"`
	TID  int    `json:"tid,omitempty"`
	Name string `json:"name"`
}

// A Member is one descriptor among several.
type Member struct {
	FD     int     `json:"fd"`
	Kind   string  `json:"kind"`
	Name   string  `json:"name"`
	Socket *Socket `json:"socket,omitempty"`
	// Holders have the other end of a pipe or socket.
	Holders []Holder `json:"holders,omitempty"`
}

// A Socket is the state and queues of one.
type Socket struct {
	State  string `json:"state"`
	Local  string `json:"local,omitempty"`
	Remote string `json:"remote,omitempty"`
	// Unread and Unsent are bytes. For a listener, Unread counts connections not yet accepted.
	Unread uint32 `json:"unread"`
	Unsent uint32 `json:"unsent"`
	// PeerUnread is what the other end has yet to read, if that is on this host.
	PeerUnread *uint32 `json:"peer_unread,omitempty"`
	// SilentNS is the time since a TCP connection last received data.
	SilentNS int64 `json:"silent_ns,omitempty"`
	// Unaccepted is true when the connection still waits in its listener's queue.
	Unaccepted bool `json:"unaccepted,omitempty"`
}
