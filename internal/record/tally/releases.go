package tally

import "golang.org/x/sys/unix"

const (
	maxReleasers     = 1024
	rangesPerProcess = 32
)

// releases remembers, by pid, the ranges of memory that were given back last. A program that
// churns gets the same few addresses again and again, so a sample of its calls finds them.
type releases map[int]*released

type released struct {
	ranges [rangesPerProcess]addressRange
	next   int
	brk    uint64
}

type addressRange struct{ start, end uint64 }

// note looks at a successful munmap, madvise or brk, and reports whether it gave pages back.
func (r releases) note(name string, c *Call) bool {
	if name == "madvise" && c.Args[2] != unix.MADV_DONTNEED && c.Args[2] != unix.MADV_FREE && c.Args[2] != unix.MADV_REMOVE {
		return false
	}
	process := r[c.PID]
	if process == nil {
		if len(r) >= maxReleasers {
			clear(r) // Most have ended, and the others show their ranges again at once.
		}
		process = &released{}
		r[c.PID] = process
	}
	gone := addressRange{c.Args[0], c.Args[0] + c.Args[1]}
	if name == "brk" {
		gone, process.brk = addressRange{uint64(c.Ret), process.brk}, uint64(c.Ret)
	}
	if gone.start >= gone.end {
		return false
	}
	for _, known := range process.ranges {
		if known == gone {
			return true
		}
	}
	process.ranges[process.next] = gone
	process.next = (process.next + 1) % rangesPerProcess
	return true
}

func (r releases) holds(pid int, address uint64) bool {
	if process := r[pid]; process != nil {
		for _, gone := range process.ranges {
			if gone.start <= address && address < gone.end {
				return true
			}
		}
	}
	return false
}
