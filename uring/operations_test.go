package uring_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/ringtoll/ringtoll/hot"
	"github.com/ringtoll/ringtoll/internal/testenv"
	"github.com/ringtoll/ringtoll/internal/testenv/pkgtest"
	"github.com/ringtoll/ringtoll/uring"
)

func socket(t tester, family, flags int) int {
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|flags, 0)
	must(t, err)
	t.Cleanup(func() { unix.Close(fd) })
	return fd
}

func openDescriptors(t tester) int {
	entries, err := os.ReadDir("/proc/self/fd")
	must(t, err)
	return len(entries)
}

func TestWriteKeepsAMessageWhole(t *testing.T) {
	eachMode(t, func(t *testing.T, opts []uring.Option) {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
		var pipe [2]int
		must(t, err, unix.Pipe2(pipe[:], unix.O_CLOEXEC))
		r, message := open(t, 1, opts...), bytes.Repeat([]byte("123456789"), 1000)
		for _, ends := range [][2]int{pair, pipe} {
			defer unix.Close(ends[0])
			defer unix.Close(ends[1])
			for _, write := range []func() error{
				func() error { return r.Write(ends[1], message, 0, 0) },
				func() error {
					return r.Writev(ends[1], [][]byte{message[:5], nil, message[5:5000], message[5000:]}, 0, 0)
				},
			} {
				must(t, write())
				expect(t, r, uring.Result{N: len(message)})
				got := make([]byte, 10_000)
				must(t, r.Readv(ends[0], [][]byte{got[:7], got[7:]}, 0, 0))
				if expect(t, r, uring.Result{N: len(message)}); !bytes.HasPrefix(got, message) {
					t.Error("the message changed on the way")
				}
			}
		}
	})
}

// onThreadThatExits returns once the thread that ran f is gone.
func onThreadThatExits(t *testing.T, f func()) {
	tids := make(chan int)

	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() { // the main thread never exits, so keep it busy
			defer runtime.UnlockOSThread()
			onThreadThatExits(t, f)
			tids <- 0
			return
		}
		f()
		tids <- unix.Gettid()
	}()
	task := fmt.Sprint("/proc/self/task/", <-tids)
	testenv.Eventually(t, "the thread has exited", func() bool { return unix.Access(task, unix.F_OK) != nil })
}

func TestOperationsOutliveTheirThread(t *testing.T) {
	eachMode(t, func(t *testing.T, opts []uring.Option) {
		r, buf := open(t, 4, opts...), make([]byte, 8)
		a, b := sockets(t, 0)
		var err error
		onThreadThatExits(t, func() {
			err = errors.Join(r.Chain(func() error {
				return errors.Join(r.Recv(a, buf[:4], 0), r.Send(a, buf[:4], 1))
			}), r.Submit())
		})
		_, writeErr := unix.Write(b, []byte("ring"))
		// The last can end only after the others have been taken up again.
		must(t, err, writeErr, r.Recv(b, buf[4:], 2))
		if expect(t, r, []uring.Result{{Tag: 0, N: 4}, {Tag: 1, N: 4}, {Tag: 2, N: 4}}...); string(buf) != "ringring" {
			t.Errorf("got %q", buf)
		}

		onThreadThatExits(t, func() { err = errors.Join(r.Recv(a, buf, 3), r.Submit()) })
		_, writeErr = unix.Write(b, []byte("toll"))
		must(t, err, writeErr)
		results := make([]uring.Result, 1)
		testenv.Eventually(t, "Reap alone finds the result", func() bool { return r.Reap(results) == 1 })
		if results[0] != (uring.Result{Tag: 3, N: 4}) {
			t.Errorf("got %+v", results[0])
		}
	})
}

