package proc

import (
	"math"
	"slices"
	"strings"
)

// The classes of Lock that a thread can wait for.
const (
	Flock = "FLOCK"
	POSIX = "POSIX"
	OFD   = "OFDLCK"
)

// A Lock is a file lock, held or asked for.
type Lock struct {
	Class              string
	Waiting, Exclusive bool
	// PID is -1 for an OFD lock. A flock outlives the process named here if another inherited it.
	PID int
	// Device is spelled "fd:01". On btrfs and overlayfs it is not the one that stat gives.
	Device      string
	Inode       uint64
	First, Last uint64
}

// Locks lists the file locks that are held or awaited.
func (fs FS) Locks() ([]Lock, error) {
	text, err := read(string(fs) + "/locks")
	return parseLocks(text), err
}

// parseLocks reads lines such as "3: -> POSIX ADVISORY WRITE 812 fd:01:1234 0 EOF".
func parseLocks(text string) []Lock {
	var locks []Lock
	for line := range strings.Lines(text) {
		f := strings.Fields(line)
		waiting := len(f) > 1 && f[1] == "->"
		if waiting {
			f = slices.Delete(f, 1, 2)
		}
		if len(f) != 8 || !strings.Contains(f[5], ":") {
			continue
		}
		colon := strings.LastIndexByte(f[5], ':')
		lock := Lock{
			Class: f[1], Waiting: waiting, Exclusive: f[3] == "WRITE", PID: integer(f[4]),
			Device: f[5][:colon], Inode: unsigned(f[5][colon+1:], 10),
			First: unsigned(f[6], 10), Last: unsigned(f[7], 10),
		}
		if f[7] == "EOF" {
			lock.Last = math.MaxUint64
		}
		locks = append(locks, lock)
	}
	return locks
}

// Blocks reports whether the held lock l stands in the way of wanted. An empty Device in
// wanted matches any.
func (l Lock) Blocks(wanted Lock) bool {
	sameFile := l.Inode == wanted.Inode && (wanted.Device == "" || l.Device == wanted.Device)
	sameFamily := l.Class == wanted.Class || l.Class == POSIX && wanted.Class == OFD || l.Class == OFD && wanted.Class == POSIX
	sameOwner := l.Class == POSIX && wanted.Class == POSIX && l.PID == wanted.PID
	overlap := l.First <= wanted.Last && wanted.First <= l.Last
	return !l.Waiting && sameFile && sameFamily && !sameOwner && overlap && (l.Exclusive || wanted.Exclusive)
}
