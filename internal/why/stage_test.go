package why

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ringtoll/ringtoll/internal/linux/proc"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

const stageSource = "testdata/stage.c"

// TestMain gives root a PID namespace of its own, so that the search for holders meets only the
// tests' processes, and so that none of them, stopped or not, outlives the run.
func TestMain(m *testing.M) {
	const inside = "RINGTOLL_TEST_ISOLATED"
	if os.Getenv(inside) != "" {
		if err := syscall.Mount("proc", "/proc", "proc", 0, ""); err != nil {
			fmt.Fprintln(os.Stderr, "mounting /proc:", err)
			os.Exit(1)
		}
	} else if os.Geteuid() == 0 {
		cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
		cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), inside+"=1"), os.Stdout, os.Stderr
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS}
		if err := cmd.Run(); err == nil || errors.As(err, new(*exec.ExitError)) {
			os.Exit(cmd.ProcessState.ExitCode())
		}
	}
	testenv.Main(m)
}

func scene(t *testing.T, name string, flags ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(testenv.C(t, stageSource, flags...), name)
	cmd.Dir = testenv.OpenDir(t)
	return cmd
}

func stage(t *testing.T, name string, flags ...string) int {
	t.Helper()
	return testenv.Start(t, scene(t, name, flags...)).Process.Pid
}

// pattern turns a sentence into a regular expression in which # is a number and * is any text.
func pattern(sentence string) *regexp.Regexp {
	// Any verdict about a reply gains this once the machine has been slow enough.
	const late = `( What it sent has gone unanswered for [^ ]+ m?s\.)?`
	return regexp.MustCompile("^" + strings.NewReplacer("#", `[0-9]+`, `\*`, `(?s:.*)`).Replace(regexp.QuoteMeta(sentence)) + late + "$")
}

// await asks until the processes have reached their places and the summary is the sentence.
func await(t *testing.T, pid int, sentence string) *Report {
	t.Helper()
	return awaitThat(t, pid, sentence, func(*Report) bool { return true })
}

func awaitThat(t *testing.T, pid int, sentence string, also func(*Report) bool) *Report {
	t.Helper()
	for deadline := time.Now().Add(testenv.Patience); ; {
		report, err := Explain(pid, Options{TimeLimit: testenv.Patience, Sample: strings.Contains(sentence, "samples")})
		if err != nil {
			t.Fatal(err)
		}
		if pattern(sentence).MatchString(report.Summary) && also(report) {
			return report
		}
		if time.Now().After(deadline) {
			t.Fatalf("want %s\ngot  %s", sentence, text(report))
		}
	}
}

func text(report *Report) string {
	var out strings.Builder
	_ = report.WriteText(&out, TextOptions{}) // a Builder does not fail
	return out.String()
}

func expectText(t *testing.T, got string, sentences ...string) {
	t.Helper()
	for _, sentence := range sentences {
		if !pattern("*" + sentence + "*").MatchString(got) {
			t.Errorf("no %q in:\n%s", sentence, got)
		}
	}
}

// childNamed waits for a child of pid to take a name.
func childNamed(t *testing.T, pid int, name string) (found int) {
	t.Helper()
	testenv.Eventually(t, name+" exists", func() bool {
		pids, _ := proc.Live.PIDs()
		for _, found = range pids {
			if stat, _ := proc.Live.Process(found).Stat(); stat.Parent == pid && stat.Name == name {
				return true
			}
		}
		return false
	})
	return found
}

func threadNamed(t *testing.T, report *Report, name string) *Thread {
	t.Helper()
	for _, thread := range append(report.Threads, report.Others...) {
		if thread.Name == name {
			return thread
		}
	}
	t.Fatalf("no thread %s in:\n%s", name, text(report))
	return nil
}

func signal(t *testing.T, pid int, sig syscall.Signal) {
	t.Helper()
	if err := syscall.Kill(pid, sig); err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

// stageInCgroup starts a scene in a new cgroup beneath ours, in the hierarchy where cgroups have
// the given file. It returns an empty dir if there is none.
func stageInCgroup(t *testing.T, name, file string) (pid int, dir string) {
	t.Helper()
	testenv.Root(t)
	for _, ours := range proc.Live.Cgroups(proc.Live.Process(os.Getpid())) {
		dir, err := os.MkdirTemp(ours.Dir, "ringtoll-test-")
		if err != nil {
			continue
		}
		t.Cleanup(func() { testenv.Eventually(t, "the cgroup is empty", func() bool { return os.Remove(dir) == nil }) })
		if _, err := os.Stat(filepath.Join(dir, file)); err == nil {
			pid = stage(t, name)
			write(t, dir+"/cgroup.procs", strconv.Itoa(pid))
			return pid, dir
		}
	}
	return 0, ""
}
