package target

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/ringtoll/ringtoll/internal/base/suggest"
	"github.com/ringtoll/ringtoll/internal/linux/proc"
)

const (
	longestName = 15 // the kernel cuts a task's name there
	mostListed  = 8
)

// Process resolves what follows -p: a pid, or a name that only one process has.
func Process(word string) (Target, error) {
	if err := CheckProc(); err != nil {
		return Target{}, err
	}
	pid, err := strconv.Atoi(strings.TrimSpace(word))
	switch {
	case word == "":
		return Target{}, errors.New("-p needs a pid or a process's name")
	case errors.Is(err, strconv.ErrRange), err == nil && pid <= 0:
		return Target{}, fmt.Errorf("%s is not a pid", word)
	case err != nil && isPIDList(word):
		return Target{}, errors.New("-p takes one process; give their common parent, or use --cgroup")
	case err != nil:
		if pid, err = findByName(word); err != nil {
			return Target{}, err
		}
	}
	return byPID(pid)
}

func isPIDList(word string) bool { return strings.Trim(word, "0123456789, \n") == "" }

func byPID(pid int) (Target, error) {
	stat, err := proc.Live.Process(pid).Stat()
	if err != nil {
		return Target{}, explainUnreadable(pid, err)
	}
	status, err := proc.Live.Process(pid).Status()
	if err != nil {
		return Target{}, explainUnreadable(pid, err)
	}
	switch {
	case stat.Kernel:
		return Target{}, fmt.Errorf("%d (%s) is a kernel thread, which never runs in user space", pid, stat.Name)
	case status.Process != pid:
		return Target{}, fmt.Errorf("%d (%s) is a thread of process %d; use -p %[3]d", pid, stat.Name, status.Process)
	case stat.Zombie():
		return Target{}, fmt.Errorf("%d (%s) is a zombie: it has ended, and its parent %d has not collected its status",
			pid, stat.Name, stat.Parent)
	case pid == os.Getpid():
		return Target{}, fmt.Errorf("%d is ringtoll itself", pid)
	}
	return Target{PID: pid, Name: stat.Name}, nil
}

// CheckProc refuses a /proc that is missing or belongs to another PID namespace, where each pid
// would lead to another process's figures.
func CheckProc() error {
	if !proc.Live.IsOurs() {
		return errors.New("/proc is not mounted for this PID namespace; run `mount -t proc proc /proc`, or give unshare --mount-proc")
	}
	return nil
}

func explainUnreadable(pid int, err error) error {
	if errors.Is(err, fs.ErrPermission) || exists(pid) {
		return fmt.Errorf("/proc hides process %d from this user; run as its owner or as root", pid)
	}
	return fmt.Errorf("no process has pid %d", pid)
}

func findByName(name string) (int, error) {
	pids, err := proc.Live.PIDs()
	if err != nil {
		return 0, fmt.Errorf("listing processes: %w", err)
	}
	var live, dead []int
	var others []string
	for _, pid := range pids {
		stat, err := proc.Live.Process(pid).Stat()
		switch {
		case err != nil || pid == os.Getpid():
		case !isNamed(pid, stat.Name, name):
			others = append(others, stat.Name)
		case stat.Zombie():
			dead = append(dead, pid)
		default:
			live = append(live, pid)
		}
	}
	if len(live) == 0 {
		live = dead
	}
	switch len(live) {
	case 0:
		slices.Sort(others)
		return 0, fmt.Errorf("no process is named %q%s", name, suggest.Hint(name, slices.Compact(others)))
	case 1:
		return live[0], nil
	}
	return 0, fmt.Errorf("%d processes are named %q (%s); give one pid, or use --unit or --cgroup for all of a service",
		len(live), name, listPIDs(live))
}

func isNamed(pid int, comm, name string) bool {
	if len(name) <= longestName || comm != name[:longestName] {
		return comm == name
	}
	// Only the arguments hold the rest of a long name: the first, or the second for a script.
	args := proc.Live.Process(pid).Arguments()
	return slices.ContainsFunc(args[:min(2, len(args))], func(arg string) bool { return filepath.Base(arg) == name })
}

func listPIDs(pids []int) string {
	slices.Sort(pids)
	var words []string
	for _, pid := range pids[:min(mostListed, len(pids))] {
		words = append(words, strconv.Itoa(pid))
	}
	if len(pids) > mostListed {
		words = append(words, "...")
	}
	return strings.Join(words, ", ")
}

func exists(pid int) bool {
	return pid <= math.MaxInt32 && !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)
}
