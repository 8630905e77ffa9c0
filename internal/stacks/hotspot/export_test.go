package hotspot

import (
	"io"

	"github.com/ringtoll/ringtoll/internal/stacks/managed"
)

const (
	HintGone    = hintGone
	HintChanged = hintChanged
	HintVersion = hintVersion
)

// Restart makes a runtime forget the process, and read it through a filter from now on.
func Restart(runtime managed.Runtime, filter func(io.ReaderAt) io.ReaderAt) {
	j := runtime.(*jvm)
	*j = jvm{process: j.process, exported: j.exported, mem: memory{from: filter(j.process)}}
}

// VersionAddress returns where the process keeps the number of its version.
func VersionAddress(runtime managed.Runtime) uint64 {
	j := runtime.(*jvm)
	return readTables(&j.mem, j.exported).values["Abstract_VM_Version::_vm_major_version"]
}

// ReadWaits is Waits without its further tries.
func ReadWaits(runtime managed.Runtime) ([]managed.ThreadWait, error) {
	return runtime.(*jvm).readWaits()
}
