package suite_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ringtoll/ringtoll/internal/profile"
)

const second = int64(time.Second)

func TestSleepIsWaitingAndNotWork(t *testing.T) {
	onEBPF(t, func(r rig) {
		o := r.launch(r.c("waits"), "second")
		sleep := o.Totals.Syscall("clock_nanosleep")
		between(r, "wait", profile.Value(sleep.WaitNS), second/2, o.DurationNS)
		between(r, "CPU time", profile.Value(sleep.CPUNS), 0, second/2)
		between(r, "longest call", profile.Value(sleep.MaxNS), second*9/10, o.DurationNS)
	})
}

func TestCallThatOutlastsTheRecording(t *testing.T) {
	onBoth(t, func(r rig) {
		target := r.start(r.c("waits"), "blocked").expect("ready")
		awaitState(r, target.pid, "S")
		observer := r.attach(target.pid, "-d", "2s")
		o := observer.wait()
		equal(r, "the target's status", target.nudge().finish().Status, 0)

		if len(o.Totals.Syscalls) != 1 || !strings.HasSuffix(o.Totals.Syscalls[0].Name, "poll") {
			r.Fatalf("got %+v, want poll or ppoll alone", o.Totals.Syscalls)
		}
		poll := o.Totals.Syscalls[0]
		equal(r, "poll", tallyOf(poll), tally{count: 1})
		equal(r, "unfinished", poll.Unfinished, 1)
		if r.isEBPF() {
			between(r, "wait", profile.Value(poll.WaitNS), second*3/2, o.DurationNS+second/2)
		}
	})
}

func TestDurationsOfAMigratingThread(t *testing.T) {
	onEBPF(t, func(r rig) {
		o := r.launch(r.c("waits"), "migrating")
		o.calls("clock_nanosleep", tally{count: 200})
		for _, row := range o.Totals.Syscalls {
			for _, ns := range []*int64{row.CPUNS, row.WaitNS, row.MaxNS} {
				between(r, "a time of "+row.Name, profile.Value(ns), 0, o.DurationNS)
			}
		}
		between(r, "the longest sleep", profile.Value(o.Totals.Syscall("clock_nanosleep").MaxNS), 50_000, o.DurationNS)
	})
}

func TestInterruptsMatchTheKernelsTable(t *testing.T) {
	onEBPF(t, func(r rig) {
		o := r.launch(r.c("waits"), "spin")
		parts := strings.Split(o.Stdout, "\n--\n")
		var cpu int
		var share float64
		_, err := fmt.Sscan(parts[2], &cpu, &share)
		must(r, err)
		onCPU := interruptsOn(r, cpu, parts[1]) - interruptsOn(r, cpu, parts[0])

		var counted int64
		for _, row := range o.Totals.Interrupts {
			if !strings.HasPrefix(row.Name, profile.SoftIRQPrefix) {
				counted += row.Count
			}
		}
		r.Logf("%d of the CPU's %d interrupts, with %.0f%% of its time", counted, onCPU, 100*share)
		// The thread runs a little before and after its two looks at the table. Interrupts that
		// land on other tasks are not its own, so the lower bound needs the CPU to itself.
		low := int64(1)
		if share > 0.99 {
			low = onCPU * 3 / 4
		}
		between(r, "interrupts", counted, low, onCPU*11/10+200)
	})
}

// interruptsOn sums one CPU's column of /proc/interrupts.
func interruptsOn(t testing.TB, cpu int, table string) (sum int64) {
	lines := strings.Split(table, "\n")
	cpus := strings.Fields(lines[0])
	column := 1 + slices.Index(cpus, fmt.Sprint("CPU", cpu))
	for _, line := range lines[1:] {
		// TLB shootdowns are among the function calls too.
		if fields := strings.Fields(line); len(fields) > 1+len(cpus) && fields[0] != "TLB:" {
			sum += number(t, fields[column])
		}
	}
	return sum
}
