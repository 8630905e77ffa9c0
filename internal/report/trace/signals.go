package trace

import (
	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/profile/event"
	"golang.org/x/sys/unix"
)

func appendSignalSet(b, data []byte) []byte {
	return appendSet(b, word64(data, 0), lastSignal, func(b []byte, bit uint64) []byte { return appendSignal(b, bit+1) })
}

// A signalInfo is what a siginfo says. Which of its fields count depends on the signal and the code.
type signalInfo struct {
	number, code                  int
	hasSender, isChild, isAddress bool
	pid, uid, status              int32
	address                       uint64
}

const (
	sentByUser   = 0    // SI_USER
	sentByKernel = 0x80 // SI_KERNEL
	sentByTimer  = -2   // SI_TIMER
	sentForIO    = -5   // SI_SIGIO
	childExited  = 1    // CLD_EXITED
)

// parseSignalInfo takes the size of a pointer, to which the union of details is aligned.
func parseSignalInfo(data []byte, pointerBytes int) signalInfo {
	s := signalInfo{number: int(int32(word32(data, 0))), code: int(int32(word32(data, 8)))}
	details := data[max(12, 2*pointerBytes):]
	s.pid, s.uid, s.status = int32(word32(details, 0)), int32(word32(details, 4)), int32(word32(details, 8))
	s.address = load(&abi.Layout{Size: pointerBytes}, details)
	isSpecific := s.code > sentByUser && s.code < sentByKernel
	s.isChild = isSpecific && s.number == int(unix.SIGCHLD)
	s.isAddress = isSpecific && abi.SignalCause(s.number, s.code) != ""
	s.hasSender = s.isChild || s.code <= sentByUser && s.code != sentByTimer && s.code != sentForIO
	return s
}

func (s signalInfo) appendCode(b []byte) []byte {
	// The codes of one signal are in a set that bears its name.
	if own := constantsOf(abi.SignalName(s.number)); own != nil && s.code > sentByUser && s.code < sentByKernel {
		return own.append(b, uint64(s.code))
	}
	return constantsOf("signalcode").append(b, uint64(s.code))
}

func (s signalInfo) appendStatus(b []byte) []byte {
	if s.code == childExited {
		return appendInt(b, s.status)
	}
	return appendSignal(b, uint64(s.status))
}

// appendDetails writes the code, and the fields that it gives a meaning.
func (s signalInfo) appendDetails(b []byte) []byte {
	if b = s.appendCode(b); s.hasSender {
		b = appendUnsigned(append(appendInt(append(b, ", pid="...), s.pid), ", uid="...), uint64(uint32(s.uid)))
	}
	if s.isChild {
		b = s.appendStatus(append(b, ", status="...))
	}
	if s.isAddress {
		b = appendPointer(append(b, ", address="...), s.address)
	}
	return b
}

func appendSignalInfo(b, data []byte, pointerBytes int) []byte {
	s := parseSignalInfo(data, pointerBytes)
	if s.number == 0 {
		return append(b, "{}"...)
	}
	return append(s.appendDetails(append(appendSignal(append(b, '{'), uint64(s.number)), ", "...)), '}')
}

// infoOf reports false for a signal whose details are unknown.
func infoOf(s *event.Signal) (signalInfo, bool) {
	if len(s.Info) < abi.SignalInfoBytes {
		return signalInfo{}, false
	}
	return parseSignalInfo(s.Info, 8), true
}
