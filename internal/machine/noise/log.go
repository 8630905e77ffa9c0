package noise

import (
	"fmt"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A gap is a stretch of CLOCK_MONOTONIC between two readings that should have been adjacent.
type gap struct{ start, end int64 }

func (g gap) length() int64 { return g.end - g.start }

// logGaps holds a quarter of a second of the highest rate that a threshold of 1 µs allows.
const logGaps = 1 << 18

// A gapLog is the memory that the spinner and its parent share. Each side's hot words have
// a cache line to themselves, so that the parent's polling does not delay the spinner.
type gapLog struct {
	// The parent sets these before the start. The spinner may raise the threshold.
	thresholdNS, durationNS int64
	// The spinner's results, for after its end.
	loopNS                 int64
	faults, sleeps, ousted int64
	overflowed, overflowNS int64
	_                      [128]byte

	start, reached atomic.Int64 // every gap before reached has been written
	written        atomic.Uint64
	_              [128]byte

	stop atomic.Bool
	_    [128]byte
	read atomic.Uint64
	_    [128]byte

	gaps [logGaps]gap
}

const logBytes = int(unsafe.Sizeof(gapLog{}))

func newSharedFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("ringtoll-noise", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("make shared memory: %w", err)
	}
	file := os.NewFile(uintptr(fd), "shared memory")
	if err := file.Truncate(int64(logBytes)); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func mapLog(file *os.File) (log *gapLog, unmap func(), err error) {
	if info, err := file.Stat(); err != nil || info.Size() != int64(logBytes) {
		return nil, nil, errNotForUsers
	}
	mem, err := unix.Mmap(int(file.Fd()), 0, logBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_POPULATE)
	if err != nil {
		return nil, nil, fmt.Errorf("map shared memory: %w", err)
	}
	return (*gapLog)(unsafe.Pointer(&mem[0])), func() { unix.Munmap(mem) }, nil
}

// spun returns how long the spinner has been measuring.
func (l *gapLog) spun() time.Duration {
	if start := l.start.Load(); start != 0 {
		return time.Duration(max(0, l.reached.Load()-start))
	}
	return 0
}

// take appends the gaps that have not been taken yet.
func (l *gapLog) take(gaps []gap) []gap {
	written := l.written.Load()
	for i := l.read.Load(); i < written; i++ {
		gaps = append(gaps, l.gaps[i%logGaps])
	}
	l.read.Store(written)
	return gaps
}
