package uring_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"
	"weak"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/ringtoll/ringtoll/hot"
	"github.com/ringtoll/ringtoll/internal/testenv"
	"github.com/ringtoll/ringtoll/internal/testenv/pkgtest"
	"github.com/ringtoll/ringtoll/uring"
)

// eachMode runs test with the options of each mode.
func eachMode(t *testing.T, test func(*testing.T, []uring.Option)) {
	for mode, opts := range [][]uring.Option{
		uring.Calls:   {uring.OrdinaryCalls()},
		uring.Batched: nil,
		uring.Polled:  {uring.SQPoll(time.Millisecond)},
	} {
		t.Run(uring.Mode(mode).String(), func(t *testing.T) {
			if r := open(t, 1, opts...); r.Degraded() != nil {
				testenv.Missing(t, "%v", r.Degraded())
			} else if r.Mode() != uring.Mode(mode) {
				t.Fatalf("the mode is %v", r.Mode())
			}
			test(t, opts)
		})
	}
}

type tester interface {
	Helper()
	Fatalf(string, ...any)
	Cleanup(func())
}

func must(t tester, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatalf("%v", err)
	}
}

func open(t tester, depth int, opts ...uring.Option) *uring.Ring {
	r, err := uring.New(depth, opts...)
	must(t, err)
	r.SetDeadline(time.Now().Add(testenv.Patience))
	t.Cleanup(func() { r.Close() })
	return r
}

func file(t tester, dir string, contents []byte) int {
	path := filepath.Join(dir, "data")
	must(t, os.WriteFile(path, contents, 0o600))
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	must(t, err)
	t.Cleanup(func() { unix.Close(fd) })
	return fd
}

func sockets(t tester, flags int) (a, b int) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|flags, 0)
	must(t, err)
	t.Cleanup(func() {
		unix.Close(fds[0])
		unix.Close(fds[1])
	})
	return fds[0], fds[1]
}

// wait returns n results, in the order of their tags.
func wait(t tester, r *uring.Ring, n int) []uring.Result {
	t.Helper()
	results := make([]uring.Result, n)
	got, err := r.Wait(results, n)
	must(t, err)
	slices.SortFunc(results[:got], func(a, b uring.Result) int { return int(a.Tag) - int(b.Tag) })
	return results[:got]
}

