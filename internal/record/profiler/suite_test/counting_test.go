package suite_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

var withoutLibc = []string{"-static", "-nostdlib", "-fno-stack-protector"}

func TestCountsOfEachThread(t *testing.T) {
	onBoth(t, func(r rig) {
		o := r.launch(r.c("calls"), "family")
		equal(r, "threads", len(o.Threads), 1+8+32)
		var good, bad int64
		pids := map[int]int{}
		for n := range int64(32) {
			worker := o.thread(fmt.Sprint("worker", n))
			equal(r, worker.Name+" getppid", tallyOf(worker.Syscall("getppid")), tally{count: 100 + n})
			equal(r, worker.Name+" fchdir", tallyOf(worker.Syscall("fchdir")), tally{count: 10 + n, errors: 10 + n})
			good, bad = good+100+n, bad+10+n
			pids[worker.PID]++
		}
		equal(r, "processes with workers", len(pids), 8)
		o.calls("getppid", tally{count: good})
		o.calls("fchdir", tally{count: bad, errors: bad})
		o.calls("exit", tally{count: 32})
		o.calls("exit_group", tally{count: 9})
		equal(r, "EBADF", o.Totals.Syscall("fchdir").Errnos["EBADF"], bad)
	})
}

func TestNoCallOfTheLauncherIsCounted(t *testing.T) {
	onBoth(t, func(r rig) {
		o := r.launch(r.c("bare", withoutLibc...))
		equal(r, "stdout", o.Stdout, "hello\n")
		equal(r, "rows", len(o.Totals.Syscalls), 3)
		for _, name := range []string{"execve", "write", "exit"} {
			o.calls(name, tally{count: 1})
		}
		equal(r, "bytes", o.Totals.Syscall("write").Bytes, 6)
		equal(r, "signals", len(o.Totals.Signals), 0)
		equal(r, "threads", len(o.Threads), 1)
		equal(r, "tid", o.thread("bare").TID, o.Target.PID)
	})
}

func TestABIIsDecidedForEachCall(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("i386 calls need an x86 machine")
	}
	onBoth(t, func(r rig) {
		program := r.c("bare", append([]string{"-m32"}, withoutLibc...)...)
		if r.command(program).Run() != nil {
			r.Skip("this kernel runs no i386 programs")
		}
		o := r.launch(program)
		o.calls("getpid", tally{count: 5})
		o.calls("write", tally{count: 2, errors: 1})
		o.calls("execve", tally{count: 1})
		equal(r, "rows", len(o.Totals.Syscalls), 4)
		equal(r, "ABI of getpid", o.Totals.Syscall("getpid").ABI, "i386")
		equal(r, "ABI of execve", o.Totals.Syscall("execve").ABI, "")

		o = r.launch(r.c("calls"), "both_gates")
		o.calls("getpid", tally{count: 7})
		o.calls("getppid", tally{count: 7})
		o.calls("writev", tally{})
	})
}

func TestHandledSignals(t *testing.T) {
	onBoth(t, func(r rig) {
		o := r.launch(r.c("calls"), "signals")
		o.signals("SIGUSR1", 100)
		o.calls("rt_sigreturn", tally{count: 100})
		o.calls("kill", tally{count: 100})

		o = r.launch(r.c("calls"), "suspended")
		o.signals("SIGUSR1", 10)
		o.calls("rt_sigreturn", tally{count: 10})

		r.launch(r.c("calls"), "traps").signals("SIGTRAP", 5)
	})
}

func TestSignalRaisedByAnInstruction(t *testing.T) {
	onBoth(t, func(r rig) {
		o := r.launch(r.c("calls"), "segfaults")
		o.signals("SIGSEGV", 5)
		o.onLine(profile.KindSignal, "SIGSEGV", "calls.c", "// bad store", 5)
	})
}

// The kernel drops an ignored signal unless its target is traced.
func TestIgnoredSignalsChangeNothing(t *testing.T) {
	onBoth(t, func(r rig) {
		for name, call := range map[string]string{"ignored": "readv", "ignored_in_epoll": "epoll_pwait"} {
			if !r.isEBPF() && runtime.GOARCH != "amd64" && call == "epoll_pwait" {
				continue // there a tracer cannot take EINTR back
			}
			o := r.launch(r.c("calls"), name)
			o.calls(call, tally{count: 1})
			equal(r, "signals", len(o.Totals.Signals), 0)
		}
	})
}

func TestCallsThatSeccompRefuses(t *testing.T) {
	onBoth(t, func(r rig) {
		o := r.launch(r.c("calls"), "refused")
		o.calls("getppid", tally{count: 50, errors: 50})
		equal(r, "filters beyond the test's own", o.Target.SeccompFilters-ownFilters(r), 1)

		o = r.launch(r.c("calls"), "trapped")
		equal(r, "getppid", o.Totals.Syscall("getppid").Count, 20)
		o.signals("SIGSYS", 20)
	})
}

