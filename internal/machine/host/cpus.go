package host

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// CPUDir is where the kernel describes its CPUs.
const CPUDir = "/sys/devices/system/cpu/"

// maxCPUs is the most that a kernel can be built for.
const maxCPUs = 8192

// CPUs is a set of CPU numbers, in rising order.
type CPUs []int

// ParseCPUs reads a list such as "0-3,8".
func ParseCPUs(list string) (CPUs, error) {
	in := make([]bool, maxCPUs)
	for part := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, err1 := strconv.Atoi(strings.TrimSpace(from))
		last, err2 := strconv.Atoi(strings.TrimSpace(to))
		if err1 != nil || err2 != nil || first > last || last >= maxCPUs {
			return nil, fmt.Errorf("%.40q is not a list of CPUs: they count from 0, as in 2 or 2-3,6", list)
		}
		for cpu := first; cpu <= last; cpu++ {
			in[cpu] = true
		}
	}
	var cpus CPUs
	for cpu, is := range in {
		if is {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}

// String writes the list as the kernel does.
func (c CPUs) String() string {
	var parts []string
	for first := 0; first < len(c); {
		last := first
		for last+1 < len(c) && c[last+1] == c[last]+1 {
			last++
		}
		part := strconv.Itoa(c[first])
		if last > first {
			part += "-" + strconv.Itoa(c[last])
		}
		parts = append(parts, part)
		first = last + 1
	}
	return strings.Join(parts, ",")
}

// Has reports whether cpu is in the set.
func (c CPUs) Has(cpu int) bool {
	_, found := slices.BinarySearch(c, cpu)
	return found
}

// Without returns the CPUs that are not among the others.
func (c CPUs) Without(others ...int) CPUs {
	return slices.DeleteFunc(slices.Clone(c), func(cpu int) bool { return slices.Contains(others, cpu) })
}

// Within returns the CPUs that are in both sets.
func (c CPUs) Within(others CPUs) CPUs {
	return slices.DeleteFunc(slices.Clone(c), func(cpu int) bool { return !others.Has(cpu) })
}

// Online returns the CPUs that can run anything.
func (t Tree) Online() CPUs { return t.CPUs(CPUDir + "online") }

// Siblings returns the other hardware threads of a CPU's core.
func (t Tree) Siblings(cpu int) CPUs {
	return t.CPUs(fmt.Sprintf("%scpu%d/topology/thread_siblings_list", CPUDir, cpu)).Without(cpu)
}

// CheckOnline explains why a CPU that a user named cannot be used.
func (t Tree) CheckOnline(cpus ...int) error {
	online, present := t.Online(), t.CPUs(CPUDir+"present")
	for _, cpu := range cpus {
		switch {
		case online.Has(cpu), online == nil && cpu >= 0: // without /sys, let the kernel judge
		case present.Has(cpu):
			return fmt.Errorf("CPU %d is offline: the online ones are %s", cpu, online)
		default:
			return fmt.Errorf("there is no CPU %d: the online ones are %s", cpu, online)
		}
	}
	return nil
}