func expect(t tester, r *uring.Ring, want ...uring.Result) {
	t.Helper()
	if got := wait(t, r, len(want)); !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// Random operations on the blocks of a file agree with a copy in memory.
func TestFileMatchesModel(t *testing.T) {
	eachMode(t, func(t *testing.T, opts []uring.Option) {
		dir := t.TempDir()
		pkgtest.Property(t, 15, func(t *rapid.T) {
			const blocks, size = 16, 64
			model := make([]byte, blocks*size)
			fd, depth := file(t, dir, model), rapid.IntRange(1, 9).Draw(t, "depth")
			r := open(t, depth, opts...)
			pending := map[uint64][]byte{} // by block
			block := func(tag uint64) []byte { return model[tag*size:][:len(pending[tag])] }
			collect := func(atLeast int) {
				results := make([]uring.Result, rapid.IntRange(1, depth).Draw(t, "room"))
				n, err := r.Wait(results, atLeast)
				must(t, err)
				for _, res := range results[:n] {
					if buf, ok := pending[res.Tag]; !ok || res.Err != nil || res.N != len(buf) || !bytes.Equal(buf, block(res.Tag)) {
						t.Fatalf("%+v: got %v, want %v", res, buf, block(res.Tag))
					}
					delete(pending, res.Tag)
				}
			}
			for step := range rapid.IntRange(1, 60).Draw(t, "steps") {
				tag := rapid.Uint64Range(0, blocks-1).Draw(t, "block")
				for pending[tag] != nil || len(pending) == depth {
					collect(1)
				}
				buf := bytes.Repeat([]byte{byte(step + 1)}, rapid.IntRange(0, size).Draw(t, "length"))
				pending[tag] = buf
				switch rapid.IntRange(0, 4).Draw(t, "action") {
				case 0, 1:
					copy(block(tag), buf)
					must(t, r.Write(fd, buf, int64(tag*size), tag))
				case 2:
					must(t, r.Read(fd, buf, int64(tag*size), tag))
				case 3:
					must(t, r.Read(fd, buf, int64(tag*size), tag), r.Submit())
				case 4:
					pending[tag] = []byte{}
					must(t, r.Nop(tag))
					collect(0)
				}
				if r.Pending() != len(pending) {
					t.Fatalf("%d are pending, want %d", r.Pending(), len(pending))
				}
			}
			for len(pending) > 0 {
				collect(depth)
			}
			if got, _ := os.ReadFile(filepath.Join(dir, "data")); !bytes.Equal(got, model) {
				t.Fatalf("the file is %v, want %v", got, model)
			}
		})
	})
}

// However a cancellation races with data, each byte is either reported or unread.
func TestCancelLosesNothing(t *testing.T) {
	eachMode(t, func(t *testing.T, opts []uring.Option) {
		pkgtest.Property(t, 15, func(t *rapid.T) {
			a, b := sockets(t, rapid.SampledFrom([]int{0, unix.SOCK_NONBLOCK}).Draw(t, "flags"))
			n := rapid.IntRange(1, 8).Draw(t, "receives")
			r, buf := open(t, n, opts...), make([]byte, n)
			for range 3 {
				for i := range n {
					must(t, r.Recv(a, buf[i:i+1], 7))
				}
				if rapid.Bool().Draw(t, "submit") {
					must(t, r.Submit())
				}
				left, err := unix.Write(b, make([]byte, rapid.IntRange(0, n).Draw(t, "bytes")))
				must(t, err, r.Cancel(7), r.Cancel(7))
				for _, res := range wait(t, r, n) {
					if left -= res.N; res.N != 1 && !errors.Is(res.Err, unix.ECANCELED) {
						t.Fatalf("got %+v", res)
					}
				}
				if unread, _, _ := unix.Recvfrom(a, buf, unix.MSG_DONTWAIT); max(unread, 0) != left || r.Pending() != 0 {
					t.Fatalf("%d bytes unread, want %d; %d pending", unread, left, r.Pending())
				}
			}
		})
	})
}

func TestEachOperationHasItsOwnResult(t *testing.T) {
	eachMode(t, func(t *testing.T, opts []uring.Option) {
		r, fd := open(t, 8, opts...), file(t, t.TempDir(), []byte("hello"))
		a, _ := sockets(t, 0)
		buf := func() []byte { return make([]byte, 9) }
		must(t, unix.Shutdown(a, unix.SHUT_RDWR),
			r.Read(fd, buf(), 2, 0), r.Read(-1, buf(), 0, 1), r.Read(fd, buf(), 5, 2), r.Read(1<<32+fd, buf(), 0, 3),
			r.Recv(fd, buf(), 4), r.Send(a, buf(), 5), r.Recv(a, buf(), 6), r.Fsync(fd, 7))
		if err := r.Nop(8); !errors.Is(err, uring.ErrFull) {
			t.Errorf("a ninth operation: %v", err)
		}
		expect(t, r, []uring.Result{
			{Tag: 0, N: 3}, {Tag: 1, Err: unix.EBADF}, {Tag: 2}, {Tag: 3, Err: unix.EBADF},
			{Tag: 4, Err: unix.ENOTSOCK}, {Tag: 5, Err: unix.EPIPE}, {Tag: 6}, {Tag: 7},
		}...)
		if r.Read(fd, nil, -1, 0) == nil {
			t.Error("a negative offset was queued")
		}
		if n, err := r.Wait(make([]uring.Result, 1), 1); n != 0 || err != nil {
			t.Errorf("Wait with nothing pending gave %d, %v", n, err)
		}
	})
}

func TestIdleStreamHoldsUpNothing(t *testing.T) {
	eachMode(t, func(t *testing.T, opts []uring.Option) {
		r := open(t, 4, opts...)
		a, b := sockets(t, 0)
		var pipe [2]int
		must(t, unix.Pipe2(pipe[:], unix.O_CLOEXEC))
		defer unix.Close(pipe[0])
		defer unix.Close(pipe[1])
		buf := make([]byte, 8)
		must(t, r.Recv(a, buf[:4], 0), r.Read(pipe[0], buf[4:], 0, 1), r.Nop(9))
		expect(t, r, uring.Result{Tag: 9})

		r.SetDeadline(time.Now().Add(5 * time.Millisecond))
		if n, err := r.Wait(make([]uring.Result, 1), 1); n != 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("Wait gave %d, %v", n, err)
		}
		r.SetDeadline(time.Time{})
		must(t, r.Send(b, []byte("ring"), 2), r.Write(pipe[1], []byte("toll"), 0, 3))
		expect(t, r, []uring.Result{{Tag: 0, N: 4}, {Tag: 1, N: 4}, {Tag: 2, N: 4}, {Tag: 3, N: 4}}...)
		if string(buf) != "ringtoll" {
			t.Errorf("got %q", buf)
		}
	})
}

