package follow

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/stacks"
)

// Records hold bytes from the target: paths, stacks and registers.
func FuzzRecords(f *testing.F) {
	for kind := range uint8(probeRecordKindRECORD_FIRST_OWN + 1) {
		f.Add(kind, kind, bytes.Repeat([]byte{0xff}, 1024), []byte("/a\x00b"))
		f.Add(uint8(probeRecordKindRECORD_MAPPED), kind, bytes.Repeat([]byte{1, 0, 0, 0}, 300), make([]byte, 1024))
	}
	f.Fuzz(func(t *testing.T, firstKind, secondKind uint8, first, second []byte) {
		const serial, absentPID = 7, 1 << 30
		follower := &Follower{threads: map[uint32]*Thread{}, processes: map[uint32]*process{}, Resolver: stacks.New(stacks.Options{})}
		defer follower.Resolver.Close()
		follower.config.Record = func(uint32, *Thread, []byte) {}
		for i, kind := range []uint8{firstKind, secondKind} {
			head := probeRecordHead{Kind: uint32(kind), Serial: serial, Process: absentPID, Pid: absentPID, Tid: absentPID}
			record, _ := binary.Append(nil, binary.NativeEndian, &head)
			follower.handle(slices.Concat(record, [][]byte{first, second}[i]))
			if follower.readError != nil {
				return
			}
			thread, ended := follower.threads[serial], head.Kind == uint32(probeRecordKindRECORD_ENDED)
			if kind := probeRecordKind(kind); kind == probeRecordKindRECORD_ANNOUNCED || kind == probeRecordKindRECORD_PYTHON_CODE {
				continue // these are about a process
			}
			if (thread == nil) != ended {
				t.Fatalf("after a record of kind %d, the thread is %+v", kind, thread)
			}
			if !ended && slices.ContainsFunc(follower.Resolver.Frames(thread.Trace.ID), func(f profile.Frame) bool { return f.Function == "" }) {
				t.Error("a frame has no name")
			}
		}
	})
}
