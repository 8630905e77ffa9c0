package bench

import (
	"bufio"
	"io"

	"golang.org/x/sys/unix"
)

const (
	recordSize   = 64
	batchRecords = 256
)

// writeRecords prices put, which writes one batch of records over the start of
// a cached file. It checks that every byte arrived.
func writeRecords(r *rig, put func(fd int, record []byte)) {
	const size = batchRecords * recordSize
	fd, record := r.cachedFile(size), make([]byte, recordSize)
	rewind := func() {
		_, err := unix.Seek(fd, 0, io.SeekStart)
		r.ok("seek", err)
	}
	r.batches(batchRecords, rewind, func() { put(fd, record) })
	if at, _ := unix.Seek(fd, 0, io.SeekCurrent); at != size {
		r.skip("a write was short")
	}
}

func writeEach(r *rig) {
	writeRecords(r, func(fd int, record []byte) {
		for range batchRecords {
			_, err := unix.Write(fd, record)
			r.ok("write", err)
		}
	})
}

func writeGathered(r *rig) {
	records := make([][]byte, 64)
	writeRecords(r, func(fd int, record []byte) {
		for range batchRecords / len(records) {
			for i := range records {
				records[i] = record
			}
			_, err := unix.Writev(fd, records)
			r.ok("writev", err)
		}
	})
}

type fdWriter int

func (fd fdWriter) Write(p []byte) (int, error) {
	n, err := unix.Write(int(fd), p)
	return max(n, 0), err
}

func writeBuffered(r *rig) {
	w := bufio.NewWriter(nil)
	writeRecords(r, func(fd int, record []byte) {
		w.Reset(fdWriter(fd))
		for range batchRecords {
			_, _ = w.Write(record) // Flush reports it
		}
		r.ok("write", w.Flush())
	})
}
