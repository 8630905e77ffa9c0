package stacks

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/ringtoll/ringtoll/internal/linux/proc"
	"github.com/ringtoll/ringtoll/internal/stacks/perfmap"
	"golang.org/x/sys/unix"
)

// A jit is the generated code of one process.
type jit struct {
	resolver  *Resolver
	pid       int
	parent    *jit // the process that it was forked from, whose code it inherited
	locations map[uint64]*location

	view    view
	mapPath string
	born    int64 // in seconds since 1970; 0 if the process was dead when first asked
	names   map[uint64]string
	// settled says that the map was read when names were wanted, and no address has come since.
	settled bool
}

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
		j.locations, j.names = map[uint64]*location{}, map[uint64]string{}
		r.jits = append(r.jits, j)
		for p := j; p != nil && p.mapPath == ""; p = p.parent {
			p.identify(s.view())
		}
	}
	r.unnamed[j], j.settled = true, false
	j.locations[addr] = r.addLocation(&location{jit: j, addr: addr})
	return j.locations[addr]
}

// identify learns what the process calls itself in its own PID namespace.
func (j *jit) identify(in view) {
	id, dir := j.pid, proc.Live.Process(j.pid)
	// For a dead process, the defaults are the best guess.
	if status, _ := dir.Status(); len(status.ProcessIDs) > 0 {
		id, j.born = status.ProcessIDs[len(status.ProcessIDs)-1], startTime(dir)
	}
	j.view, j.mapPath = in, fmt.Sprintf("/tmp/perf-%d.map", id)
}

func startTime(dir proc.Dir) int64 {
	stat, err := dir.Stat()
	var now, up unix.Timespec
	if err != nil || unix.ClockGettime(unix.CLOCK_REALTIME, &now) != nil || unix.ClockGettime(unix.CLOCK_BOOTTIME, &up) != nil {
		return 0
	}
	return now.Sec - up.Sec + int64(time.Duration(stat.Started)*proc.Tick/time.Second)
}

// lookUp reads the process's map, unless it was left by an earlier process or by another user.
// It takes what it reads from *budget.
func (j *jit) lookUp(addrs []uint64, budget *int64) map[uint64]string {
	const slack = 3 // seconds, for the rounding in startTime
	// The process may have given up rights since it was identified.
	if now, alive := ownerOf(proc.Live.Process(j.pid)); alive && now.uid != 0 && j.view.owner.uid == 0 {
		j.view.owner = &now
	}
	h, err := j.view.open(j.mapPath)
	if err != nil {
		return nil
	}
	defer h.Close()
	if j.born != 0 && h.stat.Mtim.Sec < j.born-slack || int(h.stat.Uid) != j.view.owner.uid && h.stat.Uid != 0 {
		return nil
	}
	text := h.dense()
	size := min(text.Size(), *budget)
	*budget -= size
	return perfmap.Lookup(io.LimitReader(text, size), addrs)
}

// maxPerfMapBytes is the most that one pass reads, of all maps together.
const maxPerfMapBytes = 256 << 20

// readPerfMaps names the new addresses of every process. It reads each map once, however many
// children have inherited its code.
func (r *Resolver) readPerfMaps() {
	wanted := map[*jit][]uint64{}
	lineage := func(j *jit) (ancestors []*jit) {
		const mostGenerations = 8
		for ; j != nil && len(ancestors) < mostGenerations; j = j.parent {
			ancestors = append(ancestors, j)
		}
		return ancestors
	}
	for j := range r.unnamed {
		for _, holder := range lineage(j) {
			wanted[holder] = slices.AppendSeq(wanted[holder], maps.Keys(j.locations))
		}
	}
	found, budget := map[*jit]map[uint64]string{}, int64(maxPerfMapBytes)
	for holder, addrs := range wanted {
		found[holder] = holder.lookUp(addrs, &budget)
	}
	if budget == 0 {
		r.warn("only %d MiB of perf maps are read, so some generated code may lack names", maxPerfMapBytes>>20)
	}
	for j := range r.unnamed {
		for _, holder := range slices.Backward(lineage(j)) {
			for addr := range j.locations {
				if name := found[holder][addr]; name != "" {
					j.names[addr] = name
				}
			}
		}
	}
	clear(r.unnamed)
}

// Exiting reads the process's perf map while its root can still be reached.
func (s *Space) Exiting() {
	if s.jit != nil && s.jit.locations != nil && s.root != s.resolver.host {
		s.resolver.unnamed[s.jit] = true
		s.resolver.readPerfMaps()
	}
}

// name returns what the map calls the code at an address. A runtime may write its map late, so
// all are read once more when the first name is wanted.
func (j *jit) name(addr uint64) string {
	if r := j.resolver; !j.settled {
		for _, other := range r.jits {
			if !other.settled {
				r.unnamed[other], other.settled = true, true
			}
		}
		r.readPerfMaps()
	}
	return j.names[addr]
}
