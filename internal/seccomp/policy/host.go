package policy

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/base/suggest"
	"github.com/ringtoll/ringtoll/internal/linux/abi"
)

// A Runtime is the program that turns a profile into a filter.
type Runtime string

// The runtimes whose habits are known.
const (
	Runc Runtime = "runc"
	Crun Runtime = "crun"
)

// A Host is everything outside a file that decides what it means.
type Host struct {
	Runtime Runtime
	Version Version  // runc's
	Native  abi.ABI  // X86_64 or ARM64
	Caps    []string // the container's bounding set
	Kernel  Kernel
}

// ThisHost returns this machine, with runc and no capabilities.
func ThisHost() Host {
	var name unix.Utsname
	_ = unix.Uname(&name) // cannot fail with a valid pointer
	kernel, _ := ParseKernel(unix.ByteSliceToString(name.Release[:]))
	return Host{Runtime: Runc, Native: abi.Native, Kernel: kernel}
}

// A Kernel is a version as major<<8 | minor.
type Kernel uint16

// ParseKernel reads the first two numbers of a version.
func ParseKernel(version string) (Kernel, error) {
	var major, minor uint8
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil || major == 0 {
		return 0, fmt.Errorf("%.40q is no kernel version; write one like 5.15", version)
	}
	return Kernel(major)<<8 | Kernel(minor), nil
}

// ParseNative reads the name of a machine's architecture, as the kernel, Go or a profile spells it.
func ParseNative(name string) (abi.ABI, error) {
	switch strings.TrimPrefix(strings.ToLower(name), "scmp_arch_") {
	case "x86_64", "x86-64", "amd64":
		return abi.X86_64, nil
	case "arm64", "aarch64":
		return abi.ARM64, nil
	}
	return 0, fmt.Errorf("unknown machine architecture %.40q; use x86_64 or arm64 "+
		"(i386, x32 and arm come with them when the profile lists them)", name)
}

var (
	podmanCaps = prefixed("CAP_", "CHOWN DAC_OVERRIDE FOWNER FSETID KILL NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID SYS_CHROOT")
	capSets    = map[string][]string{
		"ALL":    capabilities,
		"NONE":   nil,
		"PODMAN": podmanCaps,
		"DOCKER": slices.Concat(podmanCaps, prefixed("CAP_", "AUDIT_WRITE MKNOD NET_RAW")),
	}
)

// ParseCaps reads capabilities, with or without CAP_, and the sets docker, podman, all and none.
func ParseCaps(names []string) ([]string, error) {
	var caps []string
	for _, name := range names {
		short := strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(name)), "CAP_")
		set, ok := capSets[short]
		if !ok {
			set = []string{"CAP_" + short}
			if !slices.Contains(capabilities, set[0]) {
				return nil, fmt.Errorf("unknown capability %.40q%s", name, suggest.Hint(set[0], capabilities))
			}
		}
		caps = append(caps, set...)
	}
	return caps, nil
}

// keeps reports whether the container engine passes an entry on to the runtime.
func (h Host) keeps(entry *Entry) bool {
	arch := engineArches[h.Native]
	has := func(name string) bool { return slices.Contains(h.Caps, name) }
	in, out := entry.Includes, entry.Excludes
	excluded := slices.Contains(out.Arches, arch) || slices.ContainsFunc(out.Caps, has) ||
		out.MinKernel != 0 && h.Kernel >= out.MinKernel
	included := (len(in.Arches) == 0 || slices.Contains(in.Arches, arch)) && h.Kernel >= in.MinKernel &&
		!slices.ContainsFunc(in.Caps, func(name string) bool { return !has(name) })
	return included && !excluded
}
