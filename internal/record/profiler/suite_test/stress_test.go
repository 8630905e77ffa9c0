package suite_test

import (
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

// stress runs alone, so that its load does not starve the other cases.
func stress(t *testing.T, test func(rig)) {
	testenv.HostOnly(t, "takes too long under emulation")
	if testing.Short() {
		t.Skip("takes seconds")
	}
	t.Run(profile.BackendPtrace, func(t *testing.T) { test(rig{t, profile.BackendPtrace}) })
	t.Run(profile.BackendEBPF, func(t *testing.T) {
		testenv.Root(t)
		test(rig{t, profile.BackendEBPF})
	})
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

func (o outcome) tasks() (n int64) {
	for _, thread := range o.Threads {
		n += int64(max(1, thread.Merged))
	}
	return n
}

// The full sizes take minutes on ptrace. BenchmarkGrowth runs them there.
func (r rig) sized(full int64) int64 {
	if r.isEBPF() {
		return full
	}
	return full / 10
}

func TestManyLiveThreads(t *testing.T) {
	stress(t, func(r rig) {
		n := r.sized(10_000)
		o := r.launch(r.c("stress"), "live_threads", decimal(n))
		o.calls("getppid", tally{count: 3 * n})
		equal(r, "threads", o.tasks(), n+1)
	})
}

func TestManyShortProcesses(t *testing.T) {
	stress(t, func(r rig) {
		n := r.sized(50_000)
		o := r.launch(r.c("stress"), "short_processes", decimal(n))
		o.calls("getppid", tally{count: n})
		o.calls("exit_group", tally{count: n + 1})
		equal(r, "processes", o.tasks(), n+1)
	})
}

func TestHugeBinary(t *testing.T) {
	stress(t, func(r rig) {
		r.launch(r.c("stress", "-DBALLAST"), "deep_stack", "1").inFunction("getppid", "mark", 1)
	})
}

func TestThousandFrames(t *testing.T) {
	onBoth(t, func(r rig) {
		o := r.launch(r.c("stress"), "deep_stack", "1000")
		site := o.inFunction("getppid", "mark", 1)[0]
		frames := map[string]int{}
		for _, frame := range site.Stack {
			frames[frame.Function]++
		}
		equal(r, "frames of descend", frames["descend"], 1001)
		equal(r, "frames of main", frames["main"], 1)
		equal(r, "truncated", site.Truncated, false)
	})
}

func TestFiveThousandDistinctStacksAreExact(t *testing.T) {
	stress(t, func(r rig) {
		o := r.launch(r.c("stress"), "distinct_stacks", "5000")
		exact := o.sites(profile.KindSyscall, "getppid", func(s profile.Site) bool { return s.Count == 1 && !s.Estimated })
		equal(r, "exact sites", len(exact), 5000)
	})
}

func TestSampledSharesAreUnbiased(t *testing.T) {
	testenv.HostOnly(t, "takes too long under emulation")
	onEBPF(t, func(r rig) {
		const n = 2_000_000
		o := r.launch(r.c("stress"), "shares", decimal(n))
		o.calls("getppid", tally{count: n})
		for marker, want := range map[string]float64{"// a quarter": 0.25, "// three quarters": 0.75} {
			line := testenv.Line(r, "testdata/stress.c", marker)
			var count int64
			for _, site := range o.sites(profile.KindSyscall, "getppid", func(s profile.Site) bool { return true }) {
				equal(r, "estimated", site.Estimated, true)
				for _, frame := range site.Stack {
					if frame.Function == "shares" && frame.Line == line {
						count += site.Count
					}
				}
			}
			between(r, marker, float64(count)/n, want-0.02, want+0.02)
		}
	})
}

func TestTwoRingtollsOnOneTarget(t *testing.T) {
	onEBPF(t, func(r rig) {
		target := r.start(r.c("stress"), "on_request", "1000").expect("ready")
		observers := []observer{r.attach(target.pid), r.attach(target.pid), rig{r.T, profile.BackendEBPF}.attach(target.pid, "--backend", "ptrace")}
		equal(r, "the target's status", target.finish().Status, 0)
		for _, observer := range observers {
			observer.wait().calls("getppid", tally{count: 1000})
		}
	})
}

func TestSecondTracerIsTurnedAway(t *testing.T) {
	on(t, func(r rig) {
		target := r.start(r.c("stress"), "on_request", "1000").expect("ready")
		first := r.attach(target.pid)
		words, _ := r.ringtoll("-p", strconv.Itoa(target.pid))
		second := testenv.Run(r, r.command(words...))
		equal(r, "the second's status", second.Status, 125)
		equal(r, "the target's status", target.finish().Status, 0)
		first.wait().calls("getppid", tally{count: 1000})
	}, profile.BackendPtrace)
}

func TestTargetThatDiesDuringTheAttach(t *testing.T) {
	stress(t, func(r rig) {
		testenv.Ringtoll(r)
		for life := 2 * time.Millisecond; life < 600*time.Millisecond; life *= 2 {
			target := r.start(r.c("stress"), "brief", decimal(life.Microseconds()))
			words, saved := r.ringtoll("-p", strconv.Itoa(target.pid))
			result := r.start(words...).finish()
			if result.Status == 0 {
				r.load(result, saved).succeeded()
			} else if result.Status != 125 || strings.Count(result.Stderr, "\n") != 1 {
				r.Errorf("a target that lives %v: status %d, want a report or one message:\n%s", life, result.Status, result.Stderr)
			}
			equal(r, "the target's status", target.finish().Status, 0)
		}
	})
}

// BenchmarkGrowth reports how time and ringtoll's peak memory grow with a target ten times as large.
func BenchmarkGrowth(b *testing.B) {
	testenv.Root(b)
	ringtoll, program := testenv.Ringtoll(b), testenv.C(b, "testdata/stress.c")
	for _, backend := range []string{profile.BackendEBPF, profile.BackendPtrace} {
		for _, c := range []struct {
			name string
			size int64
		}{{"live_threads", 10_000}, {"short_processes", 50_000}, {"distinct_stacks", 50_000},
			{"many_mappings", 30_000}, {"many_numbers", 20_000}, {"sparse_file", 3000}} {
			b.Run(backend+"/"+c.name, func(b *testing.B) {
				run := func(size int64) (seconds, megabytes float64) {
					cmd := exec.Command(ringtoll, "profile", "--backend", backend, "--", program, c.name, decimal(size))
					if c.name == "sparse_file" {
						cmd = exec.Command(ringtoll, "profile", "--backend", backend, "--", withSparseDebugLink(b, program, size<<20), "deep_stack", "1")
					}
					start := time.Now()
					if result := testenv.Run(b, cmd); result.Status != 0 {
						b.Fatal(result.Stderr)
					}
					return time.Since(start).Seconds(), float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / 1e6
				}
				for b.Loop() {
					usualTime, usualMemory := run(c.size / 10)
					largeTime, largeMemory := run(c.size)
					b.ReportMetric(largeTime, "s")
					b.ReportMetric(largeMemory, "MB")
					b.ReportMetric(largeTime/usualTime, "x-time")
					b.ReportMetric(largeMemory/usualMemory, "x-memory")
				}
			})
		}
	}
}

// withSparseDebugLink returns a stripped copy of a program. Both it and its debug file have a size.
func withSparseDebugLink(b *testing.B, program string, size int64) string {
	script := `cd "$1" && objcopy --only-keep-debug "$0" debug && objcopy -S -R .note.gnu.build-id --add-gnu-debuglink debug "$0" app && truncate -s "$2" app debug`
	dir := b.TempDir()
	if result := testenv.Run(b, exec.Command("sh", "-c", script, program, dir, decimal(size))); result.Status != 0 {
		b.Fatal(result.Stderr)
	}
	return dir + "/app"
}
