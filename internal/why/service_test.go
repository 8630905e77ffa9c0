package why

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/ringtoll/ringtoll/internal/testenv"
)

const (
	hungGo, hungPython, hungJava = "testdata/hung/main.go", "testdata/hung.py", "testdata/Hung.java"

	needsRuntimes = "the guests have no runtimes"
)

func at(t *testing.T, source, marker string) string {
	t.Helper()
	return fmt.Sprintf("at %s:%d", filepath.Base(source), testenv.Line(t, source, marker))
}

func start(t *testing.T, program string, args ...string) int {
	t.Helper()
	return testenv.Start(t, exec.Command(program, args...)).Process.Pid
}

// startServer returns the pid and the URL of a program that prints its address.
func startServer(t *testing.T, program string, args ...string) (pid int, url string) {
	t.Helper()
	cmd := exec.Command(program, args...)
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	testenv.Start(t, cmd)
	address, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	return cmd.Process.Pid, "http://" + strings.TrimSpace(address)
}

func hungGoService(t *testing.T) string {
	t.Helper()
	return testenv.Go(t, "./testdata/hung", "-ldflags=-s -w")
}

func TestGoDeadlock(t *testing.T) {
	t.Parallel()
	waits := "goroutine # waits for a mutex " + at(t, hungGo, "line:second lock")
	report := await(t, start(t, hungGoService(t), "deadlock"), "hung (pid #) looks deadlocked on 2 locks that nobody releases: "+waits+", and "+waits+".")
	expectText(t, text(report), "goroutine stuck: #\n", "at main.transfer  main.go:#\n", "started by main.main  main.go:#\n", "do not record who holds them")
}

func TestHealthyGoServices(t *testing.T) {
	t.Parallel()
	testenv.HostOnly(t, "in a guest, a busy lock can stand still from one look to the next")
	awaitThat(t, start(t, hungGoService(t), "workers"), "hung (pid #) is idle: *", func(r *Report) bool {
		return slices.ContainsFunc(r.Goroutines, func(g *GoroutineGroup) bool {
			return len(g.IDs) == 100 && g.Wait.Text == "waits to receive from a channel "+at(t, hungGo, "line:worker")
		})
	})
	await(t, start(t, hungGoService(t), "contended"), "hung (pid #) is waiting: goroutine #* waits for a mutex *")
}

func TestUnansweredRequestInGo(t *testing.T) {
	t.Parallel()
	needsSocketDiag(t)
	server, url := startServer(t, hungGoService(t), "server")
	handler := "waits to receive from a channel " + at(t, hungGo, "line:handler") + ", in the middle of a request that came * s ago on TCP " + loopback
	await(t, start(t, hungGoService(t), "client", url), fmt.Sprintf("hung (pid #) is stuck: goroutine # waits %s for an HTTP response on TCP %s "+
		"from goroutine # of pid %d (hung), which %s. What it sent has gone unanswered for * s.", at(t, hungGo, "line:request"), loopback, server, handler))
	await(t, server, "hung (pid #) is stuck: goroutine # "+handler+".")
}

func TestUnansweredRequestInNode(t *testing.T) {
	t.Parallel()
	testenv.HostOnly(t, needsRuntimes)
	node := testenv.Node.Debian(t).Program
	server, url := startServer(t, node, "testdata/hung.js")
	await(t, server, "* is idle: *")
	const owes = "waits for events, and has not answered what came * s ago on TCP " + loopback
	report := await(t, start(t, node, "testdata/hung.js", url),
		"* is waiting: thread # (*) waits for data on TCP "+loopback+" from pid # (*), which "+owes+". What it sent has gone unanswered for * s.")
	expectText(t, text(report), "pending promises", "inspector")
	await(t, server, "* is waiting: thread # (*) "+owes+".")
}

func TestPythonLocks(t *testing.T) {
	t.Parallel()
	testenv.HostOnly(t, needsRuntimes)
	testenv.Python.Each(t, func(t *testing.T, python testenv.Installation) {
		t.Parallel()
		line := at(t, hungPython, "line:second lock")
		plain, reentrant := "thread # (*) waits for a Python Lock "+line, "waits for a Python RLock "+line+", held by thread # (*)"
		for scene, verdict := range map[string]string{
			"Lock":  "* looks deadlocked on 2 locks that nobody releases: " + plain + ", and " + plain + ".",
			"RLock": "* is deadlocked: thread # (*) " + reentrant + ", which " + reentrant + ".",
		} {
			await(t, start(t, python.Program, hungPython, scene), verdict)
		}
		awaitThat(t, start(t, python.Program, hungPython, "workers"), "* is idle: * waits for a connection on *", func(r *Report) bool {
			return strings.Contains(text(r), "4 threads: 4 idle.")
		})
	})
}

func TestJavaDeadlocks(t *testing.T) {
	t.Parallel()
	testenv.HostOnly(t, needsRuntimes)
	classes := t.TempDir()
	javac := testenv.Program(t, "javac", "openjdk-17-jdk-headless")
	if result := testenv.Run(t, exec.Command(javac, "-J-XX:TieredStopAtLevel=1", "--release", "17", "-d", classes, hungJava)); result.Status != 0 {
		t.Fatal(result.Stderr)
	}
	testenv.Java.Each(t, func(t *testing.T, java testenv.Installation) {
		for scene, lock := range map[string]string{"monitors": "the monitor of a ReentrantLock", "locks": "a ReentrantLock"} {
			waits := "waits for " + lock + " " + at(t, hungJava, "line:"+scene)
			await(t, start(t, java.Program, "-cp", classes, "Hung", scene),
				"java (pid #) is deadlocked: thread # (forward) "+waits+", held by thread # (backward), which "+waits+", held by thread # (forward).")
		}
	})
}

