package stacks

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ringtoll/ringtoll/internal/testenv"
	"golang.org/x/sys/unix"
)

func TestEveryWayToStoreDebugInformation(t *testing.T) {
	testenv.HostOnly(t, "it needs compilers")
	source, err := filepath.Abs(chain)
	check(t, err)
	for name, script := range map[string]string{
		"split":               `gcc -O2 -g -gsplit-dwarf "$0" -o app`,
		"split, version 4":    `gcc -O2 -gdwarf-4 -gsplit-dwarf "$0" -o app`,
		"split by clang":      `clang-14 -O2 -g -gsplit-dwarf -c "$0" -o app.o && gcc app.o -o app`,
		"packed":              `clang-14 -O2 -g -gsplit-dwarf -c "$0" -o app.o && gcc app.o -o app && llvm-dwp-14 -e app -o app.dwp && rm *.dwo`,
		"packed, version 4":   `gcc -O2 -gdwarf-4 -gsplit-dwarf "$0" -o app && llvm-dwp-14 -e app -o app.dwp && rm *.dwo`,
		"64-bit":              `clang-14 -O2 -g -gdwarf64 "$0" -o app`,
		"shared by version 5": `gcc -O2 -g "$0" -o app && cp app other && dwz -5 -m "$PWD/shared" app other`,
	} {
		t.Run(name, func(t *testing.T) {
			r := newResolver(t, Options{})
			wantPlainChain(t, r, only(t, r, unix.SYS_GETPPID, buildBy(t, script, source), "plain"))
		})
	}
	for name, script := range map[string]string{
		"a missing .dwo":      `gcc -O2 -g -gsplit-dwarf "$0" -o app && rm *.dwo`,
		"a missing dwz file":  `gcc -O2 -g "$0" -o app && cp app other && dwz -m "$PWD/shared" app other && rm shared`,
		"only packed symbols": `gcc -O2 "$0" -o app && objcopy --only-keep-debug app mini && strip app && xz mini && objcopy --add-section .gnu_debugdata=mini.xz app`,
	} {
		t.Run(name, func(t *testing.T) {
			r := newResolver(t, Options{})
			got := functions(own(r.Frames(only(t, r, unix.SYS_GETPPID, buildBy(t, script, source), "plain").ID)))
			if len(got) < 3 || !slices.Equal(got[len(got)-3:], []string{"inner", "outer", "main"}) {
				t.Errorf("got %q", got)
			}
		})
	}
}

// buildBy runs a script that makes "app" in a directory of its own.
func buildBy(t *testing.T, script, source string) string {
	t.Helper()
	for program, pkg := range map[string]string{"gcc": "gcc", "clang-14": "clang-14", "llvm-dwp-14": "llvm-14", "dwz": "dwz", "xz": "xz-utils", "rustc": "rustc"} {
		if strings.Contains(script, program+" ") {
			testenv.Program(t, program, pkg)
		}
	}
	cmd := exec.Command("sh", "-c", script, source)
	cmd.Dir = t.TempDir()
	if result := testenv.Run(t, cmd); result.Status != 0 {
		t.Fatalf("%s: %+v", script, result)
	}
	return cmd.Dir + "/app"
}

func TestDebuginfod(t *testing.T) {
	testenv.HostOnly(t, "it needs debuginfod")
	program := testenv.Program(t, "debuginfod", "debuginfod")
	if testenv.Root(t); os.Getenv("RINGTOLL_TEST_OWN_NETWORK") == "" {
		// The server listens on every address, so it gets a network with only a loopback.
		cmd := exec.Command("sh", "-c", `ip link set lo up && exec "$0" -test.run='^TestDebuginfod$'`, os.Args[0])
		cmd.Env, cmd.SysProcAttr = append(os.Environ(), "RINGTOLL_TEST_OWN_NETWORK=1"), &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET}
		if result := testenv.Run(t, cmd); result.Status != 0 {
			t.Errorf("%s%s", result.Stdout, result.Stderr)
		}
		return
	}
	served, cache := t.TempDir(), t.TempDir()
	stripped := copyTo(t, copyTo(t, testenv.C(t, chain), served+"/app"), t.TempDir()+"/app")
	tool(t, "objcopy", "binutils", "--strip-all", stripped)
	t.Setenv("DEBUGINFOD_URLS", "")
	server := testenv.Start(t, exec.Command(program, "-d", ":memory:", "-p", "8002", "-F", served))
	named := func() bool {
		r := newResolver(t, Options{})
		return slices.Contains(functions(r.Frames(only(t, r, unix.SYS_GETPPID, stripped, "plain").ID)), "inlined")
	}
	t.Setenv("DEBUGINFOD_CACHE_PATH", cache)
	if named() {
		t.Fatal("it has names without a server")
	}
	t.Setenv("DEBUGINFOD_URLS", "http://127.0.0.1:8002/")
	testenv.Eventually(t, "the server has indexed the program", func() bool {
		check(t, os.RemoveAll(cache))
		return named()
	})
	check(t, server.Process.Kill())
	if !named() {
		t.Error("the cache is not used")
	}
}
