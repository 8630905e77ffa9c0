package suite_test

import (
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/ringtoll/ringtoll/internal/testenv"
	"github.com/ringtoll/ringtoll/internal/testenv/guest"
)

func TestPythonInTheARM64Guest(t *testing.T) {
	if !testenv.AllRuntimes() {
		t.Skipf("takes minutes: set %s=all", testenv.RuntimesVariable)
	}
	program := testenv.FetchedProgram(t, "python-arm64", "python3.13")
	ringtoll := testenv.Fixture{Source: "github.com/ringtoll/ringtoll/cmd/ringtoll", Flags: []string{"-ldflags=-w"}}
	built := t.TempDir()
	must(t, ringtoll.Build(built, "arm64"))
	files := map[string]string{
		"/ringtoll": ringtoll.Path(built), "/split.py": absolute(t, python.source), "/py/bin/python3.13": program,
		"/py/lib/python3.13/encodings": filepath.Join(program, "../../lib/python3.13/encodings"),
	}
	result := guest.Run(t, guest.Machine{Kernel: guest.OldARM64, Files: files, Script: `export PYTHONHOME=/py
		for backend in ebpf ptrace; do /ringtoll profile --backend $backend --format folded -- /py/bin/python3.13 -S /split.py 20 2>&1; done`})
	// Folded stacks have no lines, so the two that write are one.
	writes := 0
	for _, found := range regexp.MustCompile(`(?m)<module>;split;.*\[write\] (\d+)$`).FindAllStringSubmatch(result.Stdout, -1) {
		n, _ := strconv.Atoi(found[1])
		writes += n
	}
	if writes != 20*len(bothBackends) {
		t.Errorf("%d writes are beneath split, in:\n%s%s", writes, result.Stdout, result.Stderr)
	}
}
