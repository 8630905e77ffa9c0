package testenv

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// built holds the fixtures of one test binary, each made once however many tests use it.
var built struct {
	sync.Mutex
	dir   string
	paths map[string]string
}

// Main runs a package's tests and removes the fixtures that they built. A package that builds
// any has: func TestMain(m *testing.M) { testenv.Main(m) }
func Main(m *testing.M) {
	dir, err := openDir()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	built.dir, built.paths = dir, map[string]string{}
	status := m.Run()
	os.RemoveAll(dir)
	os.Exit(status)
}

// Ringtoll returns the path of the ringtoll binary.
func Ringtoll(t testing.TB) string {
	t.Helper()
	return Go(t, "github.com/ringtoll/ringtoll/cmd/ringtoll")
}

// Go builds a package or a file without cgo, and returns the program's path.
func Go(t testing.TB, source string, flags ...string) string {
	t.Helper()
	return fixture(t, source, flags, func(out string) *exec.Cmd {
		args := append([]string{"build", "-buildvcs=false", "-o", out}, flags...)
		cmd := exec.Command("go", append(args, source)...)
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
		return cmd
	})
}

// C builds a C file with -O2 -g -pthread and then flags, and returns the program's path.
func C(t testing.TB, source string, flags ...string) string {
	t.Helper()
	return fixture(t, source, flags, func(out string) *exec.Cmd {
		args := append([]string{"-O2", "-g", "-pthread", "-o", out, source}, flags...)
		return exec.Command(Program(t, "gcc", "gcc"), args...)
	})
}

// fixture names a program after its source, so that its threads have that name too.
func fixture(t testing.TB, source string, flags []string, build func(out string) *exec.Cmd) string {
	t.Helper()
	built.Lock()
	defer built.Unlock()
	if built.dir == "" {
		t.Fatal("fixtures need a TestMain that calls testenv.Main")
	}
	key := fmt.Sprintf("%.6x", sha256.Sum256(fmt.Append(nil, source, flags)))
	if path, ok := built.paths[key]; ok {
		return path
	}
	path := filepath.Join(built.dir, key, strings.TrimSuffix(filepath.Base(source), filepath.Ext(source)))
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if output, err := build(path).CombinedOutput(); err != nil {
		t.Fatalf("building %s: %v\n%s", source, err, output)
	}
	built.paths[key] = path
	return path
}

// Line returns the number of the one line of a source file that holds marker.
func Line(t testing.TB, source, marker string) int {
	t.Helper()
	data, err := os.ReadFile(source)
	if err != nil {
		t.Fatal(err)
	}
	before, after, found := strings.Cut(string(data), marker)
	if !found || strings.Contains(after, marker) {
		t.Fatalf("%s must hold %q exactly once", source, marker)
	}
	return strings.Count(before, "\n") + 1
}
