package follow

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/observe/loader"
	"github.com/ringtoll/ringtoll/internal/stacks"
)

// Available reports whether the eBPF backend would work, by loading a small program that it
// never attaches.
func Available() error {
	spec, err := loadProbe()
	if err != nil {
		return err
	}
	f := Follower{config: Config{Spec: spec}}
	if err := f.load(); err != nil {
		return err
	}
	f.Programs.Close()
	return nil
}

func (f *Follower) load() (err error) {
	if err := f.setConstants(); err != nil {
		return err
	}
	objects := []any{&f.shared}
	if f.config.Objects != nil {
		objects = append(objects, f.config.Objects)
	}
	f.Programs, err = loader.Load(f.config.Spec, f.config.Optional, objects...)
	return err
}

func (f *Follower) setConstants() error {
	var constants probeVariableSpecs
	if err := f.config.Spec.Assign(&constants); err != nil {
		return err
	}
	var cgroup unix.Stat_t
	if path := f.config.Target.Cgroup; path != "" {
		if err := unix.Stat(path, &cgroup); err != nil {
			return fmt.Errorf("cgroup %s: %w", path, err)
		}
	}
	return errors.Join(
		constants.TargetCgroup.Set(cgroup.Ino),
		constants.TargetHost.Set(f.config.Target.Host),
		constants.CanCopyFiles.Set(loader.KernelHas("bpf_dynptr_from_file")),
		constants.YoungSince.Set(time.Now().Add(-stacks.YoungFor).Unix()),
		constants.PageBytes.Set(uint64(os.Getpagesize())),
		constants.CallRoles.Set(CallTable(roleOf)))
}

// As bpf/arch.h has them.
const (
	callsPerABI = 640
	callSlots   = 2048
)

// CallTable builds a table for the programs to index by call_slot. Its last entry, which all
// unknown numbers share, is zero.
func CallTable[T any](entry func(convention abi.ABI, name string) T) []T {
	table := make([]T, callSlots)
	for part := range callSlots / callsPerABI {
		convention := abi.Native + abi.ABI(part)
		if convention > abi.ARM {
			break
		}
		for nr := range callsPerABI {
			table[part*callsPerABI+nr] = entry(convention, abi.Name(convention, nr))
		}
	}
	return table
}

func roleOf(convention abi.ABI, name string) uint8 {
	var role probeCallRole
	switch strings.TrimPrefix(name, "rt_") {
	case "mmap":
		// i386's takes its arguments in memory, and no libc has used it for decades.
		if convention != abi.I386 {
			role = probeCallRoleROLE_MMAP
		}
	case "mmap2":
		role = probeCallRoleROLE_MMAP_PAGES
	case "mremap":
		role = probeCallRoleROLE_MREMAP
	case "mprotect", "pkey_mprotect":
		role = probeCallRoleROLE_MPROTECT
	case "execve", "execveat":
		role = probeCallRoleROLE_EXEC
	case "exit", "exit_group":
		role = probeCallRoleROLE_EXIT
	case "sigreturn":
		role = probeCallRoleROLE_SIGRETURN
	}
	return uint8(role)
}
