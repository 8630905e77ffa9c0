package ebpf

import "github.com/ringtoll/ringtoll/internal/linux/abi"

// shape is struct shape of bpf/shapes.h. Its waits are numbered as abi.Wait.
type shape struct{ FD, Path, Pointed, Flags, Wait uint8 }

func shapeOf(_ abi.ABI, name string) shape {
	call, base := abi.OperandsOf(name), abi.BaseName(name)
	var flags profilerShapeFlag
	switch base {
	case "select", "_newselect", "pselect6", "ppoll":
		flags = profilerShapeFlagSHAPE_OVERWRITES_POINTED
	case "close", "connect":
		flags = profilerShapeFlagSHAPE_CHANGES_FIRST
	case "dup2", "dup3":
		flags = profilerShapeFlagSHAPE_CHANGES_SECOND
	case "close_range":
		flags = profilerShapeFlagSHAPE_CHANGES_ALL
	case "wait4", "waitid", "waitpid":
		flags = profilerShapeFlagSHAPE_REAPS
	}
	if call.Reads {
		flags |= profilerShapeFlagSHAPE_READS
	}
	if call.Writes {
		flags |= profilerShapeFlagSHAPE_WRITES
	}
	if (call.Reads || call.Writes) && call.FD == 0 {
		flags |= profilerShapeFlagSHAPE_CONVERSES
	}
	return shape{uint8(call.FD + 1), uint8(call.Path + 1), uint8(call.Pointed + 1), uint8(flags), uint8(abi.WaitOf(base))}
}
