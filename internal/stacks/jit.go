package stacks

import (
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/proc"
	"github.com/ringtoll/ringtoll/internal/stacks/perfmap"
)

// A jit is the generated code of one process.
type jit struct {
	pid       int
	parent    *jit // the process that it was forked from, whose code it inherited
	locations map[uint64]*location

	root    *root
	mapPath string
	owner   uint32
	born    int64 // in seconds since 1970; 0 if the process was dead when first asked
	file    *os.File
	names   map[uint64]string // "" for an address that was looked for in vain
}

const maxMapFiles = 256 // held open; the others are opened by name when they are read

func (s *Space) jitLocation(addr uint64) *location {
	r, j := s.resolver, s.jit
	if known := j.locations[addr]; known != nil {
		return known
	}
	if r.jitLocations == maxJITLocations {
		r.warn("there were over %d addresses in generated code: later ones are not named", maxJITLocations)
		addr = 0
		if known := j.locations[addr]; known != nil {
			return known
		}
	} else {
		r.jitLocations++
	}
	if j.locations == nil {
		j.locations = map[uint64]*location{}
		for p := j; p != nil && p.mapPath == ""; p = p.parent {
			p.identify(s.root)
		}
	}
	// The runtime or its container may remove the file when the process ends.
	if j.file == nil && len(r.jits) < maxMapFiles && len(j.locations)&(len(j.locations)-1) == 0 {
		if j.file = j.open(); j.file != nil {
			r.jits = append(r.jits, j)
		}
	}
	j.locations[addr] = r.addLocation(&location{jit: j, addr: addr})
	return j.locations[addr]
}

// identify learns what the process calls itself in its own PID namespace, and whose it is.
func (j *jit) identify(in *root) {
	id, dir := j.pid, proc.Live.Process(j.pid)
	// For a dead process, the defaults are the best guess.
	if status, _ := dir.Status(); len(status.ProcessIDs) > 0 {
		id, j.owner, j.born = status.ProcessIDs[len(status.ProcessIDs)-1], uint32(status.UID), startTime(dir)
	}
	j.root, j.mapPath = in, fmt.Sprintf("/tmp/perf-%d.map", id)
}

func startTime(dir proc.Dir) int64 {
	stat, err := dir.Stat()
	var now, up unix.Timespec
	if err != nil || unix.ClockGettime(unix.CLOCK_REALTIME, &now) != nil || unix.ClockGettime(unix.CLOCK_BOOTTIME, &up) != nil {
		return 0
	}
	return now.Sec - up.Sec + int64(time.Duration(stat.Started)*proc.Tick/time.Second)
}

// open returns the process's map, unless it was left by an earlier process or by another user.
func (j *jit) open() *os.File {
	const slack = 3 // seconds, for the rounding in startTime
	h, err := j.root.find(j.mapPath)
	if err != nil {
		return nil
	}
	defer h.close()
	if j.born != 0 && (h.stat.Mtim.Sec < j.born-slack || h.stat.Uid != j.owner && h.stat.Uid != 0) {
		return nil
	}
	f, _ := h.open() // nil if it is unreadable
	return f
}

// name returns what the map calls the code at addr. One pass names every address met so far.
func (j *jit) name(addr uint64) string {
	if name, done := j.names[addr]; done {
		return name
	}
	addrs := slices.Collect(maps.Keys(j.locations))
	j.names = make(map[uint64]string, len(addrs))
	for _, a := range addrs {
		j.names[a] = ""
	}
	j.readMap(addrs, j.names)
	return j.names[addr]
}

func (j *jit) readMap(addrs []uint64, names map[uint64]string) {
	if j.parent != nil {
		j.parent.readMap(addrs, names)
	}
	f := j.file
	if f == nil {
		if f = j.open(); f == nil {
			return
		}
		defer f.Close()
	}
	maps.Copy(names, perfmap.Lookup(io.NewSectionReader(f, 0, math.MaxInt64), addrs))
}
