package abi

import (
	"encoding/binary"
	"strconv"
)

const (
	sigIll  = 4
	sigTrap = 5
	sigBus  = 7
	sigFpe  = 8
	sigSegv = 11

	// The kernel's range. A libc keeps the first few, so its SIGRTMIN is higher.
	sigRTMin = 32
	sigRTMax = 64

	// siKernel is the si_code of a trap for which the CPU gave no detail.
	siKernel = 0x80
)

// SignalName returns a name such as "SIGUSR1". Real-time signals count from
// the kernel's SIGRTMIN, 32, as strace does: 34 is "SIGRT_2".
func SignalName(sig int) string {
	switch {
	case sig > 0 && sig < len(signals):
		return signals[sig]
	case sig == sigRTMin:
		return "SIGRTMIN"
	case sig > sigRTMin && sig <= sigRTMax:
		return "SIGRT_" + strconv.Itoa(sig-sigRTMin)
	}
	return "signal_" + strconv.Itoa(sig)
}

// SignalCause says what an instruction did to raise a signal, given its
// si_code. It returns "" for a signal that no instruction raised.
func SignalCause(sig, code int) string {
	if code <= 0 { // sent by a process
		return ""
	}
	if cause, ok := causes[[2]int{sig, code}]; ok {
		return cause
	}
	return generalCauses[sig]
}

var causes = map[[2]int]string{
	{sigSegv, 1}:        "bad access: address not mapped",
	{sigSegv, 2}:        "bad access: page permissions forbid it",
	{sigSegv, siKernel}: "privileged instruction or invalid address", // x86's general protection fault
	{sigBus, 1}:         "bad access: misaligned address",
	{sigBus, 2}:         "bad access: nothing backs the mapped page",
	{sigIll, 5}:         "privileged instruction",
	{sigIll, 6}:         "privileged instruction",
	{sigFpe, 1}:         "division by zero",
	{sigFpe, 2}:         "integer overflow",
	{sigFpe, 3}:         "floating-point division by zero",
	{sigTrap, 2}:        "single step",
}

var generalCauses = map[int]string{
	sigSegv: "bad access",
	sigBus:  "bad access",
	sigIll:  "illegal instruction",
	sigFpe:  "floating-point exception",
	sigTrap: "breakpoint",
}

// SignalInfoBytes is as much of a siginfo as the kernel ever fills.
const SignalInfoBytes = 48

// SignalCode returns the si_code of a siginfo, and 0 for nil.
func SignalCode(info []byte) int {
	const codeOffset = 8
	if len(info) < SignalInfoBytes {
		return 0
	}
	return int(int32(binary.NativeEndian.Uint32(info[codeOffset:])))
}
