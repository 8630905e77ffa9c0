package proc

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"time"
)

// Tick is the unit in which stat counts CPU time.
const Tick = 10 * time.Millisecond

// Stat is the part of a task's stat file that anyone may read.
type Stat struct {
	Name string
	// State is R, S, D, T (stopped), t (traced), Z, X (dead), I (idle kernel thread) or P (parked).
	State                    byte
	Parent                   int
	Kernel                   bool
	UserTime, System         time.Duration
	MinorFaults, MajorFaults int64
	Threads                  int
	// Started is in ticks since boot. It tells a task from a later one with the same id.
	Started uint64
	// CPU is where the task last ran.
	CPU int
}

// Stat reads the task's stat file.
func (d Dir) Stat() (Stat, error) {
	text, err := readRecord(d.Path("stat"))
	if err != nil {
		return Stat{}, err
	}
	return ParseStat(text)
}

// Zombie is false for a process whose first thread has ended while others run on.
func (s Stat) Zombie() bool { return s.State == 'Z' && s.Threads <= 1 }

// ParseStat reads the text of a stat file.
func ParseStat(text string) (Stat, error) {
	// The name may itself hold brackets and spaces.
	open, end := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	f := strings.Fields(text[end+1:])
	// The fields' places after the name: see proc_pid_stat(5).
	const state, parent, flags, minor, major, user, system, threads, started, cpu = 0, 1, 6, 7, 9, 11, 12, 17, 19, 36
	if open < 0 || end < open || len(f) <= cpu {
		return Stat{}, errors.New("malformed stat file")
	}
	const kernelThread = 0x00200000
	return Stat{
		Name: text[open+1 : end], State: f[state][0], Parent: integer(f[parent]),
		Kernel:   unsigned(f[flags], 10)&kernelThread != 0,
		UserTime: time.Duration(integer(f[user])) * Tick, System: time.Duration(integer(f[system])) * Tick,
		MinorFaults: int64(integer(f[minor])), MajorFaults: int64(integer(f[major])), Threads: integer(f[threads]),
		Started: unsigned(f[started], 10), CPU: integer(f[cpu]),
	}, nil
}

// Status is what the status file adds to Stat. In a signal set, bit 0 is signal 1.
type Status struct {
	Process, Parent, Tracer int
	// IDs are the task's id in each PID namespace, from ours down to its own, and ProcessIDs its process's.
	IDs, ProcessIDs []int
	// UID, GID and Groups are those that its access to files is checked by.
	UID, GID                 int
	Groups                   []int
	Capabilities             uint64
	Pending, Ignored, Caught uint64
	SeccompFilters           int
	Dead                     bool
}

// IDAtDepth returns the task's id in the PID namespace that lies depth levels below ours, or 0.
func (s Status) IDAtDepth(depth int) int {
	if depth < len(s.IDs) {
		return s.IDs[depth]
	}
	return 0
}

// Status reads the task's status file.
func (d Dir) Status() (Status, error) {
	text, err := read(d.Path("status"))
	return parseStatus(text), err
}

func parseStatus(text string) Status {
	// The last of four ids is the one for files.
	last := func(key string) int {
		ids := append([]int{-1}, integers(field(text, key))...)
		return ids[len(ids)-1]
	}
	return Status{
		Process: integer(field(text, "Tgid")), Parent: integer(field(text, "PPid")), Tracer: integer(field(text, "TracerPid")),
		IDs:        integers(cmp.Or(field(text, "NSpid"), field(text, "Pid"))),
		ProcessIDs: integers(cmp.Or(field(text, "NStgid"), field(text, "Tgid"))),
		UID:        last("Uid"), GID: last("Gid"), Groups: integers(field(text, "Groups")),
		Capabilities: unsigned(field(text, "CapEff"), 16),
		Pending:      unsigned(field(text, "SigPnd"), 16) | unsigned(field(text, "ShdPnd"), 16),
		Ignored:      unsigned(field(text, "SigIgn"), 16), Caught: unsigned(field(text, "SigCgt"), 16),
		SeccompFilters: integer(field(text, "Seccomp_filters")),
		Dead:           strings.IndexAny(field(text, "State"), "ZX") == 0,
	}
}

