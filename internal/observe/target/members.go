package target

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

// Processes lists the running processes of a target that is not launched: a process and its
// descendants, parents first, or those of a cgroup and the cgroups beneath it. ringtoll itself is
// left out. The list is stale at once, so whoever attaches asks again until nothing is new.
func (t Target) Processes() ([]int, error) {
	if t.Cgroup != "" {
		return cgroupProcesses(t.Cgroup)
	}
	procs, err := procfs.AllProcs()
	if err != nil {
		return nil, fmt.Errorf("listing processes: %w", err)
	}
	children := map[int][]int{}
	for _, proc := range procs {
		if stat, err := proc.Stat(); err == nil && proc.PID != os.Getpid() && proc.PID != t.PID {
			children[stat.PPID] = append(children[stat.PPID], proc.PID)
		}
	}
	family := []int{t.PID}
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i]]...)
	}
	return family, nil
}

func cgroupProcesses(root string) (pids []int, err error) {
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil && path == root {
			return fmt.Errorf("reading cgroup: %w", err)
		}
		if err == nil && entry.IsDir() {
			// A cgroup beneath may be removed meanwhile, and a threaded one refuses the read.
			text, _ := os.ReadFile(filepath.Join(path, "cgroup.procs"))
			// A process outside this PID namespace is listed as 0.
			for _, pid := range numbers(strings.Fields(string(text))) {
				if pid != 0 && pid != os.Getpid() {
					pids = append(pids, pid)
				}
			}
		}
		return nil
	})
	return pids, err
}

// Threads lists the threads of a process, or nothing once it has gone.
func Threads(pid int) []int {
	dir, err := os.Open(fmt.Sprintf("/proc/%d/task", pid))
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	return numbers(names)
}

func numbers(words []string) (parsed []int) {
	for _, word := range words {
		if n, err := strconv.Atoi(word); err == nil {
			parsed = append(parsed, n)
		}
	}
	return parsed
}
