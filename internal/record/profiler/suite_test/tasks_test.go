package suite_test

import (
	"slices"
	"syscall"
	"testing"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

func (o outcome) forks() (n int64) {
	for _, name := range []string{"fork", "vfork", "clone", "clone3"} {
		row := o.Totals.Syscall(name)
		n += row.Count - row.Errors - row.Restarts
	}
	return n
}

// markers returns the threads that called getppid.
func (o outcome) markers() []profile.Thread {
	return slices.DeleteFunc(slices.Clone(o.Threads), func(t profile.Thread) bool { return t.Syscall("getppid").Count == 0 })
}

func TestEveryWayToMakeAProcess(t *testing.T) {
	onBoth(t, func(r rig) {
		for name, want := range map[string]struct{ forks, execs int64 }{
			"by_fork": {1, 1}, "by_vfork": {1, 2}, "by_spawn": {1, 2}, "by_clone3": {1, 1}, "by_daemon": {2, 1},
			"by_clone_sharing_memory": {1, 1}, "by_clone_without_signal": {1, 1}, "child_is_killed": {1, 1},
		} {
			r.each(name, func(r rig) {
				o := r.launch(r.c("tasks"), name)
				o.calls("getppid", tally{count: 10})
				o.calls("execve", tally{count: want.execs})
				equal(r, "forks", o.forks(), want.forks)
				equal(r, "threads", int64(len(o.Threads)), want.forks+1)
				if child := o.markers(); len(child) != 1 || child[0].PID == o.Target.PID || child[0].PID != child[0].TID {
					r.Errorf("the calls are not those of one child: %+v", child)
				}
				o.inFunction("getppid", "mark", 10)
			})
		}
	})
}

func TestChildThatRefusesTracing(t *testing.T) {
	onBoth(t, func(r rig) {
		o := r.try(r.c("tasks"), "by_clone_untraced")
		if r.isEBPF() {
			o.succeeded().calls("getppid", tally{count: 10})
		} else if o.Complete || len(o.Warnings) == 0 {
			r.Errorf("a child escaped, but complete is %t with warnings %q", o.Complete, o.Warnings)
		}
	})
}

func TestEveryWayToExec(t *testing.T) {
	onBoth(t, func(r rig) {
		o := r.launch(r.c("tasks"), "by_execveat")
		o.calls("execveat", tally{count: 1})
		o.calls("execve", tally{count: 1})
		o.inFunction("getppid", "mark", 10)

		o = r.launch(r.c("tasks"), "after_failed_exec")
		o.calls("execve", tally{count: 4, errors: 3})
		o.inFunction("getppid", "mark", 10)
	})
}

func TestSecondThreadCallsExec(t *testing.T) {
	onBoth(t, func(r rig) {
		o := r.launch(r.c("tasks"), "exec_in_thread")
		o.calls("execve", tally{count: 2}) // with the one that launched the fixture
		o.calls("getppid", tally{count: 15})
		o.calls("exit_group", tally{count: 1})
		o.inFunction("getppid", "mark", 15)
		equal(r, "threads", len(o.Threads), 3)
	})
}

func TestThreadsThatEndOutOfTurn(t *testing.T) {
	onBoth(t, func(r rig) {
		o := r.launch(r.c("tasks"), "first_thread_leaves")
		o.inFunction("getppid", "mark", 10)
		o.calls("exit", tally{count: 1})
		o.calls("exit_group", tally{count: 1})

		o = r.launch(r.c("tasks"), "exit_among_threads")
		o.calls("getppid", tally{count: 10})
		equal(r, "threads", len(o.markers()), 5)
		equal(r, "signals", len(o.Totals.Signals), 0)
	})
}

func TestThreadsHaveTheirLastNames(t *testing.T) {
	onBoth(t, func(r rig) {
		o := r.launch(r.c("tasks"), "renamed")
		for name, want := range map[string]int64{"by-another": 2, "a) b\n\033[0m": 10} {
			thread := o.thread(name)
			equal(r, name, thread.Syscall("getppid").Count, want)
		}
	})
}

func TestAttachTakesThreadsAndChildrenOldAndNew(t *testing.T) {
	onBoth(t, func(r rig) {
		target := r.start(r.c("tasks"), "household").expect("ready")
		observer := r.attach(target.pid)
		equal(r, "the target's status", target.finish().Status, 0)
		o := observer.wait()
		o.inFunction("getppid", "mark", 40)
		equal(r, "threads that made the calls", len(o.markers()), 4)
	})
}

func TestAttachAfterTheFirstThreadHasLeft(t *testing.T) {
	onBoth(t, func(r rig) {
		target := r.start(r.c("tasks"), "first_thread_leaves", "on request").expect("ready")
		awaitState(r, target.pid, "Z")
		observer := r.attach(target.pid)
		equal(r, "the target's status", target.finish().Status, 0)
		observer.wait().inFunction("getppid", "mark", 10)
	})
}

func TestTargetInAPIDNamespace(t *testing.T) {
	onBoth(t, func(r rig) {
		o := r.launch(r.c("tasks"), "in_pid_namespace")
		o.inFunction("getppid", "mark", 10)
		equal(r, "the child's pid", int64(o.markers()[0].PID), number(r, o.Stdout))
	})
}

func TestRingtollInAPIDNamespace(t *testing.T) {
	onBoth(t, func(r rig) {
		testenv.Root(r)
		words, saved := r.ringtoll("--", r.c("tasks"), "in_pid_namespace")
		cmd := r.command(append([]string{"/bin/sh", "-c", `mount -t proc proc /proc && exec "$@"`, "sh"}, words...)...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS}
		o := r.load(testenv.Run(r, cmd), saved).succeeded()
		o.inFunction("getppid", "mark", 10)
		equal(r, "the child's pid", int64(o.markers()[0].PID), number(r, o.Stdout))
	})
}

// Ptrace can only take what is in a cgroup when it looks, so it must own up to latecomers.
func TestCgroupUnderPtrace(t *testing.T) {
	asRoot(t, func(r rig) {
		cgroup := r.newCgroup(uniqueName("ptrace"))
		waiting := func(calls string) *process { return r.start(r.c("stress"), "on_request", calls).expect("ready") }
		early, late, outsider := waiting("1"), waiting("10"), waiting("100")
		moveTo(r, cgroup, early.pid)
		observer := r.observe("--backend", "ptrace", "--cgroup", cgroup)
		early.finish()
		// Nothing but the attach wakes it, so one more switch shows that its calls are traced.
		awaitState(r, late.pid, "S")
		slept := statusField(late.pid, "voluntary_ctxt_switches")
		moveTo(r, cgroup, late.pid)
		testenv.Eventually(r, "the latecomer is traced", func() bool {
			return statusField(late.pid, "TracerPid") != "0" && statusField(late.pid, "voluntary_ctxt_switches") != slept
		})
		late.finish()
		outsider.finish()
		must(r, syscall.Kill(observer.pid, syscall.SIGINT))
		o := r.load(observer.finish(), observer.saved)
		o.calls("getppid", tally{count: 11})
		equal(r, "complete", o.Complete, false)
	})
}
