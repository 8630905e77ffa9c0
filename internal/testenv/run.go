package testenv

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// A Result is how a command ended. Status is 128+N after signal N.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Run runs cmd to its end.
func Run(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatalf("%s: %v", cmd, err)
	}
	result := Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		result.Status = 128 + int(status.Signal())
	}
	return result
}

// Start starts cmd in a process group of its own, which is killed when the test ends.
func Start(t testing.TB, cmd *exec.Cmd) *exec.Cmd {
	t.Helper()
	attributes(cmd).Setpgid = true
	if err := cmd.Start(); err != nil {
		t.Fatalf("%s: %v", cmd, err)
	}
	t.Cleanup(func() {
		// Both fail, harmlessly, when the test has already waited for the command.
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	})
	return cmd
}

const nobody = 65534

// AsUser makes cmd run without privileges, as "nobody" when the tests run as root.
func AsUser(cmd *exec.Cmd) *exec.Cmd {
	if os.Geteuid() == 0 {
		attributes(cmd).Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		if cmd.Dir == "" {
			cmd.Dir = "/"
		}
	}
	return cmd
}

func attributes(cmd *exec.Cmd) *syscall.SysProcAttr {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	return cmd.SysProcAttr
}

// OpenDir is t.TempDir for a directory that a command run by AsUser can use too.
func OpenDir(t testing.TB) string {
	t.Helper()
	dir, err := openDir()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func openDir() (string, error) {
	dir, err := os.MkdirTemp("", "ringtoll-test-")
	if err != nil {
		return "", err
	}
	return dir, os.Chmod(dir, 0o777)
}
