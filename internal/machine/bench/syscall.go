package bench

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

func rawGetppid(r *rig) {
	if mode, err := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0); err == nil && mode != 0 {
		r.warn("ringtoll itself runs under a seccomp filter, whose cost is in every row")
	}
	r.loop(getppids)
}

func getppids(n int) {
	for range n {
		unix.RawSyscallNoError(unix.SYS_GETPPID, 0, 0, 0)
	}
}

func goGetppid(r *rig) {
	r.loop(func(n int) {
		for range n {
			_, _, _ = unix.Syscall(unix.SYS_GETPPID, 0, 0, 0)
		}
	})
}

// Offsets in struct seccomp_data. The filters here guard nothing, so they do
// not check the architecture.
const (
	offsetNumber = 0
	offsetArg0   = 16
)

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

func skipUnless(value uint32, skip uint8) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jf: skip}
}

var (
	allow = unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}
	deny  = unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}
)

// filterThread puts the calling thread under a filter for the rest of its life.
func filterThread(filter ...unix.SockFilter) error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("set no_new_privs: %w", err)
	}
	prog := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	// Without SPEC_ALLOW, older kernels also turn on a speculation
	// mitigation, and the row would price that instead of the filter.
	_, _, errno := unix.RawSyscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
		unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&prog)))
	if errno != 0 {
		return errno
	}
	return nil
}

// getppidsUnder times getppid under a filter that denies the given call.
func getppidsUnder(r *rig, deniedCall, deniedArg uintptr, filter ...unix.SockFilter) {
	if !r.ok("install a seccomp filter", filterThread(filter...)) {
		return
	}
	if _, _, errno := unix.RawSyscall(deniedCall, deniedArg, 0, 0); errno != unix.EPERM {
		r.skip("the seccomp filter was accepted but has no effect")
	}
	r.loop(getppids)
}

func seccompCached(r *rig) {
	getppidsUnder(r, unix.SYS_GETSID, 0,
		load(offsetNumber), skipUnless(unix.SYS_GETSID, 1), deny, allow)
}

func seccompArgs(r *rig) {
	const forbidden = 7
	getppidsUnder(r, unix.SYS_GETPPID, forbidden,
		load(offsetNumber), skipUnless(unix.SYS_GETPPID, 3), load(offsetArg0), skipUnless(forbidden, 1), deny, allow)
}
