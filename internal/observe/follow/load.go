package follow

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
)

// Unavailable says why eBPF cannot be used here, and what would change that.
type Unavailable struct{ Reason, Remedy string }

func (u *Unavailable) Error() string { return u.Reason + ": " + u.Remedy }

var errDenied = &Unavailable{
	Reason: "eBPF needs root, or CAP_BPF and CAP_PERFMON",
	Remedy: "run with sudo, or grant those two capabilities",
}

// Available reports whether the eBPF backend would work, by loading a small program that it
// never attaches. The error is an *Unavailable.
func Available() error {
	spec, err := loadProbe()
	if err != nil {
		return err
	}
	f := Follower{config: Config{Spec: spec}}
	if err := f.load(); err != nil {
		return err
	}
	f.Objects.Close()
	return nil
}

// Lacks reports whether an optional tracepoint was done without.
func (f *Follower) Lacks(tracepoint string) bool { return slices.Contains(f.lacking, tracepoint) }

func (f *Follower) load() error {
	if !hasCapabilities() {
		return errDenied
	}
	cache := btf.NewCache()
	kernel, err := cache.Kernel()
	if err != nil {
		return &Unavailable{"this kernel has no BTF, which eBPF needs", "use one built with CONFIG_DEBUG_INFO_BTF, and mount /sys"}
	}
	spec := f.config.Spec
	for name, program := range spec.Programs {
		if program.AttachType != ebpf.AttachTraceRawTp || !slices.Contains(f.config.Optional, program.AttachTo) {
			continue
		}
		if _, err := kernel.AnyTypeByName("btf_trace_" + program.AttachTo); err != nil {
			f.lacking = append(f.lacking, program.AttachTo)
			delete(spec.Programs, name)
		}
	}
	if err := f.setConstants(); err != nil {
		return err
	}
	f.Objects, err = ebpf.NewCollectionWithOptions(spec, ebpf.CollectionOptions{Cache: cache})
	return explainRefusal(err)
}

func explainRefusal(err error) error {
	if err == nil {
		return nil
	}
	if verifier := (*ebpf.VerifierError)(nil); errors.Is(err, unix.EPERM) && (!errors.As(err, &verifier) || len(verifier.Log) == 0) {
		return &Unavailable{"the kernel denied eBPF", "run outside any user namespace, seccomp filter or lockdown that forbids bpf()"}
	}
	return &Unavailable{fmt.Sprintf("this kernel refused the eBPF programs (%v)", err), "use Linux 6.1 or later"}
}

// hasCapabilities spares an ordinary user the time that a refused load takes.
func hasCapabilities() bool {
	var sets [2]unix.CapUserData
	if unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) != nil {
		return true // let the kernel judge
	}
	has := func(capability int) bool { return sets[capability/32].Effective&(1<<(capability%32)) != 0 }
	return has(unix.CAP_SYS_ADMIN) || has(unix.CAP_BPF) && has(unix.CAP_PERFMON)
}

func (f *Follower) setConstants() error {
	variables := f.config.Spec.Variables
	var cgroup unix.Stat_t
	if path := f.config.Target.Cgroup; path != "" {
		if err := unix.Stat(path, &cgroup); err != nil {
			return fmt.Errorf("cgroup %s: %w", path, err)
		}
	}
	return errors.Join(
		variables[probeVarTargetCgroup].Set(cgroup.Ino),
		variables[probeVarPageBytes].Set(uint64(os.Getpagesize())),
		variables[probeVarCallRoles].Set(CallTable(roleOf)))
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
