package why

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ringtoll/ringtoll/internal/linux/proc"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

const (
	napping   = "which is asleep (for 3,600 s in all)."
	loopback  = "127.0.0.1:#->127.0.0.1:#"
	lockChain = "from pid # (server), which waits for a lock on /*/app.db, held by pid # (holder), " + napping
)

func TestEachKindOfWait(t *testing.T) {
	const behindHolder = "stuck: thread # (stage) waits for mutex accounts, held by thread # (holder), " + napping
	const behindFileLock = "stuck: it waits for a lock on /*/app.db, held by pid # (holder), " + napping
	const behindWriter = "waits to read from pipe:[#], to be written by pid # (writer), " + napping
	verdicts := map[string]string{
		"nap":          "sleeping: it is asleep (for 3,600 s in all).",
		"mutex":        behindHolder,
		"robust":       behindHolder,
		"inheriting":   behindHolder,
		"rwlock":       "stuck: thread # (stage) waits for read-write lock settings, held by thread # (holder), " + napping,
		"rwlock_write": "stuck: thread # (stage) waits for read-write lock settings, held by thread # (holder), " + napping,
		"stdio":        "stuck: thread # (stage) waits for the lock of a stdio stream, held by thread # (holder), " + napping,
		"shared_mutex": "stuck: it waits for mutex 0x*, held by pid # (holder), " + napping,
		"orphaned":     "stuck: it waits for mutex accounts, whose owner (thread #) has exited without unlocking it.",
		"forked":       "stuck: * pid # (forked), which waits for mutex accounts, which thread # of its parent held at the fork *",
		"timed_cycle":  "stuck: thread # (forward) * held by thread # (forward), a circle that a timeout or another thread may yet break.",

		"flocked":   behindFileLock,
		"posix":     behindFileLock,
		"ofd":       behindFileLock,
		"inherited": "stuck: it waits for a lock on /*/app.db, held by pid # (heir), " + napping,

		"pipe_read":  "waiting: it " + behindWriter,
		"selecting":  "waiting: it " + behindWriter,
		"leaderless": "waiting: thread # (survivor) " + behindWriter,
		"own_table":  "waiting: thread # (own) " + behindWriter,
		"pipe_write": "stuck: it waits for room to write to pipe:[#], to be read by pid # (reader), " + napping,
		"fifo_open":  "stuck: it waits for someone to open the other end of the FIFO queue.",
		"parent":     "waiting: it waits for a child, pid # (awaited), " + napping,

		"tcp_chain":       "stuck: it waits for data on TCP " + loopback + " " + lockChain,
		"tcp_write":       "stuck: it waits for room to write to TCP " + loopback + ", to be read by pid # (server), " + napping,
		"tcp_poll":        "waiting: it waits for data on TCP " + loopback + " from pid # (server), " + napping,
		"tcp_backlog":     "stuck: it waits for an answer to its attempt to connect TCP " + loopback + ", to the full queue of pid # (server), " + napping,
		"udp":             "*: it waits for data on UDP " + loopback + " from pid # (server), " + napping,
		"unix_chain":      "stuck: it waits for data on unix socket app.sock " + lockChain,
		"unix_unaccepted": "stuck: it waits for data on unix socket app.sock, not yet accepted by pid # (server), " + napping,
		"unix_backlog":    "stuck: it waits to connect to unix socket app.sock, in the full queue of pid # (server), " + napping,
		"pool":            "idle: thread # (stage) waits for a connection on TCP 127.0.0.1:#.",

		"spin":           "spinning: it spins or computes in user code, *",
		"spin_in_kernel": "spinning: it spins or computes mostly in the kernel, *",
		"vforked": "stuck: it is in uninterruptible sleep (state D) at * with SIGUSR1 pending, " +
			"where it waits for a child of vfork to exec or exit, pid # (lingering), " + napping,
	}
	for name, verdict := range verdicts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if strings.HasPrefix(name, "unix") || name == "tcp_poll" {
				needsSocketDiag(t)
			}
			pid := stage(t, name)
			if report := await(t, pid, fmt.Sprintf("stage (pid %d) is %s", pid, verdict)); len(report.Deadlocks) != 0 {
				t.Errorf("no deadlock was staged:\n%s", text(report))
			}
		})
	}
}

