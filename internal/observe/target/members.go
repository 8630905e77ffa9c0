package target

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/ringtoll/ringtoll/internal/linux/proc"
)

// Processes lists the running processes of a target that is not launched: a process and its
// descendants, parents first, or those of a cgroup and the cgroups beneath it. ringtoll itself is
// left out. The list is stale at once, so whoever attaches asks again until nothing is new.
func (t Target) Processes() ([]int, error) {
	if t.Cgroup != "" {
		return cgroupProcesses(t.Cgroup)
	}
	pids, err := proc.Live.PIDs()
	if err != nil {
		return nil, fmt.Errorf("listing processes: %w", err)
	}
	family, children := t.PIDs(), map[int][]int{}
	for _, pid := range pids {
		if stat, err := proc.Live.Process(pid).Stat(); err == nil && pid != os.Getpid() && !slices.Contains(family, pid) {
			children[stat.Parent] = append(children[stat.Parent], pid)
		}
	}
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
			for word := range strings.FieldsSeq(string(text)) {
				if pid, _ := strconv.Atoi(word); pid != 0 && pid != os.Getpid() {
					pids = append(pids, pid)
				}
			}
		}
		return nil
	})
	return pids, err
}
