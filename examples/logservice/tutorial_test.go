package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/ringtoll/ringtoll/internal/testenv"
)

const repository = "../.."

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// blocks returns the tutorial's code in one language.
func blocks(t *testing.T, language string) (code []string) {
	page := read(t, repository+"/docs/tutorial.md")
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(page, -1) {
		code = append(code, match[1])
	}
	if code == nil {
		t.Fatalf("the tutorial has no %s block", language)
	}
	return code
}

// freeAddress is on a loopback address of its own, where no other test can take the port.
func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.80.80.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

func TestTutorial(t *testing.T) {
	testenv.HostOnly(t, "builds with go")
	testenv.Root(t)
	dir := t.TempDir()
	script := strings.NewReplacer("sudo ", "", "127.0.0.1:8080", freeAddress(t), "tutorial", dir).Replace(strings.Join(blocks(t, "sh"), ""))
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = repository, append(os.Environ(), "GOFLAGS="+os.Getenv("GOFLAGS")+" -buildvcs=false")
	result := testenv.Run(t, cmd)
	if result.Status != 0 {
		t.Fatalf("status %d\n%s", result.Status, result.Stderr)
	}

	place := fmt.Sprint("small-writes at main.(*service).ingest main.go:", testenv.Line(t, "main.go", "s.debug.Printf"))
	samples := strings.Join(blocks(t, "text"), "")
	for _, c := range []struct{ output, want string }{{result.Stderr, "1. " + place}, {result.Stdout, "gone  " + place}} {
		if strings.Count(c.output, c.want) != 1 || !strings.Contains(samples, c.want) {
			t.Errorf("want %q once, and in the tutorial's samples; got:\n%s", c.want, c.output)
		}
	}

	writes := regexp.MustCompile(`(?m)^ +write +([\d.]+) +([\d.]+) `).FindStringSubmatch(result.Stdout)
	if writes == nil {
		t.Fatalf("no row for write in:\n%s", result.Stdout)
	}
	// The runtime's own wake-ups add a few writes to both.
	before, _ := strconv.ParseFloat(writes[1], 64)
	after, _ := strconv.ParseFloat(writes[2], 64)
	if before < 31 || after > 5 {
		t.Errorf("%v writes a request before the fix and %v after", before, after)
	}
	if lines := strings.Count(read(t, filepath.Join(dir, "debug.log")), "\n"); lines != 2000*30 {
		t.Errorf("the fixed service wrote %d lines", lines)
	}
}

func TestTheTutorialQuotesThisProgram(t *testing.T) {
	testenv.HostOnly(t, "needs the repository")
	source := strings.ReplaceAll(read(t, "main.go"), "\t", "")
	for _, quoted := range blocks(t, "go") {
		if !strings.Contains(source, quoted) {
			t.Errorf("main.go lacks:\n%s", quoted)
		}
	}
}