// Progress is how much a thread has run. Two equal readings prove that a thread which was
// asleep at the first has not run in between.
type Progress struct {
	Sleeps, Preemptions uint64
	OnCPU               time.Duration
	// LastRan is a reading of the scheduler's clock on the thread's CPU, or 0 if unknown.
	LastRan time.Duration
}

// Progress reads the thread's scheduler statistics.
func (d Dir) Progress() (Progress, error) {
	if text, err := readRecord(d.Path("sched")); err == nil {
		return parseSched(text), nil
	}
	// Before Linux 6.15 that file needs CONFIG_SCHED_DEBUG.
	text, err := read(d.Path("status"))
	if err != nil {
		return Progress{}, err
	}
	stat, err := d.Stat()
	return Progress{
		Sleeps:      unsigned(field(text, "voluntary_ctxt_switches"), 10),
		Preemptions: unsigned(field(text, "nonvoluntary_ctxt_switches"), 10),
		OnCPU:       stat.UserTime + stat.System,
	}, err
}

// StillAt reports, more cheaply than Progress could, that a thread which was asleep at an
// earlier reading has not run since. It may say false for one that has not.
func (d Dir) StillAt(earlier Progress) bool {
	text, _ := readRecord(d.Path("schedstat"))
	f := strings.Fields(text) // time on a CPU, time waiting for one, turns
	return len(f) == 3 && time.Duration(integer(f[0])) == earlier.OnCPU && unsigned(f[2], 10) == earlier.Sleeps+earlier.Preemptions
}

func parseSched(text string) Progress {
	_, text, _ = strings.Cut(text, "\n--------------------") // past the name, which can imitate a field
	milliseconds := func(key string) time.Duration {         // always printed with six decimals
		return time.Duration(integer(strings.Replace(field(text, key), ".", "", 1)))
	}
	return Progress{
		Sleeps:      unsigned(field(text, "nr_voluntary_switches"), 10),
		Preemptions: unsigned(field(text, "nr_involuntary_switches"), 10),
		OnCPU:       milliseconds("se.sum_exec_runtime"),
		LastRan:     milliseconds("se.exec_start"),
	}
}

// Call is where a thread that is off its CPU entered the kernel.
type Call struct {
	// Number is negative when a fault or an interrupt took it there.
	Number int
	Args   [6]uint64
	SP, PC uint64
}

// ErrRunning says that a thread has no Call because it is running or ready to.
var ErrRunning = errors.New("the thread is running")

// Call reads the thread's syscall file, which takes the right to ptrace it.
func (d Dir) Call() (Call, error) {
	text, err := readRecord(d.Path("syscall"))
	if err != nil {
		return Call{}, err
	}
	return parseCall(text)
}

func parseCall(text string) (Call, error) {
	f := strings.Fields(text)
	if len(f) != 3 && len(f) != 9 {
		return Call{}, ErrRunning
	}
	number, err := strconv.Atoi(f[0])
	call := Call{Number: number, SP: unsigned(f[len(f)-2], 0), PC: unsigned(f[len(f)-1], 0)}
	for i, arg := range f[1 : len(f)-2] {
		call.Args[i] = unsigned(arg, 0)
	}
	return call, err
}

// WaitPoint names the kernel function in which the thread sleeps, or is "" if that is hidden.
func (d Dir) WaitPoint() string {
	text, _ := readRecord(d.Path("wchan"))
	if text = strings.TrimSpace(text); text == "0" {
		return ""
	}
	name, _, _ := strings.Cut(text, ".") // the compiler's .isra.0 and the like
	return name
}

// KernelStack lists the thread's kernel functions, innermost first. It takes CAP_SYS_ADMIN.
func (d Dir) KernelStack() ([]string, error) {
	text, err := read(d.Path("stack"))
	var functions []string
	for line := range strings.Lines(text) {
		_, symbol, _ := strings.Cut(strings.TrimSpace(line), " ")
		name, _, _ := strings.Cut(symbol, "+")
		functions = append(functions, name)
	}
	return functions, err
}
