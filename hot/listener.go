package hot

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxSites bounds the distinct places from which a listener counts syscalls.
const maxSites = 1 << 16

// A listener counts the syscalls of one thread, by seccomp user notification.
//
// It shares its fields with the answering loop. But for the first two, the kernel
// orders the accesses: the loop makes them while the counted thread is held.
type listener struct {
	ready    atomic.Uint32
	fd       int32 // one of the two constants below until the filter is installed
	tid      uint32
	g        *goroutine
	counting bool
	sites    *[maxSites]site // mapped, so that only the part in use takes memory
	used     int

	// The kernel's arguments live here because the loop has no frame.
	nap      unix.Timespec
	poll     unix.PollFd
	request  notification //nolint:unused // the assembly uses it
	addFD    addFDRequest
	response notificationResponse

	mapping []byte
	stopped chan struct{}
}

const (
	fdAwaited   = -1
	fdAbandoned = -2
)

// startListener returns once the answering loop no longer needs the scheduler.
func startListener() (*listener, error) {
	b, err := unix.Mmap(-1, 0, int(unsafe.Sizeof([maxSites]site{})), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	l := &listener{
		fd:       fdAwaited,
		sites:    (*[maxSites]site)(unsafe.Pointer(&b[0])),
		nap:      unix.Timespec{Nsec: 20_000},
		poll:     unix.PollFd{Events: pollIn},
		addFD:    addFDRequest{flags: unix.SECCOMP_ADDFD_FLAG_SETFD, newFD: impossibleFD},
		response: notificationResponse{flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE},
		mapping:  b,
		stopped:  make(chan struct{}),
	}
	started := make(chan struct{})
	go func() {
		defer close(l.stopped)
		close(started)
		answer(l)
		runtime.KeepAlive(l)
	}()
	<-started
	for l.ready.Load() == 0 {
		// Not a short sleep: a goroutine that a timer wakes runs first, and on a slow
		// machine it would always be awake again before the other had its turn.
		runtime.Gosched()
	}
	return l, nil
}

// attach sends every later syscall of the calling thread to the listener.
// That cannot be undone.
func (l *listener) attach() error {
	l.tid, l.g = uint32(unix.Gettid()), currentGoroutine()
	// The runtime repeats a preemption signal every few microseconds. If returning
	// from its handler were slow, the thread would do nothing else.
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: 0}, // the syscall's number
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_RT_SIGRETURN, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF},
	}
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	// TSYNC_ESRCH does nothing by itself, but the kernels that refuse it are those
	// that could not let a held call continue.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH
	errno := l.install(program, flags|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if errno == unix.EINVAL {
		errno = l.install(program, flags) // before Linux 5.19
	}
	if errno != 0 {
		return fmt.Errorf("seccomp user notification is not available here: %w", errno)
	}
	return nil
}

func (l *listener) install(program *unix.SockFprog, flags uintptr) unix.Errno {
	errno := installFilter(flags, program, &l.fd)
	if errno == unix.EACCES && unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == nil {
		errno = installFilter(flags, program, &l.fd)
	}
	return errno
}

// setCounting is a call so that the compiler neither moves nor drops the store.
//
//go:noinline
func (l *listener) setCounting(on bool) { l.counting = on }

// takeSites returns what has been counted, and starts afresh.
func (l *listener) takeSites() (sites []site, complete bool) {
	sites, complete = slices.Clone(l.sites[:l.used]), l.used < maxSites
	l.used = 0
	return sites, complete
}

// stop frees the listener. The loop ends with the last task that has the filter,
// which is the counted thread unless that left a child running.
func (l *listener) stop() {
	atomic.CompareAndSwapInt32(&l.fd, fdAwaited, fdAbandoned)
	select {
	case <-l.stopped:
	case <-time.After(time.Second):
	}
	unix.Munmap(l.mapping)
}
