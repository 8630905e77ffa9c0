package host

import (
	"reflect"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/sys/unix"
)

func tree(files map[string]string) Tree {
	fsys := fstest.MapFS{}
	for path, text := range files {
		fsys[path[1:]] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	return Tree{fsys}
}

func TestDescribeAgreesWithTheKernel(t *testing.T) {
	var name unix.Utsname
	if err := unix.Uname(&name); err != nil {
		t.Fatal(err)
	}
	h := Describe()
	if h.Kernel != unix.ByteSliceToString(name.Release[:]) || h.CPUs < runtime.NumCPU() || h.CPU == "" || h.Clocksource == "" {
		t.Errorf("got %+v", h)
	}
}

func TestHypervisor(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"":        {"/proc/cpuinfo": "flags\t: fpu tsc", "/sys/class/dmi/id/sys_vendor": "Dell Inc."},
		"VM":      {"/proc/cpuinfo": "flags\t: fpu hypervisor"},
		"KVM":     {ClocksourceDir + "available_clocksource": "tsc kvm-clock", "/sys/class/dmi/id/sys_vendor": "QEMU"},
		"Xen":     {"/sys/hypervisor/type": "xen"},
		"Hyper-V": {ClocksourceDir + "available_clocksource": "hyperv_clocksource_tsc_page acpi_pm"},
	} {
		if got := tree(files).Describe().Hypervisor; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestParseCPUs(t *testing.T) {
	for list, want := range map[string]string{"0": "0", "3,1, 2": "1-3", "0-3,8,2-4": "0-4,8", " 5 - 6 ": "5-6"} {
		if cpus, err := ParseCPUs(list); err != nil || cpus.String() != want {
			t.Errorf("%q gave %v, %v; want %s", list, cpus, err, want)
		}
	}
	for _, list := range []string{"", "-1", "1-", "3-1", "1--2", "a", "1,", "0-99999999999", "8192", "(null)"} {
		if cpus, err := ParseCPUs(list); err == nil {
			t.Errorf("%q gave %v", list, cpus)
		}
	}
}

func TestCheckOnline(t *testing.T) {
	machine := tree(map[string]string{CPUDir + "online": "0,2-3", CPUDir + "present": "0-3"})
	if err := machine.CheckOnline(0, 3); err != nil {
		t.Error(err)
	}
	for cpu, want := range map[int]string{1: "CPU 1 is offline: the online ones are 0,2-3", 4: "there is no CPU 4", -1: "there is no CPU -1"} {
		if err := machine.CheckOnline(0, cpu); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzParseCPUs(f *testing.F) {
	f.Add("0-3,8")
	f.Add("1--2")
	f.Fuzz(func(t *testing.T, list string) {
		if cpus, err := ParseCPUs(list); err == nil {
			if again, err := ParseCPUs(cpus.String()); err != nil || !reflect.DeepEqual(cpus, again) {
				t.Errorf("%q gave %v, then %v, %v", list, cpus, again, err)
			}
		}
	})
}
