// Package gategen writes small programs whose crossings inside and outside a function are known,
// to try `ringtoll check --in` on.
package gategen

import (
	_ "embed"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Function is the name to give --in, and Limit the limit that a clean program keeps.
const (
	Function = "hot"
	Limit    = "syscalls.getppid=0"
)

// A Case is one program and the way in which it is built and run.
type Case struct {
	Go bool
	// Inside and Outside are its calls of getppid.
	Inside, Outside int
	Debug           bool
	Optimise        string
	// Linkage says where the function is: "called", "inlined", "both", "library" or "loaded".
	Linkage string
	// Exit says how it makes its calls: "direct", "helper", "tail" or "pointer".
	Exit string
	// Entry says how it is reached: "direct", "tail" or "pointer".
	Entry string
	// Host says what runs it: "main", "thread", "fork" or "daemon".
	Host    string
	Wrapper []string
}

// Draw returns the case with a seed.
func Draw(seed uint64) Case {
	random := rand.New(rand.NewPCG(seed, 0))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	c := Case{
		Go: random.IntN(5) == 0, Inside: random.IntN(2) * (1 + random.IntN(3)), Outside: random.IntN(4), Debug: random.IntN(5) > 0,
		Optimise: pick("-O0", "-O1", "-O2", "-O2", "-O3", "-Os"), Linkage: pick("called", "called", "inlined", "both", "library", "loaded"),
		Exit: pick("direct", "direct", "helper", "tail", "pointer"), Entry: pick("direct", "direct", "tail", "pointer"),
		Host:    pick("main", "main", "thread", "fork", "daemon"),
		Wrapper: [][]string{nil, nil, {"env"}, {"taskset", "-c", "0"}, {"sh", "-c", `"$@" && true`, "sh"}}[random.IntN(5)],
	}
	if c.Go {
		// Go is slow to build, so its cases differ only in their arguments and in two flags.
		c.Optimise, c.Linkage, c.Exit, c.Entry = "", pick("called", "inlined"), "", ""
	}
	return c
}

// Build makes the program beneath dir, unless an earlier case has, and returns the command that runs it.
func (c Case) Build(dir string) ([]string, error) {
	home := filepath.Join(dir, fmt.Sprint(c.Go, c.Debug, c.Optimise, c.Linkage, c.Exit, c.Entry))
	home = strings.ReplaceAll(home, " ", "-")
	command := append(slices.Clone(c.Wrapper), home+"/program", c.Host, strconv.Itoa(c.Inside), strconv.Itoa(c.Outside), home+"/libhot.so")
	if _, err := os.Stat(home); err == nil {
		return command, nil
	}
	source, text := "program.c", cSource
	if c.Go {
		source, text = "program.go", goSource
		if c.Linkage == "called" {
			text = strings.Replace(text, "func hot", "//go:noinline\nfunc hot", 1)
		}
	}
	if err := errors.Join(os.Mkdir(home, 0o755), os.WriteFile(filepath.Join(home, source), []byte(text), 0o644)); err != nil {
		return nil, err
	}
	for _, step := range c.steps(home) {
		cmd := exec.Command(step[0], step[1:]...)
		cmd.Dir, cmd.Env = home, append(os.Environ(), "CGO_ENABLED=0")
		if output, err := cmd.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("%s: %w\n%s", cmd, err, output)
		}
	}
	return command, nil
}

func (c Case) steps(home string) [][]string {
	if c.Go {
		return [][]string{{"go", "build", "-ldflags=" + map[bool]string{false: "-s -w"}[c.Debug], "-o", "program", "program.go"}}
	}
	gcc := func(more ...string) []string {
		return append([]string{
			"gcc", c.Optimise, map[bool]string{true: "-g", false: "-g0"}[c.Debug], "-pthread", "program.c",
			"-DLINKAGE_" + c.Linkage, "-DEXIT_" + c.Exit, "-DENTRY_" + c.Entry,
		}, more...)
	}
	library, program := gcc("-DLIBRARY", "-shared", "-fPIC", "-o", "libhot.so"), gcc("-o", "program")
	switch c.Linkage {
	case "library":
		return [][]string{library, append(program, home+"/libhot.so")}
	case "loaded":
		return [][]string{library, program}
	}
	return [][]string{program}
}

var (
	//go:embed testdata/program.c
	cSource string
	//go:embed testdata/program.go
	goSource string
)

// A Score sums up the statuses that check gave.
type Score struct {
	Cases, Dirty, DirtyFailed int
	// Clean counts the clean cases that were built with debug information.
	Clean, CleanPassed int
	// Wrong lists the cases that passed with a crossing inside, or failed without one.
	Wrong []string
}

// Add scores one run.
func (s *Score) Add(seed uint64, c Case, status int) {
	count := func(n *int, applies bool) {
		if applies {
			*n++
		}
	}
	s.Cases++
	count(&s.Dirty, c.Inside > 0)
	count(&s.DirtyFailed, c.Inside > 0 && status == 1)
	count(&s.Clean, c.Inside == 0 && c.Debug)
	count(&s.CleanPassed, c.Inside == 0 && c.Debug && status == 0)
	if c.Inside > 0 && status == 0 || c.Inside == 0 && status == 1 {
		s.Wrong = append(s.Wrong, fmt.Sprintf("seed %d: status %d for %+v", seed, status, c))
	}
}
