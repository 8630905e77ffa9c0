package loader

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/features"
	"golang.org/x/sys/unix"
)

// Unavailable says why eBPF cannot be used here, and what would change that.
type Unavailable struct {
	Reason, Remedy string
	Cause          error // the kernel's own refusal, if it was asked
}

func (u *Unavailable) Error() string { return u.Reason + ": " + u.Remedy }
func (u *Unavailable) Unwrap() error { return u.Cause }

var errDenied = &Unavailable{
	Reason: "eBPF needs root, or CAP_BPF and CAP_PERFMON",
	Remedy: "run with sudo, or grant those two capabilities",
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

func lacks(feature string) *Unavailable {
	return &Unavailable{Reason: "this kernel lacks " + feature + ", which eBPF needs", Remedy: "use a kernel that has it"}
}

func explainBTF(err error) error {
	if errors.Is(err, ebpf.ErrNotSupported) || errors.Is(err, os.ErrNotExist) || errors.Is(err, os.ErrPermission) {
		return &Unavailable{"this kernel has no BTF, which eBPF needs", "use one built with CONFIG_DEBUG_INFO_BTF, and mount /sys", err}
	}
	return explain(fmt.Errorf("reading the kernel's BTF: %w", err))
}

// explain tells a kernel that does not offer eBPF from a run that failed. Only the first is
// Unavailable, and so a reason to use another backend.
func explain(err error) error {
	var verifier *ebpf.VerifierError
	rejected := errors.As(err, &verifier) && len(verifier.Log) > 0
	switch {
	case errors.Is(err, unix.EMFILE), errors.Is(err, unix.ENFILE):
		return fmt.Errorf("%w; raise the limit on open files (ulimit -n)", err)
	case errors.Is(err, unix.ENOMEM):
		return fmt.Errorf("%w; eBPF's maps count against the memory limit of ringtoll's cgroup", err)
	case isLockedDown():
		return &Unavailable{"the kernel is in confidentiality lockdown, which forbids eBPF to read it", "boot with lockdown=integrity", err}
	case errors.Is(err, unix.EPERM) && !rejected, errors.Is(err, unix.EACCES) && !rejected:
		return &Unavailable{"the kernel denied eBPF", "run outside any user namespace, seccomp filter or security module that forbids bpf()", err}
	}
	if feature := missingFeature(); feature != "" {
		unavailable := lacks(feature)
		unavailable.Cause = err
		return unavailable
	}
	if rejected || errors.Is(err, ebpf.ErrNotSupported) {
		return &Unavailable{fmt.Sprintf("this kernel refused the eBPF programs (%v)", err), "please report this, with the output of uname -a", err}
	}
	return err
}

func isLockedDown() bool {
	modes, _ := os.ReadFile("/sys/kernel/security/lockdown") // absent where there is no lockdown
	return strings.Contains(string(modes), "[confidentiality]")
}

// missingFeature asks the kernel for what the programs rely on. Distributions add these to older
// kernels, so the version says nothing.
func missingFeature() string {
	helper := func(fn asm.BuiltinFunc) error { return features.HaveProgramHelper(ebpf.RawTracepoint, fn) }
	for _, probe := range []struct {
		feature string
		err     error
	}{
		{"the bpf() syscall's tracing programs", features.HaveProgramType(ebpf.Tracing)},
		{"BPF ring buffers", features.HaveMapType(ebpf.RingBuf)},
		{"BPF task storage", features.HaveMapType(ebpf.TaskStorage)},
		{"the helper bpf_task_pt_regs", helper(asm.FnTaskPtRegs)},
		{"the helper bpf_find_vma", helper(asm.FnFindVma)},
		{"the helper bpf_loop", helper(asm.FnLoop)},
	} {
		if errors.Is(probe.err, ebpf.ErrNotSupported) {
			return probe.feature
		}
	}
	return ""
}