func TestPythonThatAsksAPeer(t *testing.T) {
	t.Parallel()
	testenv.HostOnly(t, needsRuntimes)
	python, line := testenv.Python.Debian(t).Program, at(t, hungPython, "line:request")
	report := await(t, start(t, python, hungPython, "unanswered"), "* is stuck: *, "+line+", waits for data on TCP *")
	if got := text(report); !strings.Contains(got, "at ask  hung.py") || strings.Contains(got, "sock_recv") {
		t.Errorf("want the script's frames without the interpreter's:\n%s", got)
	}
	await(t, start(t, python, hungPython, "threads"), "* is working: # thread* began or ended between the looks*")
}

func TestAQuickReplyIsNotOverdue(t *testing.T) {
	t.Parallel()
	testenv.HostOnly(t, needsRuntimes)
	pid := start(t, testenv.Python.Debian(t).Program, hungPython, "answered")
	awaitThat(t, pid, "* is idle: *", func(r *Report) bool {
		return r.Threads[0].WaitingNS != nil && *r.Threads[0].WaitingNS > int64(overdueAfter) && !strings.Contains(r.Summary, "unanswered")
	})
}

func TestServiceThatTakesNoConnections(t *testing.T) {
	t.Parallel()
	testenv.HostOnly(t, needsRuntimes)
	python := testenv.Python.Debian(t).Program
	await(t, start(t, python, hungPython, "deaf"),
		"* is stuck: it has not accepted 3 connections on TCP 127.0.0.1:#, while it is asleep*, "+at(t, hungPython, "line:deaf")+".")
	report := await(t, start(t, python, hungPython, "leak"), "* is stuck: it is at its limit of 32 open descriptors (# of them sockets), while *")
	expectText(t, text(report), "prlimit --pid # --nofile=128")
}

func TestWhereAThreadSpins(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	pid := stage(t, "spin")
	expectText(t, text(await(t, pid, "* is spinning: *")), "ringtoll profile -p #")
	await(t, pid, "* is spinning: *, and # of # samples found it in spin "+at(t, stageSource, "spins here")+".")
	signal(t, pid, syscall.SIGKILL)
	testenv.HostOnly(t, needsRuntimes)
	await(t, start(t, testenv.Python.Debian(t).Program, hungPython, "spin"), "* samples found it in * "+at(t, hungPython, "line:spin")+".")
}

func TestPostgreSQLRowLock(t *testing.T) {
	t.Parallel()
	testenv.HostOnly(t, "the guests have no PostgreSQL")
	servers, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres")
	if len(servers) == 0 {
		testenv.Missing(t, "needs PostgreSQL: install the package postgresql")
	}
	dir := testenv.OpenDir(t)
	command := func(name string, args ...string) *exec.Cmd {
		cmd := testenv.AsUser(exec.Command(filepath.Join(filepath.Dir(servers[0]), name), args...))
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "PGHOST="+dir, "PGUSER=app", "PGDATABASE=postgres", "PGDATA="+dir+"/data", "LC_ALL=C")
		return cmd
	}
	if result := testenv.Run(t, command("initdb", "--no-sync", "-U", "app")); result.Status != 0 {
		t.Fatal(result.Stderr)
	}
	server := testenv.Start(t, command("postgres", "-k", dir, "-h", "", "-F", "-c", "shared_buffers=1MB"))
	t.Cleanup(func() {
		_ = server.Process.Signal(syscall.SIGQUIT) // so that it removes its shared memory
		_ = server.Wait()
	})
	query := func(sql string) testenv.Result { return testenv.Run(t, command("psql", "-XAtc", sql)) }
	testenv.Eventually(t, "it answers", func() bool { return query("CREATE TABLE account AS SELECT 1 AS balance").Status == 0 })
	backend := func(waitEvent string) (pid int) {
		testenv.Eventually(t, "a backend waits for "+waitEvent, func() bool {
			pid, _ = strconv.Atoi(strings.TrimSpace(query("SELECT pid FROM pg_stat_activity WHERE wait_event = '" + waitEvent + "'").Stdout))
			return pid != 0
		})
		return pid
	}
	testenv.Start(t, command("psql", "-Xc", "UPDATE account SET balance = 2; SELECT pg_sleep(3600)"))
	backend("PgSleep")
	client := testenv.Start(t, command("psql", "-Xc", "UPDATE account SET balance = 3"))
	pid := backend("transactionid")
	const title, waits = "postgres: app postgres [local] UPDATE waiting", "waits for a row lock that another PostgreSQL session holds."
	report := await(t, pid, `postgres (pid #, "`+title+`") is stuck: it `+waits)
	expectText(t, text(report), fmt.Sprintf("pg_blocking_pids(%d)", pid))
	await(t, client.Process.Pid, "psql (pid #) is stuck: * from pid # ("+title+"), which "+waits)
}
