package proc

import (
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A Cgroup is a directory of one hierarchy, of either version.
type Cgroup struct {
	Dir string
	// Controller is that of a hierarchy of version 1, and empty for version 2.
	Controller string
	mount      string
}

// Cgroups returns the task's cgroups that can freeze or throttle it: that of version 2, and
// those of version 1's cpu and freezer controllers.
func (fs FS) Cgroups(task Dir) []Cgroup {
	memberships, _ := read(task.Path("cgroup"))
	mounts, _ := read(string(fs) + "/self/mountinfo")
	return FindCgroups(memberships, mounts)
}

// CgroupPath returns that of a task's cgroup of version 2, or "".
func (d Dir) CgroupPath() string {
	memberships, _ := read(d.Path("cgroup"))
	_, path, _ := strings.Cut("\n"+memberships, "\n0::")
	path, _, _ = strings.Cut(path, "\n")
	return path
}

// CgroupMount returns where version 2 is mounted, or "".
func (fs FS) CgroupMount() string {
	mounts, _ := read(string(fs) + "/self/mountinfo")
	for mount := range cgroupMounts(mounts, "") {
		return mount.point
	}
	return ""
}

// ForCPU picks the one among a task's cgroups that its CPU quota is set on or above.
func ForCPU(groups []Cgroup) (Cgroup, bool) {
	for _, controller := range []string{"cpu", ""} {
		if i := slices.IndexFunc(groups, func(g Cgroup) bool { return g.Controller == controller }); i >= 0 {
			return groups[i], true
		}
	}
	return Cgroup{}, false
}

// FindCgroups is FS.Cgroups, from the texts of a task's cgroup file and of mountinfo.
func FindCgroups(memberships, mounts string) []Cgroup {
	var groups []Cgroup
	for line := range strings.Lines(memberships) {
		f := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		if len(f) != 3 {
			continue
		}
		for controller := range strings.SplitSeq(f[1], ",") {
			if controller != "" && controller != "cpu" && controller != "freezer" {
				continue
			}
			if group, ok := locate(mounts, controller, f[2]); ok {
				groups = append(groups, group)
			}
		}
	}
	return groups
}

// locate finds a mount that shows path in the hierarchy of controller, where "" is version 2.
func locate(mounts, controller, path string) (Cgroup, bool) {
	if strings.HasPrefix(path, "/..") { // outside our cgroup namespace
		return Cgroup{}, false
	}
	for mount := range cgroupMounts(mounts, controller) {
		// In a container, the mount's root may be the container's own cgroup.
		if inside, err := filepath.Rel(mount.root, path); err == nil && filepath.IsLocal(inside) {
			return Cgroup{filepath.Join(mount.point, inside), controller, mount.point}, true
		}
	}
	return Cgroup{}, false
}

// A cgroupMount shows a hierarchy from its cgroup root downward, at a point in the file system.
type cgroupMount struct{ root, point string }

func cgroupMounts(mounts, controller string) iter.Seq[cgroupMount] {
	return func(yield func(cgroupMount) bool) {
		for line := range strings.Lines(mounts) {
			before, after, _ := strings.Cut(line, " - ")
			mount, source := strings.Fields(before), strings.Fields(after)
			if len(mount) < 5 || len(source) < 3 {
				continue
			}
			matches := controller == "" && source[0] == "cgroup2" ||
				source[0] == "cgroup" && slices.Contains(strings.Split(source[2], ","), controller)
			if matches && !yield(cgroupMount{mount[3], filepath.Clean(mount[4])}) {
				return
			}
		}
	}
}

// Lineage returns g and its visible ancestors, innermost first.
func (g Cgroup) Lineage() []Cgroup {
	lineage := []Cgroup{g}
	for g.Dir != g.mount && g.Dir != filepath.Dir(g.Dir) {
		g.Dir = filepath.Dir(g.Dir)
		lineage = append(lineage, g)
	}
	return lineage
}

// Freezer returns the file through which g itself was told to freeze, and the word that thaws
// it. Both are empty if it was not.
func (g Cgroup) Freezer() (file, thaw string) {
	if text, _ := read(g.Dir + "/cgroup.freeze"); text == "1\n" {
		return g.Dir + "/cgroup.freeze", "0"
	}
	if text, _ := read(g.Dir + "/freezer.self_freezing"); text == "1\n" {
		return g.Dir + "/freezer.state", "THAWED"
	}
	return "", ""
}

// Throttlings counts the periods in which g used up its CPU quota.
func (g Cgroup) Throttlings() uint64 {
	text, _ := read(g.Dir + "/cpu.stat")
	return unsigned(field(text, "nr_throttled"), 10)
}

// Throttled returns for how long g's own quota has held it back, and false if it has no CPU controller.
func (g Cgroup) Throttled() (time.Duration, bool) {
	text, _ := read(g.Dir + "/cpu.stat")
	if us := field(text, "throttled_usec"); us != "" {
		return time.Duration(integer(us)) * time.Microsecond, true
	}
	ns := field(text, "throttled_time")
	return time.Duration(integer(ns)), ns != ""
}

// Quota returns how many CPUs' worth of time g may use, or 0 if it has no limit.
func (g Cgroup) Quota() float64 {
	text, err := read(g.Dir + "/cpu.max")
	if err != nil {
		quota, _ := read(g.Dir + "/cpu.cfs_quota_us")
		period, _ := read(g.Dir + "/cpu.cfs_period_us")
		text = quota + period
	}
	if f := strings.Fields(text); len(f) == 2 && integer(f[0]) > 0 && integer(f[1]) > 0 {
		return float64(integer(f[0])) / float64(integer(f[1]))
	}
	return 0
}
