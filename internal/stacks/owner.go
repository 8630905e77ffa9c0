package stacks

import (
	"os"
	"runtime"
	"slices"
	"sync"

	"github.com/ringtoll/ringtoll/internal/linux/proc"
	"golang.org/x/sys/unix"
)

// An owner is the rights of a process. Whatever path it can influence is opened with no others.
type owner struct {
	uid, gid int
	groups   []int
	// mayReadAll says that it has a capability which overrides the modes of files.
	mayReadAll bool
}

const readAllCapabilities = 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_DAC_READ_SEARCH

// nobody stands in for a process of which nothing is known.
var nobody = owner{uid: 65534, gid: 65534}

var ownUserNamespace = sync.OnceValue(func() string { return proc.Dir("/proc/self").Namespace("user") })

// ownerOf returns false if the process has gone.
func ownerOf(dir proc.Dir) (owner, bool) {
	status, err := dir.Status()
	if err != nil || status.Process == 0 {
		return owner{}, false
	}
	// Capabilities in another user namespace give no rights over this one's files.
	capable := status.Capabilities&readAllCapabilities != 0 && dir.Namespace("user") == ownUserNamespace()
	return owner{status.UID, status.GID, status.Groups, capable}, true
}

// act runs open with the owner's rights, and reports whether it could take them on. If not, open
// has run with ringtoll's.
func (o *owner) act(open func()) (asOwner bool) {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var own [2]unix.CapUserData
	if o.mayReadAll || unix.Capget(&header, &own[0]) != nil {
		open()
		return o.mayReadAll
	}
	// These calls change one thread alone, unlike their namesakes in libc and package syscall.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	const switching = 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID
	asOwner = o.uid == os.Geteuid()
	if groups, err := unix.Getgroups(); err == nil && own[0].Effective&switching == switching {
		if unix.Setgroups(o.groups) == nil {
			defer unix.Setgroups(groups) //nolint:errcheck // it has just worked
		}
		gid, _ := unix.SetfsgidRetGid(o.gid)
		defer unix.Setfsgid(gid) //nolint:errcheck // it never reports a failure
		uid, _ := unix.SetfsuidRetUid(o.uid)
		defer unix.Setfsuid(uid) //nolint:errcheck // as above
		now, _ := unix.SetfsuidRetUid(o.uid)
		asOwner = now == o.uid
	}
	fewer := own
	fewer[0].Effective &^= readAllCapabilities
	if fewer != own {
		asOwner = unix.Capset(&header, &fewer[0]) == nil && asOwner
		defer unix.Capset(&header, &own[0]) //nolint:errcheck // they are still permitted
	}
	open()
	return asOwner
}

// mayRead judges by a file's mode, where the kernel cannot be asked.
func (o *owner) mayRead(file *unix.Stat_t) bool {
	switch {
	case int(file.Uid) == o.uid:
		return file.Mode&unix.S_IRUSR != 0
	case int(file.Gid) == o.gid || slices.Contains(o.groups, int(file.Gid)):
		return file.Mode&unix.S_IRGRP != 0
	}
	return file.Mode&unix.S_IROTH != 0
}
