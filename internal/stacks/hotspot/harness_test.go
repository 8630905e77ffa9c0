package hotspot_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/stacks"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

// classes is the directory of the compiled fixtures.
var classes string

func TestMain(m *testing.M) {
	var err error
	if classes, err = os.MkdirTemp("", "ringtoll-java"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(classes)
	m.Run()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var compile = sync.OnceValues(func() ([]byte, error) {
	sources, _ := filepath.Glob("testdata/*.java")
	return exec.Command("javac", append([]string{"-J-XX:TieredStopAtLevel=1", "-d", classes}, sources...)...).CombinedOutput()
})

// eachJava runs a test on each version that is asked for.
func eachJava(t *testing.T, test func(*testing.T, testenv.Installation)) {
	testenv.HostOnly(t, "needs Java")
	if runtime.GOARCH != "amd64" {
		t.Skip("Java frames are read only on x86-64")
	}
	testenv.Program(t, "javac", "openjdk-17-jdk-headless")
	if output, err := compile(); err != nil {
		t.Fatalf("javac: %v\n%s", err, output)
	}
	testenv.Java.Each(t, test)
}

// A target is a running fixture.
type target struct {
	*testing.T
	cmd      *exec.Cmd
	pid      int
	stdin    io.Writer
	stdout   *os.File
	lines    *bufio.Reader
	resolver *stacks.Resolver
	space    *stacks.Space
}

// start returns once the fixture has said "ready".
func start(t *testing.T, java testenv.Installation, args ...string) *target {
	t.Helper()
	cmd := exec.Command(java.Program, append([]string{"-cp", classes}, args...)...)
	stdin, err := cmd.StdinPipe()
	must(t, err)
	stdout, output, err := os.Pipe()
	must(t, err)
	defer output.Close()
	t.Cleanup(func() { stdout.Close() })
	cmd.Stdout, cmd.Stderr = output, output
	testenv.Start(t, cmd)
	p := &target{T: t, cmd: cmd, pid: cmd.Process.Pid, stdin: stdin, stdout: stdout, lines: bufio.NewReader(stdout)}
	p.await("ready")
	p.resolver = stacks.New(stacks.Options{})
	t.Cleanup(p.resolver.Close)
	p.space, err = p.resolver.SpaceOf(p.pid)
	must(t, err)
	return p
}

// await returns the next line of output that begins with some text.
func (p *target) await(text string) string {
	p.Helper()
	must(p, p.stdout.SetReadDeadline(time.Now().Add(testenv.Patience)))
	for skipped := ""; ; {
		line, err := p.lines.ReadString('\n')
		if strings.HasPrefix(line, text) {
			return strings.TrimSpace(line)
		}
		if skipped += line; err != nil {
			p.Fatalf("the fixture never said %q (%v), only:\n%s", text, err, skipped)
		}
	}
}

// javaFrames leaves out the native frames of a stack.
func (p *target) javaFrames(id stacks.ID) (frames []profile.Frame) {
	for _, f := range p.resolver.Frames(id) {
		if strings.HasSuffix(f.File, ".java") {
			frames = append(frames, f)
		}
	}
	return frames
}
