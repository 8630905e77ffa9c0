package hot_test

import (
	"log"
	"os"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/testenv"
)

// An emulated CPU handles a signal more slowly than the garbage collector repeats
// it, so a collector on a second CPU can keep a held call from ever being answered.
// In a guest the tests therefore start again on one CPU.
func TestMain(m *testing.M) {
	if testenv.InGuest() && runtime.NumCPU() > 1 {
		runtime.LockOSThread()
		var first unix.CPUSet
		first.Set(0)
		if err := unix.SchedSetaffinity(0, &first); err != nil {
			log.Fatal(err)
		}
		log.Fatal(unix.Exec("/proc/self/exe", os.Args, os.Environ()))
	}
	os.Exit(m.Run())
}