func TestFsyncWaitsForEarlierWrites(t *testing.T) {
	eachMode(t, func(t *testing.T, opts []uring.Option) {
		// A full pipe is a file whose writes end when the test says. It refuses the sync itself.
		var pipe [2]int
		must(t, unix.Pipe2(pipe[:], unix.O_CLOEXEC|unix.O_NONBLOCK))
		defer unix.Close(pipe[0])
		defer unix.Close(pipe[1])
		buf := make([]byte, 2<<20)
		_, err := unix.Write(pipe[1], buf)
		r := open(t, 4, opts...)
		must(t, err, unix.SetNonblock(pipe[1], false),
			r.Write(pipe[1], []byte("x"), 0, 0), r.Fsync(pipe[1], 1), r.Fsync(pipe[1], 2), r.Fsync(file(t, t.TempDir(), nil), 3))
		expect(t, r, uring.Result{Tag: 3})
		must(t, r.Cancel(2))
		expect(t, r, uring.Result{Tag: 2, Err: unix.ECANCELED})
		_, err = unix.Read(pipe[0], buf)
		must(t, err)
		expect(t, r, uring.Result{Tag: 0, N: 1})
		expect(t, r, uring.Result{Tag: 1, Err: unix.EINVAL})
	})
}

func TestCloseTakesTheBuffersBack(t *testing.T) {
	eachMode(t, func(t *testing.T, opts []uring.Option) {
		r, buf := open(t, 4, opts...), make([]byte, 4)
		a, b := sockets(t, 0)
		must(t, r.Recv(a, buf[:2], 0), r.Submit(), r.Recv(a, buf[2:], 1), r.Close())
		_, err := unix.Write(b, []byte("late"))
		must(t, err)
		if n, _, _ := unix.Recvfrom(a, make([]byte, 9), unix.MSG_DONTWAIT); n != 4 || string(buf) != "\x00\x00\x00\x00" {
			t.Errorf("after Close, %d bytes are unread and the buffer is %q", n, buf)
		}
		_, err = r.Wait(nil, 0)
		for i, err := range []error{err, r.Nop(0), r.Submit(), r.Cancel(0), r.Close()} {
			if !errors.Is(err, uring.ErrClosed) {
				t.Errorf("step %d after Close: %v", i, err)
			}
		}
	})
}

