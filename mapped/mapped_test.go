package mapped_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/ringtoll/ringtoll/internal/testenv"
	"github.com/ringtoll/ringtoll/internal/testenv/pkgtest"
	"github.com/ringtoll/ringtoll/mapped"
)

func must(t rapid.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func replace(path, text string) error {
	return errors.Join(os.WriteFile(path+".new", []byte(text), 0o600), os.Rename(path+".new", path))
}

func open(t *testing.T, text string) (*mapped.File, string) {
	path := filepath.Join(t.TempDir(), "file")
	must(t, replace(path, text))
	f, err := mapped.Open(path)
	must(t, err)
	t.Cleanup(func() { f.Close() })
	return f, path
}

func contents(t rapid.TB, f *mapped.File) (text string) {
	t.Helper()
	must(t, f.View(func(data []byte) error {
		text = string(data)
		return nil
	}))
	return text
}

func mappings(t rapid.TB, path string) int {
	maps, err := os.ReadFile("/proc/self/maps")
	must(t, err)
	return strings.Count(string(maps), path)
}

// Version n of a file is all bytes n, and a reader never sees an older one again.
func TestReadersSeeWholeVersionsInOrder(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	pkgtest.Property(t, 15, func(t *rapid.T) {
		sizes := rapid.SliceOfN(rapid.IntRange(0, 20_000), 1, 12).Draw(t, "sizes")
		version := func(n int) string { return strings.Repeat(string(rune(n)), sizes[n]) }
		must(t, replace(path, version(0)))
		f, err := mapped.Open(path)
		must(t, err)
		defer f.Close()

		var readers sync.WaitGroup
		errs := make([]error, 3)
		for i := range errs {
			readers.Go(func() {
				for latest := 0; errs[i] == nil; {
					errs[i] = f.View(func(data []byte) error {
						runtime.Gosched()
						if len(data) == 0 {
							return nil
						}
						if n := int(data[0]); n < latest || string(data) != version(n) {
							return fmt.Errorf("%d bytes of version %d, after version %d", len(data), n, latest)
						}
						latest = int(data[0])
						return nil
					})
				}
			})
		}
		for n := 1; n < len(sizes); n++ {
			must(t, replace(path, version(n)), f.Refresh())
			if contents(t, f) != version(n) {
				t.Fatalf("version %d is not current after Refresh", n)
			}
		}
		must(t, f.Close())
		readers.Wait()
		for _, err := range errs {
			if !errors.Is(err, fs.ErrClosed) {
				t.Fatal(err)
			}
		}
		if n := mappings(t, path); n != 0 {
			t.Fatalf("%d mappings are left", n)
		}
	})
}

func TestTruncationIsAnError(t *testing.T) {
	f, path := open(t, "")
	pkgtest.Property(t, 40, func(t *rapid.T) {
		text := strings.Repeat("x", rapid.IntRange(1, 20_000).Draw(t, "size"))
		cut, readAll := rapid.IntRange(0, len(text)-1).Draw(t, "cut"), rapid.Bool().Draw(t, "read")
		must(t, replace(path, text), f.Refresh())
		err := f.View(func(data []byte) error {
			err := os.Truncate(path, int64(cut))
			if readAll {
				bytes.Count(data, []byte("x"))
			}
			return err
		})
		if !errors.Is(err, mapped.ErrTruncated) {
			t.Fatalf("got %v", err)
		}
		if must(t, f.Refresh()); contents(t, f) != text[:cut] {
			t.Fatal("the shorter file is not current after Refresh")
		}
	})
}

func TestZeroWrittenInPlaceIsNoTruncation(t *testing.T) {
	f, path := open(t, "abc")
	w, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	defer w.Close()
	_, err = w.WriteAt([]byte{0}, 2)
	if must(t, err); contents(t, f) != "ab\x00" {
		t.Errorf("got %q", contents(t, f))
	}
}

func TestFollowsThePathByItself(t *testing.T) {
	for _, inotify := range []bool{true, false} {
		t.Run(fmt.Sprint("inotify=", inotify), func(t *testing.T) {
			if !inotify {
				if !pkgtest.InOwnProcess(t) {
					return
				}
				pkgtest.Deny(t, unix.SYS_INOTIFY_INIT1, unix.EMFILE)
			}
			f, path := open(t, "")
			await := func(text string) {
				testenv.Eventually(t, "the file to be "+text, func() bool { return contents(t, f) == text })
			}
			must(t, replace(path, "renamed"))
			await("renamed")
			must(t, replace(path+".target", "linked"), os.Symlink("file.target", path+".link"), os.Rename(path+".link", path))
			await("linked")
		})
	}
}

func TestLastVersionOutlivesItsPath(t *testing.T) {
	f, path := open(t, "kept")
	must(t, os.Remove(path))
	if err := f.Refresh(); !errors.Is(err, fs.ErrNotExist) || contents(t, f) != "kept" {
		t.Errorf("got %q, %v", contents(t, f), err)
	}
}

func TestRelativePathSurvivesChdir(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	must(t, replace("file", "old"))
	f, err := mapped.Open("file")
	must(t, err, os.Chdir("/"))
	defer f.Close()
	if must(t, replace(filepath.Join(dir, "file"), "new"), f.Refresh()); contents(t, f) != "new" {
		t.Errorf("got %q", contents(t, f))
	}
}

func TestUnmapsAfterTheLastReader(t *testing.T) {
	f, path := open(t, "old")
	check := func(data []byte, text string, want int) {
		t.Helper()
		if got := mappings(t, path); string(data) != text || got != want {
			t.Errorf("%q with %d mappings, want %q with %d", data, got, text, want)
		}
	}
	must(t, f.View(func(data []byte) error {
		must(t, replace(path, "new"), f.Refresh())
		check(data, "old", 2)
		return nil
	}), f.Refresh(), f.View(func(data []byte) error {
		must(t, f.Close())
		check(data, "new", 1)
		return nil
	}))
	check(nil, "", 0)
	if !errors.Is(f.Close(), fs.ErrClosed) || !errors.Is(f.Refresh(), fs.ErrClosed) {
		t.Error("the File works after Close")
	}
}

func TestReadAt(t *testing.T) {
	for _, text := range []string{"", "some text"} {
		f, _ := open(t, text)
		must(t, iotest.TestReader(io.NewSectionReader(f, 0, int64(len(text))), []byte(text)))
		if n, err := f.ReadAt(make([]byte, 1), 1<<40); n != 0 || !errors.Is(err, io.EOF) {
			t.Errorf("past the end: %d, %v", n, err)
		}
		if _, err := f.ReadAt(nil, -1); err == nil {
			t.Error("a negative offset was read")
		}
	}
}

func TestOpenRefusesWhatIsNoFile(t *testing.T) {
	dir := t.TempDir()
	must(t, unix.Mkfifo(filepath.Join(dir, "fifo"), 0o600))
	for _, path := range []string{"", dir, filepath.Join(dir, "fifo"), filepath.Join(dir, "missing"), os.DevNull} {
		if _, err := mapped.Open(path); err == nil {
			t.Errorf("Open(%q) succeeded", path)
		}
	}
}

func TestOtherPanicsPassThrough(t *testing.T) {
	f, path := open(t, "x")
	var nowhere *int
	defer func() {
		if _, ok := recover().(runtime.Error); !ok || debug.SetPanicOnFault(false) {
			t.Error("the panic was lost, or faults still panic")
		}
		if must(t, f.Close()); mappings(t, path) != 0 {
			t.Error("the reader's hold was kept")
		}
	}()
	_ = f.View(func([]byte) error { return fmt.Errorf("%d", *nowhere) })
}

func TestReadStaysInUserSpace(t *testing.T) {
	f, _ := open(t, strings.Repeat("x", 1<<20))
	buf, total := make([]byte, 4096), 0
	readAll := func() {
		total = 0
		for offset := int64(0); offset < 1<<20; offset += 4096 {
			n, _ := f.ReadAt(buf, offset)
			total += n
		}
	}
	pkgtest.NoCrossings(t, readAll)
	if allocs := testing.AllocsPerRun(100, readAll); allocs != 0 || total != 1<<20 {
		t.Errorf("%v allocations for %d bytes", allocs, total)
	}
}
