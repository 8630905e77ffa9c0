package proc

import (
	"path/filepath"
	"slices"
	"strings"
)

// A Cgroup is a directory of one hierarchy, of either version.
type Cgroup struct {
	Dir   string
	mount string
}

// Cgroups returns the task's cgroups that can freeze or throttle it: that of version 2, and
// those of version 1's cpu and freezer controllers.
func (fs FS) Cgroups(task Dir) []Cgroup {
	memberships, _ := read(task.Path("cgroup"))
	mounts, _ := read(string(fs) + "/self/mountinfo")
	return findCgroups(memberships, mounts)
}

func findCgroups(memberships, mounts string) []Cgroup {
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
	for line := range strings.Lines(mounts) {
		before, after, _ := strings.Cut(line, " - ")
		mount, source := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(source) < 3 {
			continue
		}
		matches := controller == "" && source[0] == "cgroup2" ||
			source[0] == "cgroup" && slices.Contains(strings.Split(source[2], ","), controller)
		if inside, err := filepath.Rel(mount[3], path); matches && err == nil && filepath.IsLocal(inside) {
			return Cgroup{filepath.Join(mount[4], inside), mount[4]}, true
		}
	}
	return Cgroup{}, false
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
