package stream

import (
	"encoding/binary"
	"io"
	"os"
	"strconv"

	"github.com/ringtoll/ringtoll/internal/observe/tracer"
	"github.com/ringtoll/ringtoll/internal/profile/event"
)

// fetch copies memory from outside the task, as bpf/pieces.h does from within. It returns nil
// where nothing can be read.
func fetch(c *event.Call, f event.Fetch) []byte {
	memory, addr, size := tracer.Memory(c.TID), c.Args[f.Arg], uint64(f.Size)
	if f.Extent == event.Arguments && c.Succeeded() {
		return newArguments(c.TID, f.Size)
	}
	if addr == 0 || f.Output && !c.Succeeded() {
		return nil
	}
	readable := true
	word := func(addr uint64, size int) uint64 {
		var word [8]byte
		_, err := memory.ReadAt(word[:size], int64(addr))
		readable = readable && err == nil
		return binary.LittleEndian.Uint64(word[:])
	}
	next := c.Args[min(f.Arg+1, len(c.Args)-1)]
	switch f.Extent {
	case event.String, event.Program:
		if text, ok := memory.String(addr, f.Size-1); ok {
			return append([]byte{}, text...)
		}
		return nil
	case event.NextArgument:
		size = min(size, next)
	case event.NextPollFDs:
		size = min(size, 8*uint64(uint32(next)))
	case event.NextPointed:
		size = min(size, word(next, 4))
	case event.Returned:
		size = min(size, uint64(c.Ret))
	case event.Message:
		const vectorInMessage = 16
		addr = word(addr+vectorInMessage, 8)
		fallthrough
	case event.Vector:
		addr, size = word(addr, 8), min(size, word(addr+8, 8), uint64(c.Ret))
	}
	data := make([]byte, size)
	if _, err := memory.ReadAt(data, int64(addr)); err != nil || !readable {
		return nil
	}
	return data
}

func newArguments(tid, limit int) []byte {
	file, err := os.Open("/proc/" + strconv.Itoa(tid) + "/cmdline")
	if err != nil {
		return nil
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, int64(limit))) // what was read will do
	return data
}
