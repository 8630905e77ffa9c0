package deploy

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ringtoll/ringtoll/internal/linux/proc"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

const insideVariable = "RINGTOLL_TEST_PID_NAMESPACE"

// TestMain runs the tests as the first process of a PID namespace, so that --host observes only
// what they start. Meanwhile, it makes outside the very call that they count.
func TestMain(m *testing.M) {
	if isInside() {
		if err := syscall.Mount("proc", "/proc", "proc", 0, ""); err != nil {
			panic(err)
		}
	}
	if isInside() || os.Geteuid() != 0 {
		testenv.Main(m)
	}
	go callOutside()
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), insideVariable+"=1"), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS}
	if err := cmd.Run(); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func callOutside() {
	for range time.Tick(time.Millisecond) {
		_, _, _ = syscall.RawSyscall(syscall.SYS_GETSID, 0, 0, 0)
	}
}

func isInside() bool { return os.Getpid() == 1 && os.Getenv(insideVariable) != "" }

// ringtollInside returns the program, and only to a test that is in the namespace.
func ringtollInside(t *testing.T) string {
	t.Helper()
	if !isInside() {
		testenv.Missing(t, "needs root, for a PID namespace")
	}
	return testenv.Ringtoll(t)
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// newCgroup makes one of version 2 beneath the test's own, and returns its directory.
func newCgroup(t *testing.T, name string) string {
	t.Helper()
	mount := proc.Live.CgroupMount()
	if mount == "" {
		testenv.Missing(t, "needs a cgroup v2 mount")
	}
	parent := must(os.MkdirTemp(mount, "ringtoll-test-"))
	dir := filepath.Join(parent, name)
	check(os.Mkdir(dir, 0o755))
	t.Cleanup(func() {
		testenv.Eventually(t, "the cgroup is empty", func() bool { return errors.Join(os.RemoveAll(dir), os.Remove(parent)) == nil })
	})
	return dir
}

// A worker is testdata/worker.c, running.
type worker struct {
	*exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
}

func workerProgram(t *testing.T) string { return testenv.C(t, "testdata/worker.c", "-static") }

func startWorker(t *testing.T, cmd *exec.Cmd) worker {
	t.Helper()
	w := worker{cmd, must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))}
	cmd.Stderr = os.Stderr
	testenv.Start(t, cmd)
	w.call(0)
	return w
}

// inUnit returns a worker's command that starts in a cgroup named as systemd would.
func inUnit(t *testing.T, unit string, args ...string) *exec.Cmd {
	dir := must(os.Open(newCgroup(t, unit)))
	t.Cleanup(func() { dir.Close() })
	cmd := exec.Command(workerProgram(t), args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(dir.Fd())}
	return cmd
}

func (w worker) call(times int) {
	must(fmt.Fprintln(w.in, times))
	must(w.out.ReadString('\n'))
}

// awaitWord starts cmd, and returns what follows a word on its standard error.
func awaitWord(t *testing.T, cmd *exec.Cmd, word string) string {
	t.Helper()
	stderr := bufio.NewScanner(must(cmd.StderrPipe()))
	testenv.Start(t, cmd)
	var said string
	for stderr.Scan() {
		if _, rest, ok := strings.Cut(stderr.Text(), word); ok {
			return rest
		}
		said += stderr.Text() + "\n"
	}
	t.Fatalf("%s ended: %s", cmd, said)
	return ""
}

// serve starts an exporter, and returns its address.
func serve(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	return strings.TrimSuffix(awaitWord(t, cmd, "serving http://"), "/metrics")
}

func get(address, path string) (status int, body string) {
	response := must(http.Get("http://" + address + path))
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

// scrape sums the series of a metric that have all the labels, each given as name="value".
func scrape(t *testing.T, address, metric string, labels ...string) (sum float64) {
	t.Helper()
	status, body := get(address, "/metrics")
	if status != http.StatusOK {
		t.Fatal(body)
	}
	for line := range strings.Lines(body) {
		lacks := func(label string) bool { return !strings.Contains(line, label) }
		if strings.HasPrefix(line, metric) && !slices.ContainsFunc(labels, lacks) {
			sum += must(strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64))
		}
	}
	return sum
}
