// Findings prints the saving that each rule predicts beside the one that its fix achieves.
//
// It profiles each program of examples/findings, and then runs the program and its fixed twin
// unobserved and in turn. Run it as root from the top of the repository, on a quiet machine:
//
//	go run ./benchmarks/findings [-rounds N] [RULE...]
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/report/advise"
)

const examples = "examples/findings"

func main() {
	rounds := flag.Int("rounds", 3, "times to profile each program and to run each pair")
	flag.Parse()
	if err := run(max(*rounds, 1), flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "findings:", err)
		os.Exit(1)
	}
}

func run(rounds int, rules []string) error {
	sources, err := filepath.Glob(examples + "/*.c")
	if err != nil || len(sources) == 0 {
		return errors.New("no programs in " + examples + ": run this from the top of the repository")
	}
	dir, err := os.MkdirTemp("", "ringtoll-findings-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if _, err := execute("", "go", "build", "-o", dir, "./cmd/ringtoll"); err != nil {
		return err
	}
	fmt.Println("| Rule | Predicted | Measured | Range of measured | Predicted / measured |\n|---|--:|--:|--:|--:|")
	for _, source := range sources {
		rule := strings.TrimSuffix(filepath.Base(source), ".c")
		if len(rules) > 0 && !slices.Contains(rules, rule) {
			continue
		}
		if _, err := execute("", "gcc", "-O2", "-g", "-pthread", "-o", filepath.Join(dir, rule), source); err != nil {
			return err
		}
		if err := compare(dir, rule, rounds); err != nil {
			return err
		}
	}
	return nil
}

// compare prints a rule's row, with the medians of the rounds.
func compare(dir, rule string, rounds int) error {
	var predicted, measured []float64
	for range rounds {
		savingNS, err := predict(dir, rule)
		if err != nil {
			return err
		}
		if savingNS == 0 {
			return nil // The rule gives no figure.
		}
		before, err := execute(dir, "./"+rule)
		if err != nil {
			return err
		}
		after, err := execute(dir, "./"+rule, "fixed")
		if err != nil {
			return err
		}
		predicted, measured = append(predicted, savingNS), append(measured, before-after)
	}
	slices.Sort(predicted)
	slices.Sort(measured)
	fmt.Printf("| `%s` | %s | %s | %s to %s | %.2f |\n", rule, units.Duration(predicted[rounds/2]), units.Duration(measured[rounds/2]),
		units.Duration(measured[0]), units.Duration(measured[rounds-1]), predicted[rounds/2]/measured[rounds/2])
	return nil
}

func predict(dir, rule string) (savingNS float64, err error) {
	if _, err := execute(dir, "./ringtoll", "profile", "--backend", "ebpf", "-o", "profile", "--", "./"+rule); err != nil {
		return 0, err
	}
	p, err := profile.Load(filepath.Join(dir, "profile"))
	if err != nil {
		return 0, err
	}
	for _, finding := range advise.Findings(p) {
		if finding.Rule == rule && finding.WaitNS > finding.SavingNS {
			return 0, nil // benchmarks/advice measures waiting
		} else if finding.Rule == rule {
			return float64(finding.SavingNS), nil
		}
	}
	return 0, fmt.Errorf("the profile of %s has no finding of that rule", rule)
}

// execute runs a command, and returns the CPU time that it and its children used.
func execute(dir, name string, args ...string) (cpuNS float64, err error) {
	cmd := exec.Command(name, args...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return float64(cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()), nil
}
