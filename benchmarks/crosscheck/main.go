// Crosscheck sets ringtoll's measurements beside those of other tools, in one interleaved run.
//
//	go run ./benchmarks/crosscheck         # bench against a C loop and perf bench; needs cc, perf, taskset
//	go run ./benchmarks/crosscheck noise   # noise against oslat; needs rt-tests and root
//
// The first exits with 1 when a row is further from its peer than ringtoll promises.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/ringtoll/ringtoll/internal/machine/host"
	"github.com/ringtoll/ringtoll/internal/machine/pin"
)

// A setup is a fresh build of ringtoll, and where to measure.
type setup struct {
	dir, ringtoll string
	cpu, other    string
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "crosscheck:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	check := prices
	if len(args) == 1 && args[0] == "noise" {
		check = gaps
	} else if len(args) > 0 {
		return errors.New("usage: crosscheck [noise]")
	}
	cpus, err := pin.Allowed()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "crosscheck-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	s := setup{dir, filepath.Join(dir, "ringtoll"), strconv.Itoa(cpus[len(cpus)-1]), strconv.Itoa(cpus[0])}
	if _, err := output("go", "build", "-o", s.ringtoll, "github.com/ringtoll/ringtoll/cmd/ringtoll"); err != nil {
		return err
	}
	fmt.Printf("%s\n\n", host.Summary(host.Describe()))
	return check(s)
}

func output(program string, args ...string) ([]byte, error) {
	cmd := exec.Command(program, args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", cmd, err)
	}
	return out, nil
}

// report runs ringtoll and decodes its JSON into result.
func (s setup) report(result any, args ...string) error {
	out, err := output(s.ringtoll, append(args, "--cpu", s.cpu, "--format", "json")...)
	if err != nil {
		return err
	}
	return json.Unmarshal(out, result)
}
