package stream

import (
	"encoding/binary"
	"io"
	"math"
	"os"
	"strconv"

	"github.com/ringtoll/ringtoll/internal/observe/tracer"
	"github.com/ringtoll/ringtoll/internal/profile/event"
)

// A fetcher copies a call's memory from outside its task, as bpf/pieces.h does from within.
type fetcher struct{ *event.Call }

const unbounded = math.MaxInt32

// rooms holds, for each of a call's fetches, what its Room was as the call began.
type rooms [event.MaxFetches]int

// atEntry takes what the call is about to overwrite.
func (c fetcher) atEntry(rooms *rooms) {
	for i := range c.Fetches {
		f := &c.Fetches[i]
		if rooms[i] = c.count(f.Room); f.Early || f.Extent == event.Program {
			c.Memory[i] = c.fetch(f, unbounded)
		}
	}
}

func (c fetcher) atExit(rooms *rooms) {
	for i := range c.Fetches {
		if f := &c.Fetches[i]; !f.Early && f.Extent != event.Program {
			c.Memory[i] = c.fetch(f, rooms[i])
		}
	}
}

// fetch returns nil where nothing can be read.
func (c fetcher) fetch(f *event.Fetch, room int) []byte {
	if f.Output && !c.Succeeded() {
		return nil
	}
	if f.Extent == event.Arguments && c.Succeeded() {
		return newArguments(c.TID, f.Size)
	}
	address, size := c.value(f.Address), f.Size
	switch {
	case address == 0:
		return nil
	case f.Extent == event.String || f.Extent == event.Program:
		if text, ok := tracer.Memory(c.TID).String(address, f.Size-1); ok {
			return append([]byte{}, text...)
		}
		return nil
	case f.Extent == event.Arguments:
		return c.strings(f, address)
	case f.Extent == event.Vector:
		return c.vector(f, address)
	case f.Extent == event.Bits:
		size = min(size, (c.count(f.Count)+7)/8)
	case f.Count != event.Source{}:
		size = min(size, f.Unit*min(c.count(f.Count), c.count(f.Limit), room))
	}
	return c.read(address, size)
}

func (c fetcher) vector(f *event.Fetch, address uint64) []byte {
	data, left := []byte{}, uint64(c.count(f.Limit))
	for range min(c.count(f.Count), event.MaxVectorBuffers) {
		length := min(left, c.word(address+uint64(f.Unit), f.Unit))
		buffer := c.read(c.word(address, f.Unit), min(int(length), f.Size))
		if buffer == nil {
			return nil
		}
		data, left, address = append(data, buffer...), left-length, address+2*uint64(f.Unit)
	}
	return data
}

func (c fetcher) strings(f *event.Fetch, address uint64) []byte {
	data := []byte{}
	for i := range event.MaxVectorBuffers {
		pointer := c.word(address+uint64(i*f.Unit), f.Unit)
		if pointer == 0 {
			break
		}
		text, ok := tracer.Memory(c.TID).String(pointer, f.Size)
		if !ok {
			return nil
		}
		data = append(append(data, text...), 0)
	}
	return data
}

func (c fetcher) read(address uint64, size int) []byte {
	data := make([]byte, size)
	if _, err := tracer.Memory(c.TID).ReadAt(data, int64(address)); err != nil {
		return nil
	}
	return data
}

// word returns 0 where it cannot read.
func (c fetcher) word(address uint64, width int) uint64 {
	var word [8]byte
	copy(word[:], c.read(address, width))
	return binary.LittleEndian.Uint64(word[:])
}

func (c fetcher) value(s event.Source) uint64 {
	value := uint64(c.Ret)
	if s.Register <= event.Result {
		value = c.Args[s.Register-1]
	}
	for i, width := range s.Widths {
		if width != 0 {
			value = c.word(value+uint64(s.Offsets[i]), int(width))
		}
	}
	return value
}

func (c fetcher) count(s event.Source) int {
	if s.Register == 0 {
		return unbounded
	}
	return max(0, int(int32(c.value(s))))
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