func TestAcceptAndConnect(t *testing.T) {
	eachMode(t, func(t *testing.T, opts []uring.Option) {
		r := open(t, 2, opts...)
		for _, flags := range []int{0, unix.SOCK_NONBLOCK} {
			for family, local := range map[int]unix.Sockaddr{
				unix.AF_INET:  &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}},
				unix.AF_INET6: &unix.SockaddrInet6{Addr: [16]byte{15: 1}},
				unix.AF_UNIX:  &unix.SockaddrUnix{Name: filepath.Join(t.TempDir(), "s")},
			} {
				listener, client := socket(t, family, flags), socket(t, family, flags)
				must(t, unix.Bind(listener, local))
				address, err := unix.Getsockname(listener)
				must(t, err, r.Connect(socket(t, family, flags), address, 0))
				expect(t, r, uring.Result{Err: unix.ECONNREFUSED})

				must(t, unix.Listen(listener, 1), r.Accept(listener, 0), r.Submit(), r.Connect(client, address, 1))
				results := wait(t, r, 2)
				must(t, results[0].Err, results[1].Err, r.Send(client, []byte("hi"), 0), r.Recv(results[0].N, make([]byte, 9), 1))
				expect(t, r, uring.Result{Tag: 0, N: 2}, uring.Result{Tag: 1, N: 2})
				if got, _ := unix.FcntlInt(uintptr(client), unix.F_GETFL, 0); got&unix.O_NONBLOCK != flags {
					t.Errorf("the socket's flags became %#x", got)
				}
				must(t, r.CloseFD(results[0].N, 0), r.Accept(client, 1))
				expect(t, r, uring.Result{Tag: 0}, uring.Result{Tag: 1, Err: unix.EINVAL})
			}
		}
		for _, bad := range []unix.Sockaddr{nil, &unix.SockaddrInet4{Port: 1 << 16}, &unix.SockaddrUnix{}, &unix.SockaddrVM{}} {
			if r.Connect(-1, bad, 0) == nil || r.Pending() != 0 {
				t.Errorf("the address %v was queued", bad)
			}
		}
	})
}

func TestOpenAndCloseLeakNothing(t *testing.T) {
	eachMode(t, func(t *testing.T, opts []uring.Option) {
		path := filepath.Join(t.TempDir(), "new")
		before := openDescriptors(t)
		r := open(t, 4, opts...)
		must(t, r.Open(unix.AT_FDCWD, path, unix.O_RDWR|unix.O_CREAT, 0o600, 0), r.Open(unix.AT_FDCWD, path+"/x/y", unix.O_RDONLY, 0, 1))
		results := wait(t, r, 2)
		fd := results[0].N
		info, err := os.Stat(path)
		must(t, results[0].Err, err)
		if flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); flags != unix.FD_CLOEXEC || info.Mode() != 0o600 || results[1].Err == nil {
			t.Errorf("flags %d, mode %v, results %v", flags, info.Mode(), results)
		}
		if r.Open(unix.AT_FDCWD, "a\x00b", 0, 0, 0) == nil {
			t.Error("a path with a NUL was queued")
		}
		must(t, r.Open(unix.AT_FDCWD, path, unix.O_RDONLY, 0, 0), r.Submit(),
			r.Chain(func() error { return errors.Join(r.Sleep(time.Hour, 1), r.CloseFD(fd, 2)) }), r.Close())
		if after := openDescriptors(t); after != before {
			t.Errorf("%d descriptors, and %d before", after, before)
		}
	})
}