func ownFilters(t testing.TB) int { return int(number(t, statusField(os.Getpid(), "Seccomp_filters"))) }

func TestUnknownCallIsShownByNumber(t *testing.T) {
	onBoth(t, func(r rig) {
		o := r.launch(r.c("calls"), "unknown")
		o.calls("syscall_9999", tally{count: 10, errors: 10})
		equal(r, "ENOSYS", o.Totals.Syscall("syscall_9999").Errnos["ENOSYS"], 10)
	})
}

func TestRestartsAreNoErrors(t *testing.T) {
	onBoth(t, func(r rig) {
		o := r.launch(r.c("calls"), "restarted")
		o.calls("readv", tally{count: 4, restarts: 3})
		o.signals("SIGUSR1", 3)
	})
}

func TestRingOperationsAreNoCalls(t *testing.T) {
	onBoth(t, func(r rig) {
		o := r.launch(r.c("calls", "-static"), "ring")
		o.calls("io_uring_enter", tally{count: 10})
		o.calls("read", tally{})
		if o.Totals.RingOps == nil {
			// Older kernels lack the hook, and ptrace sees no operations.
			if !slices.ContainsFunc(o.Warnings, func(w string) bool { return strings.Contains(w, "io_uring") }) {
				r.Errorf("the operations are unseen, and no warning says so: %q", o.Warnings)
			}
			return
		}
		if len(o.Totals.RingOps) != 1 || o.Totals.RingOps[0].Count != 1000 {
			r.Errorf("operations: got %v, want 1,000 reads", o.Totals.RingOps)
		}
	})
}

func TestFaultsMatchTheKernelsAccounting(t *testing.T) {
	onBoth(t, func(r rig) {
		o := r.launch(r.c("calls"), "faults")
		// The fixture's own figure includes the launcher's faults before exec, and lacks those of printing it.
		own := number(r, o.Stdout)
		total, _ := o.Totals.Total(profile.KindFault)
		between(r, "faults", total, max(2000, own-60), own+60)

		if !r.isEBPF() && !perfEventsAllowed() {
			return
		}
		o.onLine(profile.KindFault, "minor", "calls.c", "// first touch", 2000)
	})
}

func perfEventsAllowed() bool {
	level, err := os.ReadFile("/proc/sys/kernel/perf_event_paranoid")
	return err == nil && slices.Contains([]string{"-1", "0", "1", "2"}, strings.TrimSpace(string(level)))
}

func TestWhatPtraceCannotSeeIsNull(t *testing.T) {
	on(t, func(r rig) {
		o := r.launch(r.c("tasks"), "ten")
		row := o.Totals.Syscall("getppid")
		if o.Totals.Switches != nil || o.Totals.Interrupts != nil || row.CPUNS != nil || row.WaitNS != nil || row.MaxNS != nil {
			r.Errorf("figures that ptrace distorts or cannot see are set: %+v", o.Totals)
		}
		if o.Totals.Signals == nil {
			r.Error("signals are null, though there were none")
		}
	}, profile.BackendPtrace)
}

func TestCountsEqualStraces(t *testing.T) {
	onBoth(t, func(r rig) {
		strace := testenv.Program(r, "strace", "strace")
		for _, command := range [][]string{
			{r.c("calls"), "signals"},
			{r.c("calls"), "refused"},
			{r.c("tasks"), "after_failed_exec"},
			{r.c("tasks"), "by_clone_without_signal"},
			{testenv.Program(r, "find", "findutils"), "/usr/include/linux", "-size", "+1000M"},
		} {
			summary := filepath.Join(testenv.OpenDir(r), "summary")
			ran := testenv.Run(r, r.command(append([]string{strace, "-c", "-f", "-U", "name,calls,errors", "-o", summary}, command...)...))
			equal(r, "strace's status", ran.Status, 0)
			got := map[string][2]int64{}
			for _, row := range r.launch(command...).Totals.Syscalls {
				got[row.Name] = [2]int64{row.Count, row.Errors + row.Restarts}
			}
			// strace counts a call when it returns, which these never do.
			maps.DeleteFunc(got, func(name string, _ [2]int64) bool { return name == "exit" || name == "exit_group" })
			if diff := cmp.Diff(straceCounts(r, summary), got); diff != "" {
				r.Errorf("%v: calls and errors (-strace +ringtoll):\n%s", command, diff)
			}
		}
	})
}

func straceCounts(t testing.TB, path string) map[string][2]int64 {
	text, err := os.ReadFile(path)
	must(t, err)
	counts := map[string][2]int64{}
	for line := range strings.Lines(string(text)) {
		fields := append(strings.Fields(line), "0")
		if len(fields) >= 3 && fields[0] != "syscall" && fields[0] != "total" && fields[0][0] != '-' {
			counts[fields[0]] = [2]int64{number(t, fields[1]), number(t, fields[2])}
		}
	}
	return counts
}
