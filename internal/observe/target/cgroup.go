package target

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/base/suggest"
	"github.com/ringtoll/ringtoll/internal/linux/proc"
)

// Cgroup resolves what follows --cgroup: a directory of the cgroup v2 file system, or a path
// within that file system, as /proc/PID/cgroup prints it.
func Cgroup(path string) (Target, error) {
	if path == "" {
		return Target{}, errors.New("--cgroup needs a path, such as /system.slice/nginx.service")
	}
	path = strings.TrimPrefix(path, "0::")
	if isCgroup(path) {
		return cgroupAt(path)
	}
	mount, err := cgroupMount()
	if err != nil {
		return Target{}, err
	}
	if dir := filepath.Join(mount, path); isCgroup(dir) {
		return cgroupAt(dir)
	}
	if _, err := os.Stat(path); err == nil {
		return Target{}, fmt.Errorf("%s is not a cgroup v2 directory; those are under %s", path, mount)
	}
	return Target{}, fmt.Errorf("no cgroup %s under %s; /proc/PID/cgroup shows a process's cgroup", path, mount)
}

// Unit resolves what follows --unit: a running systemd unit, where .service may be left out.
func Unit(name string) (Target, error) {
	if name == "" {
		return Target{}, errors.New("--unit needs a name, such as nginx.service")
	}
	mount, err := cgroupMount()
	if err != nil {
		return Target{}, err
	}
	dir, err := findUnit(mount, name)
	if err != nil {
		return Target{}, err
	}
	found, err := cgroupAt(dir)
	found.Name = filepath.Base(dir)
	return found, err
}

// findUnit needs no word with systemd, which names each unit's cgroup after the unit.
func findUnit(mount, name string) (string, error) {
	if !hasUnitSuffix(name) {
		name += ".service"
	}
	var matches, units []string
	// A directory that cannot be read holds no unit that could be observed.
	_ = filepath.WalkDir(mount, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && hasUnitSuffix(path) {
			// systemd puts _ before a name that could clash with one of the kernel's files.
			unit := strings.TrimPrefix(entry.Name(), "_")
			units = append(units, unit)
			if unit == name {
				matches = append(matches, path)
			}
		}
		return nil
	})
	// As with systemctl, the system's unit goes before a user's or a container's of that name.
	if i := slices.IndexFunc(matches, func(dir string) bool { return onlySlices(mount, filepath.Dir(dir)) }); i >= 0 {
		return matches[i], nil
	}
	switch len(matches) {
	case 0:
		return "", fmt.Errorf("no unit %s is running%s", name, suggest.Hint(name, units))
	case 1:
		return matches[0], nil
	}
	return "", fmt.Errorf("several units are named %s; give --cgroup one of %s", name, strings.Join(matches, ", "))
}

func hasUnitSuffix(name string) bool {
	return slices.Contains([]string{".service", ".scope", ".slice", ".socket", ".mount", ".swap"}, filepath.Ext(name))
}

func onlySlices(mount, dir string) bool {
	for dir != mount && filepath.Ext(dir) == ".slice" {
		dir = filepath.Dir(dir)
	}
	return dir == mount
}

func cgroupAt(path string) (Target, error) {
	dir, err := filepath.Abs(path)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return Target{}, fmt.Errorf("resolving cgroup: %w", err)
	}
	// Only the host's root lacks this file. The root of a container's cgroup namespace has it.
	if _, err := os.Stat(filepath.Join(dir, "cgroup.type")); errors.Is(err, fs.ErrNotExist) {
		return Target{}, errors.New("the root cgroup is the whole host: give --host, or name a cgroup beneath it")
	}
	return Target{Cgroup: dir, Name: dir}, nil
}

func isCgroup(path string) bool {
	var stat unix.Statfs_t
	// The final dot fails for anything but a directory.
	return unix.Statfs(path+"/.", &stat) == nil && stat.Type == unix.CGROUP2_SUPER_MAGIC
}

func cgroupMount() (string, error) {
	if usual := "/sys/fs/cgroup"; isCgroup(usual) {
		return usual, nil
	}
	if mount := proc.Live.CgroupMount(); mount != "" {
		return mount, nil
	}
	return "", errors.New("cgroup v2 is not mounted here; use -p PID instead")
}
