package stacks

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"regexp"
	"slices"
	"time"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// net/http's client dials, writes and reads in goroutines of its own, while the user's goroutine
// waits in a round trip. Which one waited cannot be told by the time that a sample is read. So such
// a stack ends in a location that stands for the callers of its server: it has their frames while
// all that were ever seen agree on the line, and loses them, also for earlier samples, once two differ.
type httpCallers struct {
	byServer map[string]*callerSet
	// sole is for a sample whose server could not be read. It has frames while there is only one.
	sole *location
	// recent spares most samples the reading of their connection. It is soon forgotten, since
	// the address may come to be another's.
	recent      map[uint64]*callerSet
	recentUntil time.Time
	// paidOff is when the time spent on listing goroutines has been earned back.
	paidOff, nextListing time.Time
	listings             int
}

type callerSet struct {
	location *location
	seen     map[ID]bool
	divided  bool
}

const (
	maxServers, maxCallerStacks = 256, 256
	// After a burst, listing goroutines gets one part in listingShare of the time.
	listingBurst, listingShare = 20 * time.Millisecond, 200
	listingRest                = 10 * time.Millisecond
	// The first few are not charged: they read the program's tables, and may come before any request.
	freeListings   = 8
	recentSpan     = 100 * time.Millisecond
	longestListing = 20 * time.Millisecond
)

func (r *Resolver) newCallersLocation() *location {
	return r.addLocation(&location{frames: []profile.Frame{}, language: "go"})
}

// withHTTPCaller completes the stack that has just been walked, if it is one of the client's.
func (s *Space) withHTTPCaller(id ID, copied []byte) ID {
	r := s.resolver
	arguments := r.walker.arguments
	if arguments[awaitsResponse]|arguments[servesConnection]|arguments[dialsConnection] == 0 {
		return id
	}
	p := s.goState()
	c := &p.callers
	if c.sole == nil {
		c.sole, c.byServer, c.recent = r.newCallersLocation(), map[string]*callerSet{}, map[uint64]*callerSet{}
	}
	if p.listing && arguments[awaitsResponse] == 0 {
		return id
	}
	began := time.Now()
	if began.After(c.recentUntil) {
		clear(c.recent)
		c.recentUntil = began.Add(recentSpan)
	}
	set := s.callersOf(&arguments, copied)
	if arguments[awaitsResponse] != 0 {
		c.addCaller(r, set, id)
		return id
	}
	callers := c.sole
	if set != nil {
		if callers = set.location; set.divided {
			return id
		}
	}
	if began.After(c.nextListing) && c.paidOff.Sub(began) < listingBurst*listingShare {
		// The walks of the waiting goroutines lead back here. Without them, there is merely no line.
		_, _, _ = s.Goroutines(began.Add(longestListing))
		if c.paidOff.Before(began) {
			c.paidOff = began
		}
		if c.listings++; c.listings > freeListings {
			c.paidOff = c.paidOff.Add(time.Since(began) * listingShare)
		}
		c.nextListing = time.Now().Add(listingRest)
	}
	w := &r.walker // whose buffer is free again
	w.stack = binary.LittleEndian.AppendUint32(append(w.stack[:0], r.stacks[id]...), callers.index)
	id, _ = r.intern(w.stack)
	return id
}

// callersOf returns the set for the server that a goroutine deals with, or nil.
func (s *Space) callersOf(arguments *[goRoles]uint64, stack []byte) *callerSet {
	c, memory := &s.golang.callers, processMemory(s.pid)
	object := cmp.Or(arguments[awaitsResponse], arguments[servesConnection], arguments[dialsConnection])
	dialling := object == arguments[dialsConnection]
	// One caller that is put with the wrong server would divide that server's for good.
	isCaller := arguments[awaitsResponse] != 0
	if set := c.recent[object]; set != nil && !isCaller && (!dialling || len(c.byServer) == 1) {
		return set
	}
	var server string
	if dialling {
		server = serverOfDial(memory, object, stack)
	} else {
		server = serverOfConnection(memory, object)
	}
	if server != "" && c.byServer[server] == nil && len(c.byServer) < maxServers {
		c.byServer[server] = &callerSet{location: s.resolver.newCallersLocation(), seen: map[ID]bool{}}
		c.sole.frames = []profile.Frame{}
	}
	c.recent[object] = c.byServer[server]
	return c.byServer[server]
}

// addCaller takes note of a stack that is in a round trip to a server.
func (c *httpCallers) addCaller(r *Resolver, set *callerSet, id ID) {
	if set == nil || set.divided || set.seen[id] {
		return
	}
	frames := r.Frames(id)
	from := slices.IndexFunc(frames, func(f profile.Frame) bool { return goRoleOf[f.Function] == awaitsResponse })
	frames = frames[max(from, 0):]
	own := slices.IndexFunc(frames, func(f profile.Frame) bool { return f.Origin == profile.OriginOwn })
	if own < 0 && (len(frames) == 0 || frames[len(frames)-1].Function != "runtime.goexit") {
		return // it was cut short, and says nothing
	}
	set.seen[id] = true
	switch agreed := set.location.frames; {
	case own < 0, len(set.seen) > maxCallerStacks, len(agreed) > 0 && agreed[len(agreed)-1] != frames[own]:
		set.divided, set.seen, set.location.frames = true, nil, []profile.Frame{}
	case len(agreed) == 0:
		set.location.frames = frames[:own+1]
	}
	if len(c.byServer) == 1 {
		c.sole.frames = set.location.frames
	}
}

// serverOfConnection returns the host and port in an http.persistConn, or "".
func serverOfConnection(memory io.ReaderAt, conn uint64) string {
	const schemeAt = 40 // past its HTTP/2 side, its transport and its proxy
	server, _ := serverAt(memory, conn+schemeAt)
	return server
}

// serverOfDial does so for an http.wantConn. That is soon freed, so it counts only while it has the
// string that was on the dialler's stack.
func serverOfDial(memory io.ReaderAt, wanted uint64, stack []byte) string {
	const schemeAt = 8 // past its proxy
	server, text := serverAt(memory, wanted+schemeAt)
	if len(stack) > 0 && !bytes.Contains(stack, binary.LittleEndian.AppendUint64(nil, text)) {
		return ""
	}
	return server
}

var hostAndPort = regexp.MustCompile(`^[\w.:%\[\]-]+:\d+$`)

// serverAt reads two strings, a scheme and a server. It returns the second and its address.
func serverAt(memory io.ReaderAt, addr uint64) (server string, text uint64) {
	const longest = 260
	b := bytesAt(memory, addr, 4*wordSize)
	if b == nil {
		return "", 0
	}
	scheme, text, length := wordIn(b, wordSize), wordIn(b, 2*wordSize), wordIn(b, 3*wordSize)
	if scheme != uint64(len("http")) && scheme != uint64(len("https")) || length > longest {
		return "", 0
	}
	if name := bytesAt(memory, text, length); hostAndPort.Match(name) {
		return string(name), text
	}
	return "", 0
}
