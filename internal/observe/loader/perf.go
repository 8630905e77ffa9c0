package loader

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

type perfEvent int

func (fd perfEvent) Close() error { return unix.Close(int(fd)) }

// AttachSoftwareEvent runs a perf_event program on each CPU that is online, once in every period
// of a software event such as unix.PERF_COUNT_SW_PAGE_FAULTS_MIN.
func (s *Set) AttachSoftwareEvent(program *ebpf.Program, event, period uint64) error {
	cpus, err := ebpf.PossibleCPU()
	if err != nil {
		return err
	}
	attr := unix.PerfEventAttr{Type: unix.PERF_TYPE_SOFTWARE, Config: event, Sample: period, Bits: unix.PerfBitDisabled}
	attr.Size = uint32(unsafe.Sizeof(attr))
	for cpu := range cpus {
		fd, err := unix.PerfEventOpen(&attr, -1, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
		if offline := errors.Is(err, unix.ENODEV); offline {
			continue
		} else if err != nil {
			return explainPerf(err)
		}
		s.hooks = append(s.hooks, perfEvent(fd))
		if err := unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_BPF, program.FD()); err != nil {
			return fmt.Errorf("attaching to a perf event: %w", err)
		}
		if err := unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_ENABLE, 0); err != nil {
			return fmt.Errorf("enabling a perf event: %w", err)
		}
	}
	return nil
}

// Debian and Ubuntu add levels above the kernel's own highest, at which CAP_PERFMON is not enough.
const highestUpstreamParanoia = 2

func explainPerf(err error) error {
	text, _ := os.ReadFile("/proc/sys/kernel/perf_event_paranoid")
	level, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	if errors.Is(err, os.ErrPermission) && level > highestUpstreamParanoia {
		return fmt.Errorf("perf_event_open: %w; with kernel.perf_event_paranoid at %d it needs CAP_SYS_ADMIN: "+
			"grant that, or set the sysctl to %d", err, level, highestUpstreamParanoia)
	}
	return fmt.Errorf("perf_event_open: %w", err)
}
