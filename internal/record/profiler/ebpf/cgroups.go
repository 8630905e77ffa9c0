package ebpf

import (
	"cmp"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/ringtoll/ringtoll/internal/linux/proc"
	"golang.org/x/sys/unix"
)

// cgroupNames turns the kernel's ids into paths. An id is the inode of the cgroup's directory.
type cgroupNames struct {
	paths    map[uint64]string
	nextWalk time.Time
}

func (c *cgroupNames) path(id uint64) string {
	const mostRemembered, restFactor = 1 << 14, 20
	if path, known := c.paths[id]; known || id == 0 || time.Now().Before(c.nextWalk) {
		return path
	}
	if c.paths == nil || len(c.paths) > mostRemembered {
		c.paths = map[uint64]string{}
	}
	began, mount := time.Now(), proc.Live.CgroupMount()
	c.paths[id] = "" // unless it is still there, and within ringtoll's cgroup namespace
	_ = filepath.WalkDir(mount, func(dir string, entry fs.DirEntry, err error) error {
		var st unix.Stat_t
		if err == nil && entry.IsDir() && unix.Stat(dir, &st) == nil {
			c.paths[st.Ino] = cmp.Or(strings.TrimPrefix(dir, mount), "/")
		}
		return nil
	})
	c.nextWalk = began.Add(restFactor * time.Since(began))
	return c.paths[id]
}
