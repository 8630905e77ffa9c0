// Package sandbox runs a command under a seccomp filter, without privileges.
package sandbox

import (
	"fmt"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/observe/target"
	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
)

// A shell's status for a command that cannot run, and its offset for one that a signal ended.
const (
	statusCannotRun = 126
	statusSignal    = 128
)

// StatusKilledByFilter is the status of a command that met a KILL or an unhandled TRAP.
const StatusKilledByFilter = statusSignal + int(unix.SIGSYS)

// Flags returns the flags with which the runtimes load p's filter. p may be nil.
func Flags(p *policy.Policy) (flags uintptr) {
	if p == nil || p.Flags == nil || slices.Contains(p.Flags, policy.FlagSpecAllow) {
		flags |= unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	}
	if p != nil && slices.Contains(p.Flags, policy.FlagLog) {
		flags |= unix.SECCOMP_FILTER_FLAG_LOG
	}
	return flags
}

// A Watcher may start the command itself, by calling launch, in order to observe it. If it does
// not, the command runs unobserved.
type Watcher func(launch func() (pid int, err error))

// Run runs a command with this process's streams and environment, and returns its status. The
// first call that the filter sees is the command's execve. An error for a command that could not
// start has an ExitStatus method. watch may be nil.
func Run(program filter.Program, flags uintptr, argv []string, watch Watcher) (int, error) {
	path, args, err := target.ExecArgs(argv)
	if err != nil {
		return 0, err
	}
	child, err := prepare(program, flags, path, args)
	if err != nil {
		return 0, err
	}
	defer child.release()
	if action := program.Run(child.execve()).Action; action.Denies() {
		return 0, target.ExecError(argv[0], fmt.Errorf("the filter answers execve on %v with %v; allow it", abi.Native, action))
	}

	relay := NewRelay()
	defer relay.Close()
	start := sync.OnceValues(child.start)
	if watch != nil {
		watch(func() (int, error) {
			process, err := start()
			if err != nil {
				return 0, err
			}
			return process.Pid, nil
		})
	}
	process, err := start()
	if err != nil {
		return 0, err
	}
	relay.To(process)
	state, err := process.Wait()
	if err != nil {
		return 0, fmt.Errorf("waiting for %s: %w", argv[0], err)
	}

	switch {
	case child.report.load != 0:
		return 0, fmt.Errorf("the kernel refused the filter: %w", child.report.load)
	case child.report.exec != 0:
		return 0, target.ExecError(argv[0], child.report.exec)
	}
	return target.Status(state.Sys().(syscall.WaitStatus)), nil
}
