package tracer

import (
	"bytes"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// These files are read for each new task and each signal, so without the cost of an os.File.

func taskPath(tid int, name string) string {
	id := strconv.Itoa(tid)
	return "/proc/" + id + "/task/" + id + "/" + name
}

func readTaskFile(tid int, name string, buffer []byte) []byte {
	fd, err := unix.Open(taskPath(tid, name), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	for size := 0; ; buffer = append(buffer, make([]byte, len(buffer))...) {
		n, _ := unix.Read(fd, buffer[size:]) // an error means that the task has gone
		if size += max(n, 0); size < len(buffer) {
			return buffer[:size]
		}
	}
}

// runnableTasks counts those of the whole host, and gives 0 if it cannot tell.
func runnableTasks() int {
	text, _ := os.ReadFile("/proc/loadavg")
	before, _, _ := bytes.Cut(text, []byte("/"))
	return int(parseNumber(before[bytes.LastIndexByte(before, ' ')+1:], 10))
}

type status struct {
	pid, parent, tracer, filters int
	dead                         bool
	ignored, caught              uint64
}

func readStatus(tid int) (status, bool) {
	s := parseStatus(readTaskFile(tid, "status", make([]byte, 4096)))
	return s, s.pid != 0
}

func parseStatus(text []byte) status {
	field := func(name string) []byte {
		_, rest, _ := bytes.Cut(text, []byte("\n"+name+":\t"))
		value, _, _ := bytes.Cut(rest, []byte("\n"))
		return value
	}
	state := field("State")
	return status{
		pid: int(parseNumber(field("Tgid"), 10)), parent: int(parseNumber(field("PPid"), 10)),
		tracer: int(parseNumber(field("TracerPid"), 10)), filters: int(parseNumber(field("Seccomp_filters"), 10)),
		dead:    len(state) > 0 && (state[0] == 'Z' || state[0] == 'X'),
		ignored: parseNumber(field("SigIgn"), 16), caught: parseNumber(field("SigCgt"), 16),
	}
}

func (s status) ignores(signal unix.Signal) bool {
	byDefault := signal == unix.SIGCHLD || signal == unix.SIGCONT || signal == unix.SIGURG || signal == unix.SIGWINCH
	return s.ignored&signalBit(signal) != 0 || byDefault && s.caught&signalBit(signal) == 0
}

func parseStat(text []byte) (name string, faults profile.Faults, ok bool) {
	const minorField, majorField = 7, 9 // counted from the state
	// A name can hold anything, parentheses too.
	first, last := bytes.IndexByte(text, '('), bytes.LastIndexByte(text, ')')
	if first < 0 || last < first {
		return "", faults, false
	}
	fields := bytes.SplitN(bytes.TrimSpace(text[last+1:]), []byte(" "), majorField+2)
	if len(fields) <= majorField {
		return "", faults, false
	}
	faults.Minor, faults.Major = int64(parseNumber(fields[minorField], 10)), int64(parseNumber(fields[majorField], 10))
	return string(text[first+1 : last]), faults, true
}

// parseNumber returns 0 for a field that this kernel lacks.
func parseNumber(text []byte, base int) uint64 {
	n, _ := strconv.ParseUint(string(text), base, 64)
	return n
}
