package hot

import (
	"fmt"
	"os"
	"reflect"
	"runtime"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// prefaultProgram maps in the program's code and constants. Whether one of their
// pages faults depends on the linker's layout and on what ran earlier.
// Without /proc, or before Linux 5.14, it does nothing.
var prefaultProgram = sync.OnceFunc(func() {
	text, _ := os.ReadFile("/proc/self/maps")
	type region struct {
		start, end   uintptr
		access, file string
	}
	var regions []region
	var program string
	here := reflect.ValueOf(plural).Pointer()
	for line := range strings.Lines(string(text)) {
		var r region
		var offset, device, inode string
		if _, err := fmt.Sscanf(line, "%x-%x %s %s %s %s", &r.start, &r.end, &r.access, &offset, &device, &inode); err != nil {
			continue
		}
		r.file = device + " " + inode
		if r.start <= here && here < r.end {
			program = r.file
		}
		regions = append(regions, r)
	}
	for _, r := range regions {
		if r.file == program && !strings.Contains(r.access, "w") {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, r.start, r.end-r.start, unix.MADV_POPULATE_READ)
		}
	}
})

// withWarmStack calls f with at least 64 KiB of stack that is in memory.
//
//go:noinline
func withWarmStack(f func()) {
	// The collector moves a stack that is less than a quarter full to a smaller,
	// cold one.
	var ballast [96 << 10]byte
	touchStack()
	f()
	touch(ballast[:1])
}

//go:noinline
func touchStack() {
	var frame [72 << 10]byte
	touch(frame[:])
}

// touch writes to every page of b, which must hold only zeros.
//
//go:noinline
func touch(b []byte) {
	for i := 0; i < len(b); i += smallestPage {
		b[i] = 0
	}
	b[len(b)-1] = 0
}

const smallestPage = 4096

// warmPreemption takes the thread once through both halves of a preemption, so
// that a real one finds its signal stack and scheduler stack in memory.
func warmPreemption() {
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), unix.SIGURG)
	runtime.Gosched()
}
