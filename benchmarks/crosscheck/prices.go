package main

import (
	_ "embed"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/ringtoll/ringtoll/internal/machine/pricelist"
)

//go:embed testdata/getppid.c
var cLoop []byte

// A pairing is a row and the other tool that measures the same thing.
type pairing struct {
	row, peer string
	command   []string
	figure    *regexp.Regexp
	unitNS    float64
	tolerance float64

	ours, theirs []float64
}

func prices(s setup) error {
	const rounds = 61
	source, loop := filepath.Join(s.dir, "getppid.c"), filepath.Join(s.dir, "getppid")
	if err := os.WriteFile(source, cLoop, 0o600); err != nil {
		return err
	}
	if _, err := output("cc", "-O2", "-o", loop, source); err != nil {
		return err
	}
	pairings := []*pairing{
		{row: "syscall/getppid", peer: "a C loop", command: []string{loop}, figure: regexp.MustCompile(`([\d.]+)`), unitNS: 1, tolerance: 0.10},
		{
			row: "switch/pipe-same-cpu", peer: "`perf bench sched pipe`, pinned",
			command: []string{"perf", "bench", "sched", "pipe", "-l", "5000"},
			figure:  regexp.MustCompile(`([\d.]+) usecs/op`), unitNS: 1000, tolerance: 0.20,
		},
	}
	for range rounds {
		for _, p := range pairings {
			if err := p.sample(s); err != nil {
				return err
			}
		}
	}
	var verdict error
	fmt.Printf("| Row | ringtoll | Peer | Its figure | Difference | Allowed |\n|---|---|---|---|---|---|\n")
	for _, p := range pairings {
		ours, theirs := pricelist.Summarize(p.ours), pricelist.Summarize(p.theirs)
		difference := ours.NS/theirs.NS - 1
		fmt.Printf("| `%s` | %s (%s) | %s | %s (%s) | %+.1f%% | %.0f%% |\n",
			p.row, ours.Text(), ours.Interval(), p.peer, theirs.Text(), theirs.Interval(), 100*difference, 100*p.tolerance)
		if math.Abs(difference) > p.tolerance {
			verdict = errors.Join(verdict, fmt.Errorf("%s is too far from its peer; is the machine busy?", p.row))
		}
	}
	fmt.Printf("\nMedians of %d interleaved samples, with their 95%% intervals.\n", rounds)
	return verdict
}

func (p *pairing) sample(s setup) error {
	var list pricelist.List
	if err := s.report(&list, "bench", p.row, "--samples", "1"); err != nil {
		return err
	}
	result, ok := list.Find(p.row)
	if !ok {
		return fmt.Errorf("%s did not run: `ringtoll bench %[1]s` says why", p.row)
	}
	out, err := output("taskset", append([]string{"-c", s.cpu}, p.command...)...)
	if err != nil {
		return err
	}
	match := p.figure.FindSubmatch(out)
	if match == nil {
		return fmt.Errorf("no figure in the output of %s: %q", p.command[0], out)
	}
	figure, err := strconv.ParseFloat(string(match[1]), 64)
	p.ours, p.theirs = append(p.ours, result.NS), append(p.theirs, figure*p.unitNS)
	return err
}
