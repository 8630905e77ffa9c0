package target

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

// A Throttle measures how long a CPU quota has held the target's cgroup back.
type Throttle struct {
	statistics string
	before     int64
}

// WatchThrottle starts measuring. It returns nil if the cgroup has no CPU controller in sight.
func (t Target) WatchThrottle() *Throttle {
	for _, dir := range t.cpuCgroups() {
		statistics := filepath.Join(dir, "cpu.stat")
		if before, ok := throttledNS(statistics); ok {
			return &Throttle{statistics, before}
		}
	}
	return nil
}

// Since returns the nanoseconds since WatchThrottle, or nil if they cannot be known.
func (t *Throttle) Since() *int64 {
	if t == nil {
		return nil
	}
	now, ok := throttledNS(t.statistics)
	if !ok {
		return nil
	}
	return new(now - t.before)
}

// cpuCgroups lists the directories that may hold the target's quota, in either cgroup version.
func (t Target) cpuCgroups() (dirs []string) {
	if t.Cgroup != "" {
		return []string{t.Cgroup}
	}
	pid := t.PID
	if t.Launched() {
		pid = os.Getpid()
	}
	process, err := procfs.NewProc(pid)
	if err != nil {
		return nil
	}
	cgroups, _ := process.Cgroups()
	for _, cgroup := range cgroups {
		if slices.Contains(cgroup.Controllers, "cpu") {
			dirs = append(dirs, filepath.Join("/sys/fs/cgroup/cpu", cgroup.Path))
		} else if mount, err := cgroupMount(); err == nil && cgroup.HierarchyID == 0 {
			dirs = append(dirs, filepath.Join(mount, cgroup.Path))
		}
	}
	return dirs
}

func throttledNS(statistics string) (int64, bool) {
	data, _ := os.ReadFile(statistics)
	for line := range strings.Lines(string(data)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		n, err := strconv.ParseInt(value, 10, 64)
		switch key {
		case "throttled_usec":
			return n * 1000, err == nil
		case "throttled_time":
			return n, err == nil
		}
	}
	return 0, false
}
