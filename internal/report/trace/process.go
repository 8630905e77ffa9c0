package trace

import (
	"bytes"
	"math/bits"
	"slices"
	"syscall"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/profile/event"
	"golang.org/x/sys/unix"
)

const (
	taskNameBytes = 16
	cpuSetBytes   = 128
)

func (p *builder) processParam(kind string) shower {
	arg := p.arg
	foundChild := func(c *event.Call) bool { return c.Ret > 0 }
	showCPUs := func(b, data []byte) []byte { return appendMembers(b, data, 8*len(data), true) }
	showName := func(b, data []byte) []byte { return p.quote(b, untilZero(data), false) }
	switch kind {
	case "argv":
		return p.pointed(event.Fetch{Extent: event.Arguments, Unit: p.pointerBytes(), Size: argumentBytes}, 0, p.appendArguments)
	case "envp": // the environment holds secrets, and its address says nothing
		return nothing
	case "name":
		return p.pointed(event.Fetch{Extent: event.String, Size: taskNameBytes}, 0, showName)
	case "outname":
		return p.pointed(event.Fetch{Size: taskNameBytes, Output: true}, 0, showName)
	case "cpuset":
		return p.pointed(event.Fetch{Count: event.Arg(arg - 1), Unit: 1, Size: cpuSetBytes}, 0, showCPUs)
	case "outcpuset":
		return p.pointed(event.Fetch{Count: event.Arg(event.Result), Unit: 1, Size: cpuSetBytes, Output: true}, 0, showCPUs)
	case "waitstatus":
		return when(foundChild, p.pointed(event.Fetch{Size: 4, Output: true}, 4, appendWaitStatus), p.number("ptr"))
	case "childusage":
		return when(foundChild, p.pointer(">rusage"), p.number("ptr"))
	case "waitidusage":
		// Without a child to report, waitid leaves 0 in its siginfo, which is its first fetch.
		hasChild := func(c *event.Call) bool { return len(c.Memory[0]) >= 4 && word32(c.Memory[0], 0) != 0 }
		return when(hasChild, p.pointer(">rusage"), p.number("ptr"))
	case "newaddress":
		return when(hasAny(arg-1, unix.MREMAP_FIXED), p.number("ptr"), nothing)
	}
	return p.cloneParam(kind)
}

// cloneParam labels the arguments that clone's flags put to use, since their order differs by ABI.
func (p *builder) cloneParam(kind string) shower {
	switch kind {
	case "clonestack":
		return labelled("stack", p.number("ptr"))
	case "cloneparent":
		return when(hasAny(0, unix.CLONE_PARENT_SETTID|unix.CLONE_PIDFD), labelled("parent_tid", p.pointer(">int")), nothing)
	case "clonefourth", "clonefifth":
		if childFirst := p.ABI == abi.X86_64 || p.ABI == abi.X32; childFirst == (kind == "clonefourth") {
			return when(hasAny(0, unix.CLONE_CHILD_SETTID|unix.CLONE_CHILD_CLEARTID), labelled("child_tid", p.number("ptr")), nothing)
		}
		return when(hasAny(0, unix.CLONE_SETTLS), labelled("tls", p.number("ptr")), nothing)
	}
	return nil
}

// cloneArgsShower leaves out the pointers that the flags put to no use.
func cloneArgsShower(layout *abi.Layout) dataShower {
	show := structureShower(layout)
	usedBy := map[string]uint64{
		"pidfd": unix.CLONE_PIDFD, "child_tid": unix.CLONE_CHILD_SETTID | unix.CLONE_CHILD_CLEARTID,
		"parent_tid": unix.CLONE_PARENT_SETTID, "tls": unix.CLONE_SETTLS,
	}
	return func(b, data []byte) []byte {
		data = slices.Clone(data)
		for name, flags := range usedBy {
			if f := layout.Field(name); loadField(layout.Field("flags"), data)&flags == 0 {
				clear(data[f.Offset:][:f.Size])
			}
		}
		return show(b, data)
	}
}

func (s style) appendArguments(b, data []byte) []byte {
	b = append(b, '[')
	for data = data[:min(len(data), argumentBytes)]; len(data) > 0; {
		word, rest, whole := bytes.Cut(data, []byte{0})
		b, data = s.quote(afterComma(b), word, !whole), rest
	}
	return append(b, ']')
}

func appendWaitStatus(b, data []byte) []byte {
	switch status := syscall.WaitStatus(word32(data, 0)); {
	case status.Exited():
		b = appendInt(append(b, "[exited "...), status.ExitStatus())
	case status.Signaled():
		b = appendDeath(append(b, '['), status)
	case status.Stopped():
		b = appendSignal(append(b, "[stopped by "...), uint64(status.StopSignal()))
	default:
		b = append(b, "[continued"...)
	}
	return append(b, ']')
}

func appendDeath(b []byte, status syscall.WaitStatus) []byte {
	if b = appendSignal(append(b, "killed by "...), uint64(status.Signal())); status.CoreDump() {
		b = append(b, " (core dumped)"...)
	}
	return b
}

// appendCapabilities takes the three sets' low words, and then their high ones.
func appendCapabilities(b, data []byte) []byte {
	capabilities := constantsOf("capability")
	for i, label := range [...]string{"{effective=", ", permitted=", ", inheritable="} {
		set := word32(data, 4*i) | word32(data, 12+4*i)<<32
		b = appendSet(append(b, label...), set, len(capabilities.choices), capabilities.append)
	}
	return append(b, '}')
}

// appendSet writes a set that holds most of its possible members as ~[those it lacks].
func appendSet(b []byte, set uint64, possible int, member numberShower) []byte {
	if bits.OnesCount64(set) > possible/2 {
		b, set = append(b, '~'), ^set&(1<<possible-1)
	}
	b = append(b, '[')
	for set != 0 {
		b = member(b, uint64(bits.TrailingZeros64(set)))
		if set &= set - 1; set != 0 {
			b = append(b, ' ')
		}
	}
	return append(b, ']')
}
