// Gate runs `ringtoll check --in` on generated programs, and counts its wrong and unsure answers.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"slices"

	"github.com/ringtoll/ringtoll/internal/testenv/gategen"
)

func main() {
	ringtoll := flag.String("ringtoll", "ringtoll", "the `binary` to try")
	cases := flag.Uint64("n", 10_000, "how many programs to run")
	first := flag.Uint64("from", 0, "the first program's seed, to share the work between runs")
	ebpfEvery := flag.Uint64("ebpf-every", 2, "run one in so many on eBPF, and the rest on ptrace")
	verbose := flag.Bool("v", false, "list the clean cases that did not pass")
	flag.Parse()
	if err := run(*ringtoll, *first, *cases, *ebpfEvery, *verbose); err != nil {
		log.Fatal(err)
	}
}

func run(ringtoll string, first, cases, ebpfEvery uint64, verbose bool) error {
	dir, err := os.MkdirTemp("", "ringtoll-gate-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	scores := map[string]*gategen.Score{"ebpf": {}, "ptrace": {}}
	for seed := first; seed < first+cases; seed++ {
		c, backend := gategen.Draw(seed), "ptrace"
		if seed%ebpfEvery == 0 {
			backend = "ebpf"
		}
		command, err := c.Build(dir)
		if err != nil {
			return err
		}
		cmd := exec.Command(ringtoll, append([]string{"check", "--backend", backend, "--in", gategen.Function, "--max", gategen.Limit, "--"}, command...)...)
		output, err := cmd.CombinedOutput()
		if cmd.ProcessState == nil {
			return err
		}
		scores[backend].Add(seed, c, cmd.ProcessState.ExitCode())
		if verbose && err != nil && c.Inside == 0 && c.Debug {
			fmt.Printf("seed %d on %s: %+v\n%s\n", seed, backend, c, output)
		}
	}
	wrong := 0
	for _, backend := range slices.Sorted(maps.Keys(scores)) {
		s := scores[backend]
		fmt.Printf("%s: %d cases, %d wrong; %d of %d dirty ones failed, and %d of %d clean ones with -g passed\n",
			backend, s.Cases, len(s.Wrong), s.DirtyFailed, s.Dirty, s.CleanPassed, s.Clean)
		for _, line := range s.Wrong {
			fmt.Println(" ", line)
			wrong++
		}
	}
	if wrong > 0 {
		return errors.New("the gate gave wrong answers")
	}
	return nil
}
