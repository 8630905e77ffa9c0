package suite_test

import (
	"os"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/linux/proc"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

func TestStatusIsTheCommands(t *testing.T) {
	onBoth(t, func(r rig) {
		equal(r, "status", r.try(r.c("harm"), "exit_7").Status, 7)
		for _, signal := range []syscall.Signal{syscall.SIGSEGV, syscall.SIGTERM, syscall.SIGKILL} {
			o := r.try(r.c("harm"), "die_of", strconv.Itoa(int(signal)))
			equal(r, "status", o.Status, 128+int(signal))
			if signal != syscall.SIGKILL { // which is never delivered
				o.signals(abi.SignalName(int(signal)), 1)
			}
		}
		for program, want := range map[string]int{"/no/such/program": 127, "no-such-program": 127, "/dev/null": 126, "/": 126} {
			words, _ := r.ringtoll("--", program)
			equal(r, "status of "+program, testenv.Run(r, r.command(words...)).Status, want)
		}
	})
}

func TestCommandRunsAsItDoesAlone(t *testing.T) {
	onBoth(t, func(r rig) {
		describe := []string{r.c("harm"), "describe"}
		for _, prefix := range [][]string{nil, {r.c("harm"), "unusually"}} {
			words, _ := r.ringtoll(append([]string{"--"}, describe...)...)
			alone := testenv.Run(r, r.command(slices.Concat(prefix, describe)...))
			observed := testenv.Run(r, r.command(slices.Concat(prefix, words)...))
			equal(r, "status", observed.Status, 0)
			if diff := cmp.Diff(alone.Stdout, observed.Stdout); diff != "" {
				r.Errorf("(-alone +observed):\n%s", diff)
			}
		}
	})
}

func TestAttachCausesNoEINTR(t *testing.T) {
	onBoth(t, func(r rig) {
		if !r.isEBPF() && runtime.GOARCH != "amd64" {
			r.Skip("on this architecture a tracer cannot take EINTR back")
		}
		victim := r.start(r.c("harm"), "dreads_eintr").expect("ready")
		awaitState(r, victim.pid, "S")
		r.attach(victim.pid).interrupt()
		equal(r, "the target's status", victim.nudge().finish().Status, 0)
	})
}

// launchEcho starts a command under ringtoll, and returns the command's pid.
func (r rig) launchEcho(name string) (ringtoll *process, pid int, saved string) {
	words, saved := r.ringtoll("--", r.c("harm"), name)
	ringtoll = r.start(words...)
	return ringtoll, int(number(r, ringtoll.line())), saved
}

// staysSilent can miss a fault on a slow machine, but never makes one up.
func (p *process) staysSilent() {
	p.t.Helper()
	must(p.t, p.stdout.SetReadDeadline(time.Now().Add(200*time.Millisecond)))
	if said, err := p.lines.Peek(1); !os.IsTimeout(err) {
		p.t.Fatalf("a stopped target went on: %q, %v", said, err)
	}
}

func TestJobControl(t *testing.T) {
	onBoth(t, func(r rig) {
		p, pid, saved := r.launchEcho("echo")
		must(r, syscall.Kill(pid, syscall.SIGSTOP))
		awaitState(r, pid, "Tt")
		p.nudge().staysSilent()
		must(r, syscall.Kill(pid, syscall.SIGCONT))
		p.expect("alive")

		must(r, syscall.Kill(pid, syscall.SIGTSTP))
		p.expect("handled").nudge().expect("alive")
		o := r.load(p.finish(), saved).succeeded()
		o.calls("rt_sigreturn", tally{count: 1})
	})
}

func TestStoppedTargetStaysStopped(t *testing.T) {
	onBoth(t, func(r rig) {
		p := r.start(r.c("harm"), "echo")
		p.line()
		must(r, syscall.Kill(p.pid, syscall.SIGSTOP))
		awaitState(r, p.pid, "T")
		p.nudge()
		r.attach(p.pid).interrupt()
		awaitState(r, p.pid, "T")
		p.staysSilent()
		must(r, syscall.Kill(p.pid, syscall.SIGCONT))
		p.expect("alive")
	})
}

func TestNoSignalIsLostAcrossAttaches(t *testing.T) {
	onBoth(t, func(r rig) {
		// internal/observe/tracer makes 100 attaches without the cost of starting ringtoll for each.
		const signals, attaches = 1000, 5
		p := r.start(r.c("harm"), "count_signals").expect("ready")
		send := func() {
			for range signals / attaches / 2 {
				must(r, syscall.Kill(p.pid, 40))
			}
		}
		for range attaches {
			observer := r.attach(p.pid)
			send()
			must(r, syscall.Kill(observer.pid, syscall.SIGINT))
			send()
			observer.wait()
		}
		equal(r, "signals that arrived", number(r, p.finish().Stderr), signals)
	})
}

func TestTargetOutlivesAKilledRingtoll(t *testing.T) {
	onBoth(t, func(r rig) {
		runsOn := func(p *process, pid int) {
			tids, _ := proc.Live.Process(pid).TIDs()
			for _, tid := range tids {
				testenv.Eventually(r, "the tracer has gone", func() bool { return statusField(tid, "TracerPid") == "0" })
			}
			p.nudge().expect("alive")
		}
		launched, pid, _ := r.launchEcho("busy_echo")
		launched.nudge().expect("alive")
		must(r, syscall.Kill(launched.pid, syscall.SIGKILL))
		awaitState(r, launched.pid, "Z")
		runsOn(launched, pid)

		observer := r.attach(pid)
		launched.nudge().expect("alive")
		must(r, syscall.Kill(observer.pid, syscall.SIGKILL))
		observer.finish()
		runsOn(launched, pid)
	})
}

func TestDurationEndsALaunchedCommand(t *testing.T) {
	onBoth(t, func(r rig) {
		words, saved := r.ringtoll("-d", "100ms", "--", r.c("harm"), "busy_echo")
		p := r.start(words...)
		awaitState(r, p.pid, "Z")
		if o := r.load(p.finish(), saved).succeeded(); o.Target.ExitStatus != nil {
			r.Errorf("the command outlived the recording, yet has status %d", *o.Target.ExitStatus)
		}
	})
}
