package testenv

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
)

// built holds the fixtures of one test binary, each made once however many tests use it.
var built struct {
	sync.Mutex
	dir   string
	paths map[string]bool
}

// Main runs a package's tests and removes the fixtures that they built. A package that builds
// any has: func TestMain(m *testing.M) { testenv.Main(m) }
func Main(m *testing.M) {
	dir, err := openDir()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	built.dir, built.paths = dir, map[string]bool{}
	status := m.Run()
	os.RemoveAll(dir)
	os.Exit(status)
}

// Ringtoll returns the path of the ringtoll binary.
func Ringtoll(t testing.TB) string {
	t.Helper()
	// DWARF takes half of the linker's time, and each package links its own copy.
	return Go(t, "github.com/ringtoll/ringtoll/cmd/ringtoll", "-ldflags=-w")
}

// Go builds a package or a file without cgo, and returns the program's path.
func Go(t testing.TB, source string, flags ...string) string {
	t.Helper()
	return program(t, Fixture{Source: source, Flags: flags})
}

// C builds a C file with -O2 -g -pthread and then flags, and returns the program's path.
func C(t testing.TB, source string, flags ...string) string {
	t.Helper()
	if os.Getenv(PrebuiltVariable) == "" {
		Program(t, Compiler(runtime.GOARCH), "gcc")
		needLibc(t, slices.Contains(flags, "-m32"))
	}
	return program(t, Fixture{IsC: true, Source: source, Flags: flags})
}

// needLibc ends a test whose compiler is there without the headers and libraries to go with it.
func needLibc(t testing.TB, narrow bool) {
	t.Helper()
	has, packages := hasLibc, "the package libc6-dev"
	if narrow {
		has, packages = hasNarrowLibc, "the packages libc6-dev-i386 and lib32gcc-12-dev"
	}
	if !has() {
		Missing(t, "needs a libc to build with: install %s", packages)
	}
}

var (
	hasLibc       = sync.OnceValue(func() bool { return links() })
	hasNarrowLibc = sync.OnceValue(func() bool { return links("-m32") })
)

func links(flags ...string) bool {
	cmd := exec.Command(Compiler(runtime.GOARCH), append(flags, "-x", "c", "-o", os.DevNull, "-")...)
	cmd.Stdin = strings.NewReader("#include <stdio.h>\nint main(void) { return 0; }\n")
	return cmd.Run() == nil
}

func program(t testing.TB, f Fixture) string {
	t.Helper()
	var err error
	if f.Dir, err = os.Getwd(); err != nil {
		t.Fatal(err)
	}
	if prebuilt := os.Getenv(PrebuiltVariable); prebuilt != "" {
		if _, err := os.Stat(f.Path(prebuilt)); err != nil {
			t.Fatalf("%s %q was not built for this guest: ask for it on the host too, or call testenv.HostOnly", f.Source, f.Flags)
		}
		return f.Path(prebuilt)
	}
	built.Lock()
	defer built.Unlock()
	if built.dir == "" {
		t.Fatal("fixtures need a TestMain that calls testenv.Main")
	}
	path := f.Path(built.dir)
	if !built.paths[path] {
		if err := errors.Join(record(f), f.Build(built.dir, runtime.GOARCH)); err != nil {
			t.Fatal(err)
		}
		built.paths[path] = true
	}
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
