package profile

// A Kind is one of the five ways into the kernel.
type Kind string

// The kinds of crossing.
const (
	KindSyscall   Kind = "syscall"
	KindFault     Kind = "fault"
	KindInterrupt Kind = "interrupt"
	KindSwitch    Kind = "switch"
	KindSignal    Kind = "signal"
)

// Kinds lists the kinds in the order that reports show them.
var Kinds = []Kind{KindSyscall, KindFault, KindInterrupt, KindSwitch, KindSignal}

// An Origin says whose code a frame is.
type Origin string

// The origins of a frame.
const (
	OriginOwn     Origin = "own"     // the user's
	OriginLibrary Origin = "library" // a dependency's
	OriginRuntime Origin = "runtime" // libc's, or the language's runtime's or standard library's
)

// A Frame is one level of a stack. Without symbols, Function is "module+0xOFFSET".
type Frame struct {
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`
	Module   string `json:"module"`
	Inlined  bool   `json:"inlined,omitempty"`
	Origin   Origin `json:"origin,omitempty"`
	// Library is the package that the frame came with, where its file and module do not say so.
	Library string `json:"library,omitempty"`
}

// BackgroundLabel stands in for the function of sites that are the Go runtime's background.
const BackgroundLabel = "(Go runtime background)"

// A Site is one distinct stack from which one kind of crossing was made.
type Site struct {
	Kind Kind `json:"kind"`
	// Name is the syscall or the signal; "minor" or "major" for a fault; and for a switch the
	// syscall that blocked, or "fault".
	Name  string `json:"name"`
	Count int64  `json:"count"`
	// Estimated is true when Count, and every figure below, is scaled up from samples.
	Estimated bool `json:"estimated"`
	// Function, File and Line are those of the first frame that is the user's own.
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`
	// Through names the library that this frame called, if the stack goes on through one.
	Through string `json:"through,omitempty"`
	// Stack has the innermost frame first. Truncated is true when its outer frames are missing.
	Stack     []Frame `json:"stack"`
	Truncated bool    `json:"truncated,omitempty"`
	// Language is "go", "c", "c++", "rust", "python", "java", "javascript" or empty.
	Language string `json:"language,omitempty"`
	// Hint says how to get the frames of a managed runtime that could not be read.
	Hint string `json:"hint,omitempty"`
	// Background marks the Go runtime's own upkeep, which no line of the user's asked for.
	Background bool `json:"background,omitempty"`

	CPUNS  *int64           `json:"cpu_ns"`
	WaitNS *int64           `json:"wait_ns"`
	MaxNS  *int64           `json:"max_ns"`
	Bytes  int64            `json:"bytes,omitempty"`
	Errnos map[string]int64 `json:"errnos,omitempty"`
	// Idle says that most of its waiting was for new work. HeldNS is the rest of WaitNS, in which
	// the thread was owed something, and Reason what that mostly was.
	Idle   *bool  `json:"idle"`
	HeldNS int64  `json:"held_ns,omitempty"`
	Reason string `json:"reason,omitempty"`
	// WokenBy is what ended its waits, and Inside splits its CPU time. Both have the largest first.
	WokenBy []Waker `json:"woken_by"`
	Inside  []Area  `json:"inside"`
	// KernelStacks are the commonest of those that Inside is made from.
	KernelStacks []KernelStack `json:"kernel_stacks,omitempty"`
	// Cause says what made an instruction raise the signal.
	Cause string `json:"cause,omitempty"`
	// Threads splits Count by thread name.
	Threads map[string]int64 `json:"threads,omitempty"`
	// Objects are what the calls acted on most.
	Objects []Object `json:"objects,omitempty"`
	// Traits counts the crossings that showed something which findings look for.
	Traits map[Trait]int64 `json:"traits,omitempty"`
	// Args are the commonest arguments, for the calls that seccomp filters usually test.
	Args []Args `json:"args,omitempty"`
}

// A Trait is something that a single crossing can show, such as a poll that found nothing.
type Trait string

// An Object is a file, socket, pipe, path or futex, with the share of a site's calls that acted on it.
type Object struct {
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Count  int64  `json:"count"`
	Bytes  int64  `json:"bytes,omitempty"`
	WaitNS int64  `json:"wait_ns,omitempty"`
	// Threads is how many threads were seen to use a futex, counted up to a few.
	Threads int `json:"threads,omitempty"`
}

// Args counts the calls that were made with the same flags and selectors. Pointers are zero.
type Args struct {
	Values [6]uint64 `json:"values"`
	Count  int64     `json:"count"`
}
