package tally

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/profile"
)

const (
	maxObjects   = 16
	maxNameBytes = 256
	// rankWaitNS of waiting ranks an object as one more call does, so that a slow file is not
	// pushed out by busy ones.
	rankWaitNS = 10_000
)

// An object is what some of a site's calls acted on.
type object struct {
	objectID
	count, bytes, waitNS int64
	rank                 int64
	// tids holds the first few threads that used a futex.
	tids [4]int
}

// An objectID has a name, or else is a futex, whose name is not spelled out for every call.
type objectID struct {
	kind, name string
	pid        int
	address    uint64
}

// objects keeps a site's busiest objects by the space-saving method: a newcomer replaces the
// lowest in rank and starts from that rank. What the loser had counted goes to the rest of its
// kind, so that no count is too high and the sum stays right.
type objects struct {
	top, rest []object
}

func (o *objects) add(seen *object) {
	if seen.kind == "" {
		return
	}
	lowest := 0
	for i := range o.top {
		if o.top[i].objectID == seen.objectID {
			o.top[i].add(seen)
			return
		}
		if o.top[i].rank < o.top[lowest].rank {
			lowest = i
		}
	}
	if len(o.top) < maxObjects {
		lowest = len(o.top)
		o.top = append(o.top, object{})
	} else {
		o.addToRest(&o.top[lowest])
	}
	o.top[lowest] = object{objectID: seen.objectID, rank: o.top[lowest].rank}
	o.top[lowest].add(seen)
}

func (o *objects) addToRest(lost *object) {
	i := slices.IndexFunc(o.rest, func(rest object) bool { return rest.kind == lost.kind })
	if i < 0 {
		i = len(o.rest)
		o.rest = append(o.rest, object{objectID: objectID{kind: lost.kind, name: lost.name}})
	}
	o.rest[i].name = covering(o.rest[i].name, lost.name)
	o.rest[i].add(lost)
	clear(o.rest[i].tids[:])
}

// covering returns a name for two objects, or sets of them, that keeps what they share: one end of
// a connection, or a directory.
func covering(a, b string) string {
	if a == b {
		return a
	}
	if local, remote, connected := strings.Cut(a, "->"); connected {
		switch otherLocal, otherRemote, _ := strings.Cut(b, "->"); {
		case local == otherLocal && local != profile.Other:
			return local + "->" + profile.Other
		case remote == otherRemote && remote != profile.Other:
			return profile.Other + "->" + remote
		}
		return profile.Other
	}
	shared := 0
	for shared < min(len(a), len(b)) && a[shared] == b[shared] {
		shared++
	}
	return a[:strings.LastIndexByte(a[:shared], '/')+1] + profile.Other
}

func (o *objects) merge(other *objects) {
	for i := range other.top {
		o.add(&other.top[i])
	}
	for i := range other.rest {
		o.addToRest(&other.rest[i])
	}
}

func (o *object) add(other *object) {
	o.count += other.count
	o.bytes += other.bytes
	o.waitNS += other.waitNS
	o.rank += other.count + other.waitNS/rankWaitNS
	for _, tid := range other.tids {
		if free := slices.Index(o.tids[:], 0); free >= 0 && !slices.Contains(o.tids[:], tid) {
			o.tids[free] = tid
		}
	}
}

// list returns the named objects, the busiest first, and then the rest of each kind.
func (o *objects) list() (list []profile.Object) {
	slices.SortStableFunc(o.top, func(a, b object) int { return cmp.Compare(b.count, a.count) })
	for _, from := range slices.Concat(o.top, o.rest) {
		to := profile.Object{Kind: from.kind, Name: from.name, Count: from.count, Bytes: from.bytes, WaitNS: from.waitNS}
		if from.address != 0 {
			to.Name = fmt.Sprintf("%#x in %d", from.address, from.pid)
			to.Threads = len(slices.DeleteFunc(from.tids[:], func(tid int) bool { return tid == 0 }))
		}
		list = append(list, to)
	}
	return list
}

// objectOf returns what a call acted on, without a kind if that is not known.
func objectOf(t *callType, c *Call) object {
	id := objectID{kind: c.Object.Kind, name: c.Object.Name}
	switch {
	case t.base == "futex":
		return object{objectID: objectID{kind: profile.ObjectFutex, pid: c.PID, address: c.Args[0]}, tids: [4]int{c.TID}}
	case strings.HasPrefix(t.base, "mmap") && c.Args[3]&unix.MAP_ANONYMOUS != 0:
		return object{} // The kernel ignores the descriptor.
	case t.base == "connect":
		if peer := peerName(&c.Pointed); peer != "" {
			id = objectID{kind: profile.ObjectPeer, name: peer}
		}
	case t.Path >= 0 && c.Path != "":
		id = objectID{kind: profile.ObjectPath, name: pathName(t, c)}
	}
	if len(id.name) > maxNameBytes {
		id.name = "..." + strings.ToValidUTF8(id.name[len(id.name)-maxNameBytes:], "")
	}
	return object{objectID: id}
}

// pathName puts the directory before a path that is relative to a descriptor: a walk of a tree
// meets the same names in many directories.
func pathName(t *callType, c *Call) string {
	if t.FD < 0 || int32(c.Args[t.FD]) == unix.AT_FDCWD || c.Path[0] == '/' || c.Path == profile.UnreadablePath {
		return c.Path
	}
	return strings.TrimSuffix(cmp.Or(c.Object.Name, profile.UnknownDirectory), "/") + "/" + c.Path
}

// peerName spells out the start of a sockaddr, or returns "".
func peerName(raw *[32]byte) string {
	port := binary.BigEndian.Uint16(raw[2:])
	switch binary.NativeEndian.Uint16(raw[:]) {
	case unix.AF_INET:
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(raw[4:8])), port).String()
	case unix.AF_INET6:
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte(raw[8:24])), port).String()
	case unix.AF_UNIX:
		path, prefix := raw[2:], ""
		if path[0] == 0 {
			path, prefix = path[1:], "@"
		}
		path, _, whole := bytes.Cut(path, []byte{0})
		if !whole {
			return prefix + string(path) + "..."
		}
		return prefix + string(path)
	}
	return ""
}
