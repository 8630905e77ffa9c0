package host

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
)

// ClocksourceDir holds current_clocksource and available_clocksource.
const ClocksourceDir = "/sys/devices/system/clocksource/clocksource0/"

// Describe describes the running machine. What cannot be read stays empty.
func Describe() profile.Host {
	h := Live().Describe()
	h.CPUs = cmp.Or(h.CPUs, runtime.NumCPU())
	return h
}

// Describe describes the tree's machine.
func (t Tree) Describe() profile.Host {
	return profile.Host{
		Arch:        runtime.GOARCH,
		Kernel:      t.Text("/proc/sys/kernel/osrelease"),
		CPU:         t.cpuName(),
		CPUs:        len(t.Online()),
		Hypervisor:  t.hypervisor(),
		Clocksource: t.Text(ClocksourceDir + "current_clocksource"),
	}
}

// Summary is a host on one line.
func Summary(h profile.Host) string {
	parts := []string{cmp.Or(h.CPU, "unknown CPU"), units.Plural(h.CPUs, "CPU"), "Linux " + h.Kernel + " " + h.Arch}
	if h.Hypervisor != "" {
		parts = append(parts, h.Hypervisor+" guest")
	}
	if h.Clocksource != "" {
		parts = append(parts, "clocksource "+h.Clocksource)
	}
	return termtext.Text(strings.Join(parts, ", "))
}

// HasFlag reports whether an x86 CPU has a feature, by its name in /proc/cpuinfo.
func (t Tree) HasFlag(flag string) bool {
	return slices.Contains(strings.Fields(t.Field("/proc/cpuinfo", "flags")), flag)
}

// SliceNS returns the scheduler's base time slice, which only EEVDF kernels have.
func (t Tree) SliceNS() (int64, bool) {
	if ns, ok := t.Int("/sys/kernel/debug/sched/base_slice_ns"); ok {
		return ns, true
	}
	// A task that has asked for no slice of its own has the base one, and this needs no privilege.
	return t.IntField("/proc/self/sched", "se.slice")
}

func (t Tree) cpuName() string {
	if name := t.Field("/proc/cpuinfo", "model name"); name != "" {
		return name
	}
	if part := t.Field("/proc/cpuinfo", "CPU part"); part != "" { // arm64 gives only numbers
		return fmt.Sprintf("implementer %s part %s", t.Field("/proc/cpuinfo", "CPU implementer"), part)
	}
	return ""
}

func (t Tree) hypervisor() string {
	clocks := t.Text(ClocksourceDir + "available_clocksource")
	vendor := t.Text("/sys/class/dmi/id/sys_vendor") + " " + t.Text("/sys/class/dmi/id/product_name")
	switch {
	case t.Text("/sys/hypervisor/type") == "xen":
		return "Xen"
	case strings.Contains(clocks, "kvm-clock"), strings.Contains(vendor, "KVM"):
		return "KVM"
	case strings.Contains(clocks, "hyperv"):
		return "Hyper-V"
	case strings.Contains(vendor, "VMware"):
		return "VMware"
	case strings.Contains(vendor, "QEMU"), strings.Contains(t.Text("/sys/firmware/devicetree/base/compatible"), "dummy-virt"):
		return "QEMU"
	case t.HasFlag("hypervisor"):
		return "VM"
	}
	return ""
}
