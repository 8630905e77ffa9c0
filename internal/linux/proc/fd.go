package proc

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Descriptors returns the link text of each open descriptor, by number.
func (d Dir) Descriptors() (map[int]string, error) {
	dir, err := os.Open(d.Path("fd"))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	texts, errs, dirFD := make([]string, len(names)), make([]error, len(names)), int(dir.Fd())
	InParallel(names, func(i int, name string) {
		var buffer [unix.PathMax]byte
		n, err := unix.Readlinkat(dirFD, name, buffer[:])
		texts[i], errs[i] = string(buffer[:max(n, 0)]), err
	})
	links := make(map[int]string, len(names))
	for i, name := range names {
		if os.IsPermission(errs[i]) {
			return nil, errs[i]
		}
		if errs[i] == nil {
			links[integer(name)] = texts[i]
		}
	}
	return links, err
}

// Link returns the path of a descriptor's link.
func (d Dir) Link(fd int) string { return d.Path("fd/" + strconv.Itoa(fd)) }

// FileID tells one file from another.
type FileID struct{ Device, Inode uint64 }

// Identify returns the identity and the S_IFMT type of the file at path. It asks for cached
// attributes only, so a file server that hangs the target does not hang the caller.
func Identify(path string) (id FileID, fileType uint16, err error) {
	var st unix.Statx_t
	err = unix.Statx(unix.AT_FDCWD, path, unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE|unix.STATX_INO, &st)
	return FileID{unix.Mkdev(st.Dev_major, st.Dev_minor), st.Ino}, st.Mode & unix.S_IFMT, err
}

// FDInfo is what the kernel says about one open descriptor.
type FDInfo struct {
	Readable, Writable bool
	// Locks are those held through it.
	Locks []Lock
	// Watched are the members of an epoll set.
	Watched []Watch
	// PID is the process that a pidfd stands for.
	PID int
}

// A Watch is a descriptor and the poll events awaited on it.
type Watch struct {
	FD     int
	Events uint32
}

// FDInfo reads a descriptor's fdinfo file.
func (d Dir) FDInfo(fd int) (FDInfo, error) {
	text, err := read(d.Path("fdinfo/" + strconv.Itoa(fd)))
	if err != nil {
		return FDInfo{}, err
	}
	return parseFDInfo(text), nil
}

func parseFDInfo(text string) FDInfo {
	var info FDInfo
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(line, ":")
		f := strings.Fields(value)
		switch {
		case len(f) == 0:
		case key == "flags":
			if flags := unsigned(f[0], 8); flags&unix.O_PATH == 0 {
				info.Readable = flags&unix.O_ACCMODE != unix.O_WRONLY
				info.Writable = flags&unix.O_ACCMODE != unix.O_RDONLY
			}
		case key == "lock":
			info.Locks = append(info.Locks, parseLocks(value)...)
		case key == "tfd" && len(f) >= 3:
			info.Watched = append(info.Watched, Watch{integer(f[0]), uint32(unsigned(f[2], 16))})
		case key == "Pid":
			info.PID = integer(f[0])
		}
	}
	return info
}

// DescriptorLimit returns the number that every new descriptor must be below, or 0 if it is unknown.
func (d Dir) DescriptorLimit() int {
	text, _ := read(d.Path("limits"))
	soft, _, _ := strings.Cut(field(text, "Max open files"), " ")
	return integer(soft)
}

// ShareDescriptors reports whether two live tasks have one table of them. It fails on a kernel
// without kcmp, and under some containers' filters.
func ShareDescriptors(a, b int) (bool, error) {
	const compareFiles = 2
	order, _, errno := unix.Syscall6(unix.SYS_KCMP, uintptr(a), uintptr(b), compareFiles, 0, 0, 0)
	if errno != 0 {
		return false, errno
	}
	return order == 0, nil
}