func TestDroppedRingKeepsItsBuffers(t *testing.T) {
	a, _ := sockets(t, 0)
	ring, buffer := func() (weak.Pointer[uring.Ring], weak.Pointer[[64]byte]) {
		r, err := uring.New(1)
		must(t, err)
		if r.Degraded() != nil {
			testenv.Missing(t, "%v", r.Degraded())
		}
		buf := new([64]byte)
		must(t, r.Recv(a, buf[:], 0), r.Submit())
		return weak.Make(r), weak.Make(buf)
	}()
	runtime.GC()
	if buffer.Value() == nil {
		t.Fatal("a buffer that the kernel holds was collected")
	}
	must(t, ring.Value().Close())
	runtime.GC()
	if buffer.Value() != nil || ring.Value() != nil {
		t.Error("Close left the buffer or the Ring reachable")
	}
}

func TestDepth(t *testing.T) {
	for _, depth := range []int{-1, 0, uring.MaxDepth + 1} {
		if _, err := uring.New(depth); err == nil {
			t.Errorf("New(%d) succeeded", depth)
		}
	}
	r := open(t, uring.MaxDepth)
	for r.Nop(0) == nil {
		continue
	}
	if got := len(wait(t, r, uring.MaxDepth)); got != uring.MaxDepth {
		t.Errorf("got %d results", got)
	}
}

// reads returns a function that makes 4 rounds of 32 reads, and counts them.
func reads(t *testing.T, r *uring.Ring, done *int) func() {
	fd, buf, results := file(t, t.TempDir(), make([]byte, 32*512)), make([]byte, 32*512), make([]uring.Result, 32)
	return func() {
		*done = 0
		for range 4 {
			for i := range 32 {
				_ = r.Read(fd, buf[i*512:][:512], int64(i*512), 0)
			}
			n := 0
			if r.Mode() != uring.Polled {
				n, _ = r.Wait(results, 32)
			} else if r.Submit() == nil {
				for n < 32 {
					n += r.Reap(results[n:])
				}
			}
			for _, res := range results[:n] {
				*done += res.N / 512
			}
		}
	}
}

func TestSyscallsAndAllocations(t *testing.T) {
	eachMode(t, func(t *testing.T, opts []uring.Option) {
		r := open(t, 32, opts...)
		if r.Mode() == uring.Polled {
			r = open(t, 32, uring.SQPoll(time.Hour))
		}
		r.SetDeadline(time.Time{}) // reading the clock is a syscall on some machines
		var done int
		run := reads(t, r, &done)
		if allocs := testing.AllocsPerRun(30, run); allocs != 0 {
			t.Errorf("%v allocations", allocs)
		}
		want := map[uring.Mode]hot.Crossings{
			uring.Calls:   {Syscalls: 128, ByName: map[string]int{"pread64": 128}},
			uring.Batched: {Syscalls: 4, ByName: map[string]int{"io_uring_enter": 4}},
		}[r.Mode()]
		// Where a file system hands reads to workers, a signal can cut a wait short.
		var got hot.Crossings
		for range 20 {
			var err error
			got, err = hot.Count(run)
			must(t, err)
			if got.Faults = 0; got.String() == want.String() && done == 128 {
				return
			}
		}
		t.Errorf("%d reads took %v, want 128 in %v", done, got, want)
	})
}

func TestFallsBackUnderSeccomp(t *testing.T) {
	for name, c := range map[string]struct {
		number uint32
		errno  unix.Errno
	}{
		"blocked":      {unix.SYS_IO_URING_SETUP, unix.EPERM},
		"missing":      {unix.SYS_IO_URING_SETUP, unix.ENOSYS},
		"half-blocked": {unix.SYS_IO_URING_ENTER, unix.EPERM},
	} {
		t.Run(name, func(t *testing.T) {
			if !pkgtest.InOwnProcess(t) {
				return
			}
			pkgtest.Deny(t, c.number, c.errno)
			r := open(t, 32, uring.SQPoll(0))
			if r.Mode() != uring.Calls || !errors.Is(r.Degraded(), c.errno) {
				t.Fatalf("the mode is %v, because of %v", r.Mode(), r.Degraded())
			}
			var done int
			if reads(t, r, &done)(); done != 128 {
				t.Errorf("%d reads of 128", done)
			}
		})
	}
}
