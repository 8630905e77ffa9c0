package hottest

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

type recorder struct {
	testing.TB
	message string
}

func (r *recorder) Errorf(format string, args ...any) { r.message = fmt.Sprintf(format, args...) }

func verdict(t *testing.T, f func()) string {
	r := &recorder{TB: t}
	NoCrossings(r, f)
	return r.message
}

func TestPasses(t *testing.T) {
	// The kernel can take a page away at any time.
	for range 10 {
		if verdict(t, func() {}) == "" {
			return
		}
	}
	t.Error(verdict(t, func() {}))
}

func TestNamesTheSyscalls(t *testing.T) {
	got := verdict(t, func() {
		os.Getppid()
		os.Getuid()
		os.Getuid()
	})
	if !strings.Contains(got, "3 syscalls (2 getuid, 1 getppid)") {
		t.Errorf("got %q", got)
	}
}

func TestJudgesFaults(t *testing.T) {
	b, err := unix.Mmap(-1, 0, 1, unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Munmap(b)
	if got := verdict(t, func() { b[0] = 1 }); strings.Contains(got, "fault") == raceEnabled {
		t.Errorf("got %q", got)
	}
}
