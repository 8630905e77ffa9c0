package target

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// The statuses that a shell gives a command that never started.
const (
	statusCannotRun = 126
	statusNotFound  = 127
)

type launchError struct {
	program string
	cause   error
	status  int
}

func (e launchError) Error() string   { return fmt.Sprintf("cannot run %q: %v", e.program, e.cause) }
func (e launchError) Unwrap() error   { return e.cause }
func (e launchError) ExitStatus() int { return e.status }

// Launch starts command as a child of the calling thread and returns once its execve has
// succeeded. The caller waits for it. attr may be nil.
//
// The command gets the descriptors, environment, limits and signal mask that ringtoll was started
// with, but for the signals that the Go runtime takes over before any code of ours runs: it
// unblocks those that end a program, and forgets that any but SIGHUP, SIGINT and the job control
// signals were ignored. Those stay ignored unless signal.Notify was called for them earlier.
//
// Errors have an ExitStatus method: 127 for a program that was not found and 126 for one that
// cannot run.
func Launch(command []string, attr *syscall.SysProcAttr) (pid int, err error) {
	path, args, err := ExecArgs(command)
	if err != nil {
		return 0, err
	}
	pid, err = syscall.ForkExec(path, args, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: attr})
	if err != nil {
		return 0, ExecError(command[0], err)
	}
	return pid, nil
}

// ExecArgs returns what a shell would give execve for command. Its errors are those of Launch.
func ExecArgs(command []string) (path string, args []string, err error) {
	if path, err = LookPath(command[0]); err == nil && isBareScript(path) {
		return "/bin/sh", append([]string{"sh", path}, command[1:]...), nil
	}
	return path, command, err
}

// ExecError returns Launch's error for a program that was found, but whose execve failed.
func ExecError(program string, err error) error {
	if errors.Is(err, syscall.ENOENT) {
		return launchError{program, errors.New("the interpreter or loader that it names does not exist"), statusNotFound}
	}
	return launchError{program, err, statusCannotRun}
}

// LookPath finds a program as a shell does. Its errors are those of Launch.
func LookPath(program string) (string, error) {
	path, err := exec.LookPath(program)
	if err == nil || errors.Is(err, exec.ErrDot) {
		return path, nil
	}
	if strings.Contains(program, "/") {
		var errno syscall.Errno
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return "", launchError{program, syscall.ENOENT, statusNotFound}
		case errors.As(err, &errno):
			return "", launchError{program, errno, statusCannotRun}
		}
		return "", launchError{program, fs.ErrPermission, statusCannotRun}
	}
	for _, dir := range searchPath() {
		candidate := filepath.Join(dir, program)
		if !isFile(candidate) {
			continue
		}
		if unix.Access(candidate, unix.X_OK) != nil {
			return "", launchError{candidate, fs.ErrPermission, statusCannotRun}
		}
		return candidate, nil
	}
	cause := errors.New("command not found")
	if isFile(program) {
		cause = fmt.Errorf("%w; for the file in this directory, write ./%s", cause, program)
	}
	return "", launchError{program, cause, statusNotFound}
}

func searchPath() []string {
	if path, set := os.LookupEnv("PATH"); set {
		return filepath.SplitList(path)
	}
	return []string{"/bin", "/usr/bin"}
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// isBareScript reports a text file without #!, which the kernel refuses and shells hand to sh.
func isBareScript(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head := make([]byte, 128)
	n, _ := file.Read(head)
	return !bytes.HasPrefix(head, []byte("#!")) && bytes.IndexByte(head[:n], 0) < 0
}

// Status returns how a command ended as a shell would give it: 128+N after signal N.
func Status(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