func needsSocketDiag(t *testing.T) {
	t.Helper()
	testenv.HostOnly(t, "the guests have no sock_diag modules")
}

func TestDeadlocks(t *testing.T) {
	for name, want := range map[string]struct {
		story string
		cycle []string
	}{
		"deadlock": {"thread # (forward) waits for mutex ledger, held by thread # (backward), which waits for mutex accounts, held by thread # (forward).",
			[]string{"forward", "backward"}},
		"join_new":       {"thread # (stage) waits for the end of thread # (joined), which waits for mutex accounts, held by thread # (stage).", []string{"stage", "joined"}},
		"join_elsewhere": {"thread # (stage) waits to be woken at futex *, which waits for mutex accounts, held by thread # (stage).", []string{"stage", "joined"}},
		"relock":         {"it waits for mutex accounts, held by this same thread.", []string{"stage"}},
		"handler_mutex":  {"it waits for mutex accounts inside a signal handler that interrupted its holder, this same thread.", []string{"stage"}},
		"handler_malloc": {"* waits in malloc for malloc's lock inside a signal handler that interrupted its holder, malloc in this same thread.", []string{"stage"}},
		"flock_cycle":    {"it waits for a lock on */other.db, held by pid # (rival), which waits for a lock on */app.db, held by pid # (stage).", []string{"stage", "rival"}},
		"undrained":      {"it waits for a child, pid # (chatty), which waits for room to write to pipe:[#], to be read by pid # (stage).", []string{"stage", "chatty"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			report := await(t, stage(t, name), "stage (pid #) is deadlocked: "+want.story)
			var cycle []int
			for _, name := range want.cycle {
				cycle = append(cycle, threadNamed(t, report, name).TID)
			}
			if slices.Sort(cycle); len(report.Deadlocks) != 1 || !slices.Equal(report.Deadlocks[0], cycle) {
				t.Errorf("deadlocks = %v, want [%v]", report.Deadlocks, cycle)
			}
		})
	}
}

func TestIdleWorkersAreToldFromStuckOnes(t *testing.T) {
	t.Parallel()
	report := awaitThat(t, stage(t, "deadlock"), "* is deadlocked: *", func(r *Report) bool {
		return strings.Contains(text(r), "6 threads: 2 deadlocked, 1 stuck, 3 idle.")
	})
	expectText(t, text(report),
		"3 threads idle in futex for *: # (idler), # (idler), # (idler)\n  waits on a condition variable\n",
		"waits for the end of thread # (forward)\n",
		fmt.Sprintf("at lock_forward  stage.c:%d\n", testenv.Line(t, stageSource, "forward waits here")))
}

func TestContentionIsNoDeadlock(t *testing.T) {
	t.Parallel()
	pid := stage(t, "contended")
	for range 8 {
		if report := await(t, pid, "*"); len(report.Deadlocks) != 0 {
			t.Fatal(text(report))
		}
	}
}

// A cycle seen at the first look counts only if nobody in it has run by the second.
func TestPassingCycleIsNoDeadlock(t *testing.T) {
	t.Parallel()
	pid := stage(t, "flock_cycle")
	await(t, pid, "* is deadlocked: *")
	q := newInquiry(proc.Live, Options{TimeLimit: testenv.Patience})
	defer q.close()
	if err := q.firstLook(pid); err != nil {
		t.Fatal(err)
	}
	signal(t, childNamed(t, pid, "rival"), syscall.SIGSTOP)
	await(t, pid, "* held by pid # (rival), which is stopped by a signal.")
	if report, err := q.secondLook(); err != nil || len(report.Deadlocks) != 0 {
		t.Errorf("%v: %+v", err, report)
	}
}

