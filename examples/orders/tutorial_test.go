// Package orders holds the tutorial's service, and the test that follows the tutorial.
package orders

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

func TestMain(m *testing.M) { testenv.Main(m) }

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
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(read(t, "../../docs/tutorial.md"), -1) {
		code = append(code, match[1])
	}
	if code == nil {
		t.Fatalf("the tutorial has no %s block", language)
	}
	return code
}

func freePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func TestTutorial(t *testing.T) {
	testenv.HostOnly(t, "needs the repository and a disk")
	testenv.Root(t)
	here, err := filepath.Abs(".")
	if err != nil {
		t.Fatal(err)
	}
	// On a busy machine, the slow service sends too few replies for diff to choose that basis by itself.
	script := strings.NewReplacer("sudo ringtoll diff", testenv.Ringtoll(t)+" diff --basis reply", "sudo ringtoll", testenv.Ringtoll(t), "python3", testenv.Python.Debian(t).Program,
		"examples/orders", here, "8080", freePort(t)).Replace(strings.Join(blocks(t, "sh"), ""))
	cmd := exec.Command("sh", "-ec", `trap 'kill $service 2>/dev/null || true' EXIT; `+script)
	cmd.Dir = t.TempDir()
	result := testenv.Run(t, cmd)
	if result.Status != 0 {
		t.Fatalf("status %d\n%s", result.Status, result.Stderr)
	}

	place := fmt.Sprint("slow-call at store orders.py:", testenv.Line(t, "orders.py", "db.commit()"))
	samples := strings.Join(blocks(t, "text"), "")
	for _, want := range []string{"1. " + place + ", through sqlite3", "one transaction", "for one reply", "gone  " + place} {
		if !strings.Contains(result.Stdout, want) || !strings.Contains(samples, want) {
			t.Errorf("want %q, and in the tutorial's samples too; got:\n%s", want, result.Stdout)
		}
	}
	syncs := regexp.MustCompile(`(?m)^ +f(?:data)?sync +([\d.]+) +([\d.]+) +-`).FindStringSubmatch(result.Stdout)
	if syncs == nil {
		t.Fatalf("no row for the syncs in:\n%s", result.Stdout)
	}
	before, _ := strconv.ParseFloat(syncs[1], 64)
	after, _ := strconv.ParseFloat(syncs[2], 64)
	// There are 20 commits for each reply and then one, but a recording starts and ends within a request.
	if before < 10*after {
		t.Errorf("%v syncs a reply before the fix and %v after", before, after)
	}
}

func TestTheTutorialQuotesThisProgram(t *testing.T) {
	testenv.HostOnly(t, "needs the repository")
	for _, quoted := range blocks(t, "python") {
		if !strings.Contains(read(t, "orders.py"), quoted) {
			t.Errorf("orders.py lacks:\n%s", quoted)
		}
	}
}
