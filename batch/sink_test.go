package batch_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/ringtoll/ringtoll/batch"
	"github.com/ringtoll/ringtoll/internal/testenv"
	"github.com/ringtoll/ringtoll/internal/testenv/pkgtest"
	"github.com/ringtoll/ringtoll/mapped"
)

func TestOnePassingErrorCostsOneRecord(t *testing.T) {
	var got bytes.Buffer
	var heard []error
	calls := 0
	w := batch.NewWriter(writerFunc(func(p []byte) (int, error) {
		if calls++; calls == 1 {
			return 0, unix.ENOSPC
		}
		return got.Write(p)
	}), batch.OnError(func(err error) { heard = append(heard, err) }))
	logger := slog.New(slog.NewJSONHandler(w, nil))
	for _, want := range []error{unix.ENOSPC, nil} {
		for range 100 {
			logger.Info("hello")
		}
		if err := w.Flush(); !errors.Is(err, want) {
			t.Errorf("Flush gave %v, want %v", err, want)
		}
	}
	err := w.Close()
	if lines := strings.Count(got.String(), "\n"); lines != 199 || w.Dropped() != 1 || len(heard) != 1 || !errors.Is(err, unix.ENOSPC) {
		t.Errorf("%d lines, %d dropped, heard %v, and Close gave %v", lines, w.Dropped(), heard, err)
	}
}

func TestDeadSinkIsReportedAndNotTriedForEachRecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		w := batch.NewWriter(writerFunc(func([]byte) (int, error) { calls++; return 0, io.ErrClosedPipe }))
		write(t, w, strings.Split("twenty records here.", "")...)
		time.Sleep(time.Second)
		n, err := w.Write([]byte("x"))
		for i, err := range []error{err, w.Sync(), w.Close(), w.Close()} {
			if !errors.Is(err, io.ErrClosedPipe) {
				t.Errorf("step %d: %v", i, err)
			}
		}
		if n != 1 || calls != 4 || w.Dropped() != 21 {
			t.Errorf("Write took %d bytes; %d calls, %d dropped", n, calls, w.Dropped())
		}
	})
}

// Wherever a disk fills up, each record is in the end either whole or counted.
func TestFailuresTearNoRecord(t *testing.T) {
	pkgtest.Property(t, 100, func(t *rapid.T) {
		room := rapid.SliceOfN(rapid.IntRange(-100, 200), 0, 20).Draw(t, "room at each write")
		var got bytes.Buffer
		w := batch.NewWriter(writerFunc(func(p []byte) (int, error) {
			if len(room) == 0 {
				return got.Write(p)
			}
			n := min(max(room[0], 0), len(p))
			room = room[1:]
			if got.Write(p[:n]); n < len(p) {
				return n, unix.ENOSPC
			}
			return n, nil
		}), batch.Size(rapid.IntRange(1, 500).Draw(t, "size")))
		const total = 200
		record := func(i int) string { return fmt.Sprintf("%d %s\n", i, strings.Repeat("x", i)) }
		for i := range total {
			_, _ = w.Write([]byte(record(i)))
		}
		err, last, lines := w.Close(), -1, uint64(0)
		for line := range strings.Lines(got.String()) {
			var i int
			if _, err := fmt.Sscan(line, &i); err != nil || i <= last || line != record(i) {
				t.Fatalf("after record %d: %q", last, line)
			}
			last, lines = i, lines+1
		}
		if lines+w.Dropped() != total || lines < total && err == nil {
			t.Fatalf("%d lines, %d dropped, and Close gave %v", lines, w.Dropped(), err)
		}
	})
}

// Two descriptors share no lock of Go's, so to the kernel they are like two processes.
func TestSharedStreamKeepsLinesWhole(t *testing.T) {
	for name, open := range map[string]func() ([2]int, error){
		"pipe":   func() (fds [2]int, err error) { err = unix.Pipe2(fds[:], unix.O_CLOEXEC); return fds, err },
		"socket": func() ([2]int, error) { return unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			const each = 20_000
			fds, err := open()
			must(t, err)
			second, err := unix.FcntlInt(uintptr(fds[1]), unix.F_DUPFD_CLOEXEC, 0)
			must(t, err)
			in := os.NewFile(uintptr(fds[0]), name)
			defer in.Close()
			lines := []string{strings.Repeat("a", 100), strings.Repeat("b", 76)}
			var writers sync.WaitGroup
			for i, fd := range []int{fds[1], second} {
				writers.Go(func() {
					out := os.NewFile(uintptr(fd), name)
					w := batch.NewWriter(out)
					for range each {
						fmt.Fprintln(w, lines[i])
					}
					if err := errors.Join(w.Close(), out.Close()); err != nil {
						t.Error(err)
					}
				})
			}
			seen := map[string]int{}
			for scanner := bufio.NewScanner(in); scanner.Scan(); {
				seen[scanner.Text()]++
			}
			if writers.Wait(); len(seen) != 2 || seen[lines[0]] != each || seen[lines[1]] != each {
				t.Errorf("%d kinds of line; %d and %d are whole", len(seen), seen[lines[0]], seen[lines[1]])
			}
		})
	}
}

func TestDatagramHoldsOneRecord(t *testing.T) {
	in, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	defer in.Close()
	must(t, in.SetDeadline(time.Now().Add(testenv.Patience)))
	out, err := net.Dial("udp", in.LocalAddr().String())
	must(t, err)
	defer out.Close()
	for _, conn := range []net.Conn{out, struct{ net.Conn }{out}} {
		w := batch.NewWriter(conn)
		write(t, w, "one", "two", strings.Repeat("x", 70_000), "three")
		if err := w.Close(); !errors.Is(err, unix.EMSGSIZE) || w.Dropped() != 1 {
			t.Errorf("%v, %d dropped", err, w.Dropped())
		}
		for _, want := range []string{"one", "two", "three"} {
			buf := make([]byte, 100)
			if n, _, err := in.ReadFrom(buf); err != nil || string(buf[:n]) != want {
				t.Fatalf("got %q, %v; want %q", buf[:n], err, want)
			}
		}
	}
}

func TestRecordFromATruncatedFile(t *testing.T) {
	// It joins a batch, starts one of its own, or is larger than the limit.
	for _, size := range []int{100 << 10, 2 << 20, 9 << 20} {
		path := filepath.Join(t.TempDir(), "file")
		must(t, os.WriteFile(path, make([]byte, size), 0o600))
		f, err := mapped.Open(path)
		must(t, err)
		var got bytes.Buffer
		w := batch.NewWriter(&got)
		write(t, w, "before ")
		err = f.View(func(data []byte) error {
			must(t, os.Truncate(path, 10))
			_, err := w.Write(data)
			return err
		})
		write(t, w, "after")
		if must(t, errors.Join(w.Close(), f.Close())); !errors.Is(err, mapped.ErrTruncated) || got.String() != "before after" {
			t.Errorf("%d bytes: %v, and the sink has %.20q", size, err, &got)
		}
	}
}