func TestThreadsThatOnlyWaitForEachOther(t *testing.T) {
	t.Parallel()
	await(t, stage(t, "unwoken"), "stage (pid #) looks stuck: each of its threads waits for another to wake it*")
}

func TestLockThatIsPolledFor(t *testing.T) {
	t.Parallel()
	report := await(t, stage(t, "polling"), "* is sleeping: it sleeps and wakes.")
	expectText(t, text(report), "/app.db open, which pid # (holder) has locked")
}

func TestLockOnAnotherFileSystemIsNotBlamed(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	pid := stage(t, "namesake")
	childNamed(t, pid, "locked")
	if report := await(t, pid, "* is sleeping: *"); strings.Contains(text(report), "has locked") {
		t.Error(text(report))
	}
}

func TestEpollSetIsListedAndLeftUndisturbed(t *testing.T) {
	t.Parallel()
	pid := stage(t, "event_loop")
	const verdict = "* is idle: it waits for events on 3 descriptors."
	awaitThat(t, pid, verdict, func(r *Report) bool { return strings.Contains(text(r), "(writer)") })
	before, _ := proc.Live.Process(pid).Progress()
	report := await(t, pid, verdict)
	expectText(t, text(report), "TCP 127.0.0.1:#, LISTEN, 0 connections to accept\n", ": eventfd\n", "pipe:[#]; other end: pid # (writer)\n")
	if after, err := proc.Live.Process(pid).Progress(); err != nil || after != before {
		t.Errorf("the target ran: %+v, then %+v (%v)", before, after, err)
	}
}

func TestLengthOfAWait(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/proc/self/sched"); err != nil {
		t.Skip("this kernel does not say when a thread last ran")
	}
	began := time.Now()
	pid := stage(t, "nap")
	await(t, pid, "* is sleeping: *")
	time.Sleep(2 * time.Second)
	report := awaitThat(t, pid, "*", func(r *Report) bool { return r.Threads[0].WaitingNS != nil })
	// The lower bound allows for time that a hypervisor stole, which the scheduler's clock omits.
	if waited := time.Duration(*report.Threads[0].WaitingNS); waited < 2*window || waited > time.Since(began)+time.Second {
		t.Errorf("waited %v of %v", waited, time.Since(began))
	}
}

func TestHaltedTasks(t *testing.T) {
	t.Run("stopped", func(t *testing.T) {
		t.Parallel()
		pid := stage(t, "nap")
		await(t, pid, "* is sleeping: *")
		signal(t, pid, syscall.SIGSTOP)
		await(t, pid, "stage (pid #) is stopped by a signal.")
		signal(t, pid, syscall.SIGUSR2)
		expectText(t, text(await(t, pid, "*")), "pending signals: SIGUSR2", fmt.Sprintf("kill -CONT %d", pid))
	})
	t.Run("continued", func(t *testing.T) {
		t.Parallel()
		needsSocketDiag(t)
		pid := stage(t, "tcp_poll")
		await(t, pid, "* waits for data on TCP *")
		signal(t, pid, syscall.SIGSTOP)
		await(t, pid, "* is stopped by a signal.")
		signal(t, pid, syscall.SIGCONT)
		await(t, pid, "* waits for data on TCP *")
	})
	t.Run("zombie", func(t *testing.T) {
		t.Parallel()
		await(t, childNamed(t, stage(t, "unreaped"), "dead"), "dead (pid #) has exited and is a zombie, not yet reaped by pid # (stage), "+napping)
	})
	t.Run("traced", func(t *testing.T) {
		t.Parallel()
		await(t, childNamed(t, stage(t, "debugger"), "debuggee"), "debuggee (pid #) is held by a debugger or tracer, pid # (stage), "+napping)
	})
}

