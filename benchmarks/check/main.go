// Command check prints how steady the verdicts of `ringtoll check` are on a loaded machine, or with
// -cost, how much it slows a target. Run it as root from the top of the repository. It needs gcc.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A bench holds the built programs.
type bench struct{ dir, ringtoll, loop string }

func main() {
	cost := flag.Bool("cost", false, "measure the time added to a call instead")
	runs := flag.Int("runs", 50, "runs of each verdict")
	flag.Parse()
	if err := run(*cost, *runs); err != nil {
		log.Fatal(err)
	}
}

func run(cost bool, runs int) error {
	dir, err := os.MkdirTemp("", "ringtoll-check-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b := bench{dir, filepath.Join(dir, "ringtoll"), filepath.Join(dir, "loop")}
	for _, build := range [][]string{
		{"go", "build", "-o", b.ringtoll, "./cmd/ringtoll"},
		{"gcc", "-O2", "-g", "-pthread", "-Wl,-z,now", "-o", b.loop, "internal/record/watch/testdata/loop.c"},
	} {
		if out, err := exec.Command(build[0], build[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", build[0], err, out)
		}
	}
	if cost {
		return b.cost()
	}
	return b.steadiness(runs)
}

// A verdict is the part of the JSON that is compared.
type verdict struct {
	Verdict    string
	DurationNS float64 `json:"duration_ns"`
	Rules      []struct {
		Limits []struct{ Sites []struct{ Line int } }
	}
}

// String gives the outcome with the lines that it blames.
func (v verdict) String() string {
	var lines []int
	for _, limit := range v.Rules[0].Limits {
		for _, site := range limit.Sites {
			lines = append(lines, site.Line)
		}
	}
	if slices.Sort(lines); len(lines) > 0 {
		return fmt.Sprintf("%s at line %s", v.Verdict, strings.Trim(fmt.Sprint(slices.Compact(lines)), "[]"))
	}
	return v.Verdict
}

func (b bench) check(backend, flags, sin string, calls int) (v verdict, err error) {
	output := filepath.Join(b.dir, "verdict.json")
	defer os.Remove(output)
	args := slices.Concat([]string{"check", "--backend", backend, "-o", output}, strings.Fields(flags), []string{b.loop, sin, fmt.Sprint(calls)})
	text, status := exec.Command(b.ringtoll, args...).CombinedOutput()
	data, err := os.ReadFile(output)
	if err != nil {
		return v, fmt.Errorf("ringtoll check: %w\n%s", status, text)
	}
	if err = json.Unmarshal(data, &v); v.Verdict == "cannot_tell" {
		log.Printf("%s", text)
	}
	return v, err
}