// Each step of a chain sees the work of those before it, and a failure stops the rest.
func TestChainMatchesModel(t *testing.T) {
	eachMode(t, func(t *testing.T, opts []uring.Option) {
		dir := t.TempDir()
		pkgtest.Property(t, 30, func(t *rapid.T) {
			const depth = 10
			r, fd, cell := open(t, depth, opts...), file(t, dir, []byte{0}), make([]byte, depth+1)
			a, b := sockets(t, 0)
			if rapid.Bool().Draw(t, "registered") {
				must(t, r.RegisterBuffers(cell), r.RegisterFiles(fd))
			}
			type step struct {
				queue  func(tag uint64) error
				result uring.Result
				breaks bool
			}
			// A byte moves on by one cell with each pair of good steps.
			at := 0
			pairs := []func(from, to []byte) [2]step{
				func(from, to []byte) [2]step {
					return [2]step{
						{func(tag uint64) error { return r.Write(fd, from, 0, tag) }, uring.Result{N: 1}, false},
						{func(tag uint64) error { return r.Readv(fd, [][]byte{to}, 0, tag) }, uring.Result{N: 1}, false},
					}
				},
				func(from, to []byte) [2]step {
					return [2]step{
						{func(tag uint64) error { return r.Send(a, from, tag) }, uring.Result{N: 1}, false},
						{func(tag uint64) error { return r.Recv(b, to[:1:1], tag) }, uring.Result{N: 1}, false},
					}
				},
			}
			others := []step{
				{r.Nop, uring.Result{}, false},
				{func(tag uint64) error { return r.Sleep(time.Microsecond, tag) }, uring.Result{}, false},
				{func(tag uint64) error { return r.Fsync(a, tag) }, uring.Result{Err: unix.EINVAL}, true},
				{func(tag uint64) error { return r.Read(fd, make([]byte, 2), 0, tag) }, uring.Result{N: 1}, true},
				{func(tag uint64) error { return r.Write(-1, nil, 0, tag) }, uring.Result{Err: unix.EBADF}, true},
				{func(tag uint64) error { return r.Send(fd, nil, tag) }, uring.Result{Err: unix.ENOTSOCK}, true},
				{func(tag uint64) error { return r.CloseFD(-1, tag) }, uring.Result{Err: unix.EBADF}, true},
				{func(tag uint64) error { return r.Open(unix.AT_FDCWD, "", 0, 0, tag) }, uring.Result{Err: unix.ENOENT}, true},
				{func(tag uint64) error { return errors.Join(r.Recv(a, make([]byte, 1), tag), r.Timeout(0)) }, uring.Result{Err: unix.ETIMEDOUT}, true},
			}
			var steps []step
			for range rapid.IntRange(0, depth/2-1).Draw(t, "pairs") {
				pair := rapid.SampledFrom(pairs).Draw(t, "pair")(cell[at:at+1], cell[at+1:at+2])
				steps, at = append(steps, pair[:]...), at+1
			}
			place := rapid.IntRange(0, at).Draw(t, "place")
			other := others[rapid.IntRange(0, len(others)-1).Draw(t, "other")]
			if steps = slices.Insert(steps, 2*place, other); other.breaks {
				at = place
			}

			cell[0] = 7
			var want []uring.Result
			must(t, r.Chain(func() (err error) {
				for i, s := range steps {
					if other.breaks && i > 2*place {
						s.result = uring.Result{Err: unix.ECANCELED}
					}
					s.result.Tag = uint64(i)
					want, err = append(want, s.result), errors.Join(err, s.queue(uint64(i)))
				}
				return err
			}))
			if expect(t, r, want...); bytes.Count(cell, []byte{7}) != at+1 {
				t.Fatalf("the byte should have moved %d times: %v", at, cell)
			}
		})
	})
}

func TestChainIsQueuedWholeOrNotAtAll(t *testing.T) {
	eachMode(t, func(t *testing.T, opts []uring.Option) {
		r, fd := open(t, 2, opts...), file(t, t.TempDir(), nil)
		err := r.Chain(func() error { return errors.Join(r.Write(fd, []byte("x"), 0, 0), r.Fsync(fd, 1), r.Nop(2)) })
		if !errors.Is(err, uring.ErrFull) || r.Pending() != 0 || r.Chain(r.Submit) == nil {
			t.Fatalf("%v, with %d pending", err, r.Pending())
		}
		must(t, r.Chain(func() error { return errors.Join(r.Write(fd, []byte("y"), 0, 0), r.Fsync(fd, 1)) }))
		expect(t, r, uring.Result{Tag: 0, N: 1}, uring.Result{Tag: 1})
	})
}

func TestChainedSendIsWhole(t *testing.T) {
	eachMode(t, func(t *testing.T, opts []uring.Option) {
		a, b := sockets(t, 0)
		out, err := unix.Dup(a)
		r, message := open(t, 2, opts...), bytes.Repeat([]byte("1234567"), 200_000)
		must(t, err, r.Chain(func() error { return errors.Join(r.Send(out, message, 0), r.CloseFD(out, 1)) }))
		in, err := unix.Dup(b)
		must(t, err)
		arrived := make(chan bool)
		go func() {
			got, file := make([]byte, len(message)), os.NewFile(uintptr(in), "socket")
			_, err := io.ReadFull(file, got)
			arrived <- errors.Join(err, file.Close()) == nil && bytes.Equal(got, message)
		}()
		if expect(t, r, uring.Result{N: len(message)}, uring.Result{Tag: 1}); !<-arrived {
			t.Error("the message changed on the way")
		}
	})
}

