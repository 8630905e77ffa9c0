// Package proc reads what /proc and the cgroup files say about tasks that keep running meanwhile.
//
// It is plain reading and parsing: nothing here attaches to, stops or signals a task. It is
// written for thousands of threads at a time, so a file costs an open, a read or two and a close.
package proc

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// FS is the directory at which procfs is mounted, or a saved copy of one.
type FS string

// Live is the running system's.
const Live FS = "/proc"

// Dir is the directory of one process or thread.
type Dir string

// Process returns the directory of a process. A thread's id works too.
func (fs FS) Process(pid int) Dir { return Dir(string(fs) + "/" + strconv.Itoa(pid)) }

// PIDs lists the processes in rising order.
func (fs FS) PIDs() ([]int, error) { return numbersIn(string(fs)) }

// Thread returns the directory of one of a process's threads.
func (d Dir) Thread(tid int) Dir { return Dir(d.Path("task/" + strconv.Itoa(tid))) }

// Task returns the directory of a thread whose process is not known.
func (fs FS) Task(tid int) Dir { return fs.Process(tid).Thread(tid) }

// TIDs lists a process's threads in rising order.
func (d Dir) TIDs() ([]int, error) { return numbersIn(d.Path("task")) }

// Path returns the path of a file in d.
func (d Dir) Path(name string) string { return string(d) + "/" + name }

// Namespace identifies the task's namespace of one kind, such as "net". It is "" when denied.
func (d Dir) Namespace(kind string) string {
	link, _ := os.Readlink(d.Path("ns/" + kind))
	return link
}

// Arguments returns a process's command line, or the title that it has put in its place.
func (d Dir) Arguments() []string {
	text, _ := read(d.Path("cmdline"))
	return strings.Split(strings.TrimRight(text, "\x00"), "\x00")
}

// IsOurs reports whether fs numbers processes as the caller's PID namespace does. After
// `unshare --pid` without a new mount, it does not.
func (fs FS) IsOurs() bool {
	status, err := Dir(fs + "/self").Status()
	return err == nil && len(status.ProcessIDs) == 1 && status.Process == os.Getpid()
}

// Children lists the processes that a thread started and has not reaped. It fails on a kernel
// without CONFIG_PROC_CHILDREN.
func (d Dir) Children() ([]int, error) {
	text, err := read(d.Path("children"))
	return integers(text), err
}

func numbersIn(path string) ([]int, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	numbers := make([]int, 0, len(names))
	for _, name := range names {
		if n, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

// InParallel calls do for each item, on a few CPUs if there are enough items to repay that.
func InParallel[T any](items []T, do func(int, T)) {
	const fewestEach, mostWorkers = 64, 4
	var workers sync.WaitGroup
	each := max(fewestEach, len(items)/min(runtime.GOMAXPROCS(0), mostWorkers)+1)
	for first := 0; first < len(items); first += each {
		workers.Go(func() {
			for i := first; i < min(first+each, len(items)); i++ {
				do(i, items[i])
			}
		})
	}
	workers.Wait()
}

const bufferSize = 4096

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// read is os.ReadFile without its stat and poller calls, which would double the cost.
func read(path string) (string, error) { return readFile(path, false) }

// readRecord is read for a file that the kernel writes out in one piece, so that a short read
// means its end.
func readRecord(path string) (string, error) { return readFile(path, true) }

func readFile(path string, onePiece bool) (string, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", &os.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)

	var text strings.Builder
	for {
		n, err := unix.Read(fd, buffer[:])
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return "", &os.PathError{Op: "read", Path: path, Err: err}
		case n == 0, onePiece && n < bufferSize:
			text.Write(buffer[:n])
			return text.String(), nil
		default:
			text.Write(buffer[:n])
		}
	}
}

// field returns the value on the line of text that starts with key and a colon or a space.
func field(text, key string) string {
	for line := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(line, key); ok && rest != "" && strings.ContainsRune(": ", rune(rest[0])) {
			return strings.Trim(rest, ": \t\n")
		}
	}
	return ""
}

func integer(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

func integers(text string) (numbers []int) {
	for word := range strings.FieldsSeq(text) {
		numbers = append(numbers, integer(word))
	}
	return numbers
}

func unsigned(text string, base int) uint64 {
	n, _ := strconv.ParseUint(text, base, 64)
	return n
}
