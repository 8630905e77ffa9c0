package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/ringtoll/ringtoll/mapped"
	"github.com/ringtoll/ringtoll/uring"
)

const (
	block    = 512
	depth    = 32
	dataSize = 64 << 20
	readTime = 400 * time.Millisecond
)

// createData writes a file, which leaves it in the page cache.
func createData(dir string) (*os.File, error) {
	file, err := os.Create(filepath.Join(dir, "data"))
	if err != nil {
		return nil, err
	}
	_, err = io.CopyN(file, rand.NewChaCha8([32]byte{}), dataSize)
	return file, errors.Join(err, file.Sync())
}

func randomOffset() int64 { return rand.Int64N(dataSize/block) * block }

func readContests(data *os.File) []contest {
	batched := []string{fmt.Sprint("--iodepth_batch_submit=", depth), fmt.Sprint("--iodepth_batch_complete_max=", depth)}
	return []contest{
		{"uring", "Cached 512-byte random read, depth 32", []runner{
			{"`uring`", viaRing(data)},
			{"fio, in batches of 32", viaFio(data, batched...)},
			{"fio, default batching", viaFio(data)},
		}},
		{"uring", "The same with SQPOLL", []runner{
			{"`uring`", viaRing(data, uring.SQPoll(0))},
			{"fio, in batches of 32", viaFio(data, append(batched, "--sqthread_poll=1")...)},
			{"fio, default batching", viaFio(data, "--sqthread_poll=1")},
		}},
		{"mapped", "The same, one at a time", []runner{
			{"`mapped.File`", func() (float64, error) {
				f, err := mapped.Open(data.Name())
				if err != nil {
					return 0, err
				}
				defer f.Close()
				return viaReadAt(f)
			}},
			{"`os.File`", func() (float64, error) { return viaReadAt(data) }},
		}},
	}
}

// timeReads repeats step, which returns how many reads it finished.
func timeReads(step func() (int, error)) (float64, error) {
	total, began := 0, time.Now()
	for time.Since(began) < readTime {
		for range 100 {
			n, err := step()
			if err != nil {
				return 0, err
			}
			total += n
		}
	}
	return float64(time.Since(began)) / float64(total), nil
}

func viaReadAt(r io.ReaderAt) (float64, error) {
	buf := make([]byte, block)
	return timeReads(func() (int, error) {
		_, err := r.ReadAt(buf, randomOffset())
		return 1, err
	})
}

func viaRing(data *os.File, opts ...uring.Option) func() (float64, error) {
	return func() (float64, error) {
		ring, err := uring.New(depth, opts...)
		if err != nil {
			return 0, err
		}
		defer ring.Close()
		if err := ring.Degraded(); err != nil {
			return 0, err
		}
		fd, bufs, results := int(data.Fd()), new([depth][block]byte), make([]uring.Result, depth)
		// fio registers its file too, but only with SQPOLL.
		if ring.Mode() == uring.Polled {
			if err := ring.RegisterFiles(fd); err != nil {
				return 0, err
			}
		}
		for i := range results {
			results[i] = uring.Result{Tag: uint64(i), N: block}
		}
		// Each read that ends is replaced at once, which keeps the queue full.
		n := depth
		return timeReads(func() (int, error) {
			for _, r := range results[:n] {
				if r.N != block {
					return 0, fmt.Errorf("a read gave %+v", r)
				}
				if err := ring.Read(fd, bufs[r.Tag][:], randomOffset(), r.Tag); err != nil {
					return 0, err
				}
			}
			n, err = ring.Wait(results, 1)
			return n, err
		})
	}
}

func viaFio(data *os.File, flags ...string) func() (float64, error) {
	args := slices.Concat([]string{
		"--name=reads", "--filename=" + data.Name(), "--ioengine=io_uring", "--rw=randread", "--readonly",
		fmt.Sprint("--bs=", block), fmt.Sprint("--iodepth=", depth), fmt.Sprintf("--runtime=%dms", readTime.Milliseconds()),
		"--thread", "--time_based", "--invalidate=0", "--norandommap", "--gtod_reduce=1", "--output-format=json",
	}, flags)
	return func() (float64, error) {
		out, err := exec.Command("fio", args...).Output()
		if err != nil {
			return 0, err
		}
		var report struct {
			Jobs []struct{ Read struct{ IOPS float64 } }
		}
		if json.Unmarshal(out, &report) != nil || len(report.Jobs) != 1 || report.Jobs[0].Read.IOPS == 0 {
			return 0, fmt.Errorf("no result in %.200q", out)
		}
		return 1e9 / report.Jobs[0].Read.IOPS, nil
	}
}