func TestChainTakesOneSyscall(t *testing.T) {
	r, buf, results := open(t, 3), make([]byte, 4), make([]uring.Result, 3)
	a, b := sockets(t, 0)
	r.SetDeadline(time.Time{})
	run := func() {
		_ = r.Chain(func() error { return cmp.Or(r.Send(a, buf, 0), r.Recv(b, buf, 1), r.Send(b, buf[:0], 2)) })
		_, _ = r.Wait(results, 3)
	}
	c, err := hot.Count(run)
	if allocs := testing.AllocsPerRun(10, run); err != nil || c.Syscalls != 1 || allocs != 0 || results[1].N != 4 {
		t.Errorf("%v, %v, %v allocations, results %v", c, err, allocs, results)
	}
}

func TestCancelInAChain(t *testing.T) {
	eachMode(t, func(t *testing.T, opts []uring.Option) {
		r, buf := open(t, 3, opts...), make([]byte, 2)
		a, b := sockets(t, 0)
		must(t, r.Chain(func() error { return errors.Join(r.Recv(a, buf[:1], 0), r.Recv(a, buf[1:], 1), r.Nop(2)) }), r.Submit(), r.Cancel(1))
		_, err := unix.Write(b, []byte("x"))
		must(t, err)
		expect(t, r, uring.Result{N: 1}, uring.Result{Tag: 1, Err: unix.ECANCELED}, uring.Result{Tag: 2, Err: unix.ECANCELED})
	})
}

func TestTimeoutAndSleep(t *testing.T) {
	eachMode(t, func(t *testing.T, opts []uring.Option) {
		const short = 5 * time.Millisecond
		r, began := open(t, 4, opts...), time.Now()
		a, _ := sockets(t, 0)
		if r.Timeout(short) == nil {
			t.Error("Timeout found an operation")
		}
		must(t, r.Recv(a, make([]byte, 1), 0), r.Timeout(short), r.Nop(1), r.Timeout(time.Hour), r.Sleep(2*short, 2), r.Sleep(1<<63-1, 3))
		expect(t, r, uring.Result{Tag: 0, Err: unix.ETIMEDOUT}, uring.Result{Tag: 1}, uring.Result{Tag: 2})
		if took := time.Since(began); took < 2*short {
			t.Errorf("slept for only %v", took)
		}
		must(t, r.Cancel(3))
		expect(t, r, uring.Result{Tag: 3, Err: unix.ECANCELED})
	})
}

func TestRegistered(t *testing.T) {
	eachMode(t, func(t *testing.T, opts []uring.Option) {
		r, memory := open(t, 4, opts...), make([]byte, 16)
		fd, err := unix.Dup(file(t, t.TempDir(), []byte("ringtoll")))
		must(t, err, r.RegisterBuffers(make([]byte, 1)), r.RegisterBuffers(memory[8:12], nil, memory[2:6]), r.RegisterFiles(fd, fd))
		// Inside one, across its end, and before all.
		must(t, r.Read(fd, memory[3:5], 0, 0), r.Read(fd, memory[10:14], 4, 1), r.Read(fd, memory[:2], 2, 2))
		if r.RegisterBuffers() == nil {
			t.Error("buffers were taken from under pending reads")
		}
		expect(t, r, []uring.Result{{Tag: 0, N: 2}, {Tag: 1, N: 4}, {Tag: 2, N: 2}}...)
		if got := string(bytes.ReplaceAll(memory, []byte{0}, []byte("."))); got != "ng.ri.....toll.." {
			t.Errorf("got %q", got)
		}
		must(t, r.Chain(func() error { return errors.Join(r.Read(fd, memory, 0, 0), r.Nop(1)) }))
		expect(t, r, uring.Result{N: 8}, uring.Result{Tag: 1, Err: unix.ECANCELED})
		must(t, r.Chain(func() error { return errors.Join(r.Nop(0), r.CloseFD(fd, 1), r.Read(fd, memory, 0, 2)) }))
		expect(t, r, uring.Result{}, uring.Result{Tag: 1}, uring.Result{Tag: 2, Err: unix.EBADF})
	})
}
