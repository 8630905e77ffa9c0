package why

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/proc"
)

// onRecordLock describes a wait in fcntl, whose struct flock starts with the lock's type.
func (q *investigation) onRecordLock(p *process, fd int, command, address uint64) Wait {
	class := proc.POSIX
	if command == unix.F_OFD_SETLKW {
		class = proc.OFD
	}
	lockType := p.image.bytes(address, 1)
	return q.onFileLock(p, fd, class, lockType == nil || lockType[0] == unix.F_WRLCK)
}

func (q *investigation) onFileLock(p *process, fd int, class string, exclusive bool) Wait {
	id, _, _ := proc.Identify(p.dir.Link(fd))
	wanted := proc.Lock{Class: class, Exclusive: exclusive, PID: p.pid, Inode: id.Inode, Last: math.MaxUint64}
	// The kernel's list of waiters adds the range. It names processes and not threads, so with
	// several requests to choose from, none is certain.
	var requests []proc.Lock
	for _, lock := range q.fileLocks() {
		if lock.Waiting && lock.Class == class && lock.Inode == id.Inode && lock.Exclusive == exclusive &&
			(lock.PID == p.pid || class == proc.OFD) && !slices.Contains(requests, lock) {
			requests = append(requests, lock)
		}
	}
	if len(requests) == 1 {
		wanted = requests[0]
	}
	return q.onLockRequest(opening{p.table, fd}, q.descriptors(p.table)[fd], id, wanted)
}

// onLockRequest finds who is in the way of wanted. The file's path and id may be unknown.
func (q *investigation) onLockRequest(waiter opening, path string, id proc.FileID, wanted proc.Lock) Wait {
	wait := Wait{
		Kind: kindFileLock, Object: path, Text: "waits for a lock on " + path, link: ", held by",
		state: Blocked, urgency: pressing,
	}
	blocks := func(lock proc.Lock) bool { return lock.Blocks(wanted) }
	add := func(holder Holder) {
		if holder.Name != "" && !slices.Contains(wait.Holders, holder) {
			wait.Holders = append(wait.Holders, holder)
		}
	}
	// A flock or OFD lock belongs to an open file, which whoever took it may have passed on or
	// outlived, so the descriptors are the better witness.
	for _, holder := range q.holders(path, func(o opening) bool {
		dir := q.dirOf(o.pid)
		info, _ := dir.FDInfo(o.fd)
		if o == waiter || !slices.ContainsFunc(info.Locks, blocks) {
			return false
		}
		other, _, _ := proc.Identify(dir.Link(o.fd))
		return other == id
	}) {
		add(holder)
	}
	if len(wait.Holders) == 0 || wanted.Class == proc.POSIX {
		for _, lock := range q.fileLocks() {
			if lock.PID > 0 && blocks(lock) && (wanted.Device != "" || q.isOnFile(lock, id)) {
				add(q.holder(lock.PID))
			}
		}
	}
	if len(wait.Holders) > 0 {
		wait.enders = onlyHolders
	}
	return wait
}

// isOnFile reports whether a lock with the file's inode number is on its file system too. Some
// give stat another device than they give locks, so failing that, the holder must have the file open.
func (q *investigation) isOnFile(lock proc.Lock, id proc.FileID) bool {
	if lock.Device == fmt.Sprintf("%02x:%02x", unix.Major(id.Device), unix.Minor(id.Device)) {
		return true
	}
	dir := q.dirOf(lock.PID)
	for fd, link := range q.descriptors(lock.PID) {
		if !strings.HasPrefix(link, "/") {
			continue
		}
		if other, _, _ := proc.Identify(dir.Link(fd)); other == id {
			if info, _ := dir.FDInfo(fd); slices.Contains(info.Locks, lock) {
				return true
			}
		}
	}
	return false
}

// notePolledLock looks for the reason behind a sleep. A program that tries a lock, sleeps and
// tries again is never seen to wait for it.
func (q *investigation) notePolledLock(p *process) {
	links := q.descriptors(p.table)
	for _, fd := range slices.Sorted(maps.Keys(links)) {
		if !strings.HasPrefix(links[fd], "/") {
			continue
		}
		id, fileType, _ := proc.Identify(p.dir.Link(fd))
		if fileType != unix.S_IFREG {
			continue
		}
		own, _ := p.dir.FDInfo(fd)
		for _, lock := range q.fileLocks() {
			if lock.Waiting || !lock.Exclusive || lock.Inode != id.Inode || lock.PID <= 0 || lock.PID == p.pid || slices.Contains(own.Locks, lock) || !q.isOnFile(lock, id) {
				continue
			}
			if holder := q.holder(lock.PID); holder.Name != "" {
				q.note("Pid %d has %s open, which %s has locked. It may be sleeping between tries, as SQLite does: ringtoll why -p %d",
					p.pid, links[fd], holder, holder.PID)
				return
			}
		}
	}
}