func TestFrozen(t *testing.T) {
	for file, words := range map[string][2]string{"cgroup.freeze": {"1", "0"}, "freezer.state": {"FROZEN", "THAWED"}} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			pid, dir := stageInCgroup(t, "nap", file)
			if dir == "" {
				t.Skip("no cgroup hierarchy here has", file)
			}
			write(t, dir+"/"+file, words[0])
			defer write(t, dir+"/"+file, words[1])
			report := await(t, pid, "stage (pid #) is frozen by the cgroup "+dir+".")
			expectText(t, text(report), fmt.Sprintf("echo %s > %s/%s", words[1], dir, file))
			if file == "freezer.state" { // version 1 holds even a fatal signal back
				testenv.Eventually(t, "it is frozen", func() bool {
					state, _ := os.ReadFile(dir + "/" + file)
					return string(state) == "FROZEN\n"
				})
				signal(t, pid, syscall.SIGKILL)
				await(t, pid, "* so SIGKILL stays pending until it is thawed.")
			}
		})
	}
}

func TestThrottled(t *testing.T) {
	t.Parallel()
	for file, quota := range map[string]string{"cpu.max": "2000 100000", "cpu.cfs_quota_us": "2000"} {
		if pid, dir := stageInCgroup(t, "spin", file); dir != "" {
			write(t, dir+"/"+file, quota)
			await(t, pid, "* is throttled: it is throttled by the quota of 0.02 CPUs on the cgroup "+dir+".")
			return
		}
	}
	t.Skip("the cpu controller is not enabled beneath our cgroup")
}

func TestInsideANetworkNamespace(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	await(t, stage(t, "isolated"), "* is stuck: it waits for data on TCP "+loopback+" "+lockChain)
}

func TestAcrossNetworkNamespaces(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	testenv.HostOnly(t, "needs the veth module")
	ip, nsenter := testenv.Program(t, "ip", "iproute2"), testenv.Program(t, "nsenter", "util-linux")
	server := scene(t, "nap")
	server.Args = []string{"redis-server", "--port", "6379", "--protected-mode", "no", "--save", ""}
	server.Path = testenv.Program(t, "redis-server", "redis-server")
	keeper := scene(t, "nap")
	for _, cmd := range []*exec.Cmd{server, keeper} {
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
		testenv.Start(t, cmd)
	}
	within := func(cmd *exec.Cmd, args ...string) *exec.Cmd {
		return exec.Command(nsenter, append([]string{"-n", "-t", strconv.Itoa(cmd.Process.Pid)}, args...)...)
	}
	for _, cmd := range []*exec.Cmd{
		within(keeper, ip, "link", "add", "near", "up", "type", "veth", "peer", "name", "far", "netns", strconv.Itoa(server.Process.Pid)),
		within(keeper, ip, "address", "add", "192.0.2.1/24", "dev", "near"),
		within(server, ip, "address", "add", "192.0.2.2/24", "dev", "far"),
		within(server, ip, "link", "set", "far", "up"),
	} {
		if result := testenv.Run(t, cmd); result.Status != 0 {
			t.Fatalf("%s: %s", cmd, result.Stderr)
		}
	}
	ping := []string{testenv.Program(t, "redis-cli", "redis-tools"), "-h", "192.0.2.2", "ping"}
	testenv.Eventually(t, "redis answers", func() bool { return testenv.Run(t, within(keeper, ping...)).Stdout == "PONG\n" })
	stop(t, server.Process.Pid)
	await(t, testenv.Start(t, within(keeper, ping...)).Process.Pid,
		"redis-cli * on TCP 192.0.2.1:#->192.0.2.2:6379, not yet accepted by pid # (redis-server), which is stopped by a signal.")
}

// Locks hold thread ids as the target's own namespace numbers them.
func TestInsideAPIDNamespace(t *testing.T) {
	testenv.Root(t)
	for name, verdict := range map[string]string{
		"deadlock":     "* is deadlocked: thread # (forward) waits for mutex ledger, held by thread # (backward)*",
		"shared_mutex": "* held by pid # (holder), " + napping,
		"parent":       "* waits for a child, pid # (awaited), " + napping,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd := scene(t, name)
			cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID}
			await(t, testenv.Start(t, cmd).Process.Pid, verdict)
		})
	}
}

