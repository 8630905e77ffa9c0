package guest

import (
	"runtime"
	"strings"
	"testing"

	"github.com/ringtoll/ringtoll/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestRun(t *testing.T) {
	kernel := map[string]Kernel{"amd64": OldAMD64, "arm64": OldARM64}[runtime.GOARCH]
	got := Run(t, Machine{
		Kernel:  kernel,
		Options: []string{"greeting=hello"},
		Files:   map[string]string{"/opt/seven": testenv.C(t, "testdata/seven.c")},
		Script:  `uname -r | cut -d. -f1,2; grep -o 'greeting=[a-z]*' /proc/cmdline >&2; /opt/seven`,
	})
	want := testenv.Result{Stdout: "6.1\nthrough libc\n", Stderr: "greeting=hello\n", Status: 7}
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAConsoleThatEndsEarlyIsNoResult(t *testing.T) {
	const console = "<stdout>\r\naGk=\r\n<stderr>\r\n<status 0>\r\n"
	if got, ok := parseConsole(console); !ok || got.Stdout != "hi" {
		t.Errorf("got %+v, %v", got, ok)
	}
	if got, ok := parseConsole(strings.Replace(console, "<status 0>", "Kernel panic", 1)); ok {
		t.Errorf("got %+v from a guest that crashed", got)
	}
}
