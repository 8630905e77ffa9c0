package descriptor

import (
	"math/bits"
	"os"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/sockets"
)

const (
	// generationSize bounds the cache, which holds two generations.
	generationSize = 1 << 16

	// The kernel lists sockets only by the table, so a target that opens them
	// without pause could keep us listing. After a burst, listing gets one part
	// in listingShare of the time.
	listingBurst = time.Second
	listingShare = 10

	// A socket that may yet bind or connect is listed again on each of its first
	// few lookups, then ever more rarely, but at least this often.
	eagerLookups    = 8
	recheckInterval = time.Second
)

// Resolver names the descriptors of live processes. It is safe for concurrent
// use, holds nothing open and needs only the right to read /proc/PID/fd.
type Resolver struct {
	mu            sync.Mutex
	recent, older map[uint64]*knownSocket // by inode, which is unique across namespaces
	paidOff       time.Time               // when the listing done so far has been earned back
}

type knownSocket struct {
	object  Object
	settled bool // its name will not change
	lookups uint
	listed  time.Time
}

// NewResolver returns a Resolver with an empty cache.
func NewResolver() *Resolver {
	return &Resolver{recent: map[uint64]*knownSocket{}}
}

// Lookup names descriptor fd of the process or thread pid as it is now. It
// reports false if the descriptor is closed, or the task gone or not ours to read.
func (r *Resolver) Lookup(pid, fd int) (Object, bool) {
	link := "/proc/" + strconv.Itoa(pid) + "/fd/" + strconv.Itoa(fd)
	text, err := os.Readlink(link)
	if err != nil {
		return Object{}, false
	}
	if inode, ok := sockets.Inode(text); ok {
		return r.socket(pid, link, inode), true
	}
	object := FromLink(text)
	if object.Kind == File && isFIFO(link) {
		object.Kind = Pipe
	}
	return object, true
}

// isFIFO uses cached attributes only, so a hung file server cannot hang us.
func isFIFO(link string) bool {
	var st unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, link, unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE, &st)
	return err == nil && st.Mode&unix.S_IFMT == unix.S_IFIFO
}

func (r *Resolver) socket(pid int, link string, inode uint64) Object {
	r.mu.Lock()
	defer r.mu.Unlock()

	known := r.recent[inode]
	if known == nil {
		if known = r.older[inode]; known == nil {
			known = unlistedSocket(sockets.Protocol(link), inode)
		}
		r.remember(inode, known)
	}
	known.lookups++
	if known.worthListing() && time.Until(r.paidOff) < listingBurst*listingShare {
		r.list(pid, inode, known)
	}
	return known.object
}

func unlistedSocket(protocol string, inode uint64) *knownSocket {
	number := ":[" + strconv.FormatUint(inode, 10) + "]"
	switch protocol {
	case TCP, UDP, Unix:
		return &knownSocket{object: Object{protocol, "socket" + number}}
	case "":
		protocol = "socket"
	}
	return &knownSocket{object: Object{Socket, protocol + number}, settled: true}
}

func (k *knownSocket) worthListing() bool {
	return !k.settled &&
		(k.lookups <= eagerLookups || bits.OnesCount(k.lookups) == 1 || time.Since(k.listed) > recheckInterval)
}

func (r *Resolver) remember(inode uint64, known *knownSocket) {
	if len(r.recent) >= generationSize {
		r.recent, r.older = map[uint64]*knownSocket{}, r.recent
	}
	r.recent[inode] = known
}

// list updates wanted, and caches its neighbours since they came for free.
func (r *Resolver) list(pid int, inode uint64, wanted *knownSocket) {
	start := time.Now()
	wanted.listed = start
	found := r.listNamespace(pid, inode, wanted)
	if !found && !sockets.InOurNamespace(pid) {
		// A socket stays in the namespace that made it, as when a service
		// manager hands a listener to an isolated service.
		r.listNamespace(os.Getpid(), inode, wanted)
	}
	if r.paidOff.Before(start) {
		r.paidOff = start
	}
	r.paidOff = r.paidOff.Add(time.Since(start) * listingShare)
}

func (r *Resolver) listNamespace(pid int, inode uint64, wanted *knownSocket) (found bool) {
	list, _ := sockets.List(pid, wanted.object.Kind) // on failure the socket keeps its number for a name
	paths := map[uint64]string{}
	for _, s := range list {
		if s.Path != "" {
			paths[s.Inode] = s.Path
		}
		for _, client := range s.Waiting {
			paths[client] = s.Path
		}
	}
	name := func(s sockets.Socket) Object {
		switch {
		case s.Protocol != Unix:
			return Endpoints(s.Protocol, s.Local, s.Remote)
		case paths[s.Inode] != "":
			return Object{Unix, paths[s.Inode]}
		case s.Peer != 0 && paths[s.Peer] != "":
			return Object{Unix, paths[s.Peer]}
		}
		return unlistedSocket(Unix, s.Inode).object
	}
	for _, s := range list {
		settled := s.State != sockets.Closed
		if s.Inode == inode {
			wanted.object, wanted.settled, found = name(s), settled, true
		} else if s.Inode != 0 && settled && r.recent[s.Inode] == nil {
			r.remember(s.Inode, &knownSocket{object: name(s), settled: true})
		}
	}
	return found
}