func TestOtherBuilds(t *testing.T) {
	const byHandler = "* is deadlocked: * inside a signal handler that interrupted its holder*"
	for _, c := range []struct{ scene, flag, verdict string }{
		{"handler_malloc", "-s", byHandler},
		{"handler_malloc", "-static", byHandler},
		{"handler_malloc", "-O0", byHandler},
		{"deadlock", "-s", "* is deadlocked: thread # (forward) waits for mutex 0x*"},
		{"deadlock", "-m32", "* is deadlocked: thread # (forward) waits for mutex ledger*"},
		{"tcp_chain", "-m32", "* waits for data on TCP " + loopback + " " + lockChain},
	} {
		t.Run(c.scene+c.flag, func(t *testing.T) {
			t.Parallel()
			testenv.HostOnly(t, "the guests' fixtures are all built alike")
			if c.flag == "-m32" && runtime.GOARCH != "amd64" {
				t.Skip("needs x86")
			}
			// Without gcc-multilib, -m32 does not find the kernel's headers by itself.
			await(t, stage(t, c.scene, c.flag, "-idirafter", "/usr/include/x86_64-linux-gnu"), c.verdict)
		})
	}
}

func stop(t *testing.T, pid int) {
	t.Helper()
	signal(t, pid, syscall.SIGSTOP)
	await(t, pid, "* is stopped by a signal.")
}

// stoppedRedis returns the pid and the port of a server that was answering until it was stopped.
func stoppedRedis(t *testing.T) (pid int, port string) {
	t.Helper()
	// The port can be taken between our finding it free and redis binding it, so try until one holds.
	testenv.Eventually(t, "redis listens", func() bool {
		free, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		_, port, _ = net.SplitHostPort(free.Addr().String())
		free.Close()
		server := exec.Command(testenv.Program(t, "redis-server", "redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", "")
		server.Dir = t.TempDir()
		pid = testenv.Start(t, server).Process.Pid
		return !strings.Contains(awaitThat(t, pid, "*", func(r *Report) bool {
			return strings.Contains(text(r), ":"+port+", LISTEN") || r.Threads[0].State == Zombie
		}).Summary, "zombie")
	})
	stop(t, pid)
	return pid, port
}

func TestRedisClientOfAStoppedServer(t *testing.T) {
	t.Parallel()
	server, port := stoppedRedis(t)
	client := testenv.Start(t, exec.Command(testenv.Program(t, "redis-cli", "redis-tools"), "-h", "127.0.0.1", "-p", port, "ping"))
	report := await(t, client.Process.Pid, fmt.Sprintf("redis-cli (pid #) is stuck: it waits for data on TCP 127.0.0.1:#->127.0.0.1:%s, "+
		"not yet accepted by pid %d (redis-server), which is stopped by a signal.", port, server))
	expectText(t, text(report), "ESTABLISHED, 0 B unread, * 14 B unread by the peer", fmt.Sprintf("kill -CONT %d", server))
	if chain := report.Threads[0].Chain; !slices.Equal(chain, []int{server}) {
		t.Errorf("chain = %v, want [%d]", chain, server)
	}
}

func TestGoService(t *testing.T) {
	t.Parallel()
	server, port := stoppedRedis(t)
	pid := testenv.Start(t, exec.Command(testenv.Go(t, "./testdata/goservice", "-ldflags=-s -w"), "127.0.0.1:"+port)).Process.Pid
	report := await(t, pid, "goservice (pid #) is stuck: goroutine # waits at main.go:# for data on TCP * (redis-server), which is stopped by a signal.")
	expectText(t, text(report), "2 sockets\n", fmt.Sprintf("->127.0.0.1:%s, ESTABLISHED, *; other end: pid %d (redis-server)\n", port, server),
		"LISTEN", "1 goroutine idle: 1\n")

	signal(t, server, syscall.SIGCONT)
	await(t, pid, "goservice (pid #) is idle: *")
}
